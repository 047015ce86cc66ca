import numpy as np

from distq.analysis.evaluation.video import bar_edges


def test_each_atom_of_a_grid_has_one_bar():
    grid = np.linspace(-120, 200, 41, dtype=np.float32)
    assert np.histogram(grid, bar_edges(np.tile(grid, 3)))[0].tolist() == [1] * 41


def test_the_bars_cover_atoms_that_have_no_grid():
    for atoms in ([3.0], [0, 1e-6, 5]):
        assert np.histogram(atoms, bar_edges(np.array(atoms)))[0].sum() == len(atoms)
