from hydra.core.hydra_config import HydraConfig
from hydra.types import HydraContext, RunMode
from running import command

from distq.config.loader import Loader
from distq.sweeps.hydra_jobs import HydraJob, requests


def test_a_grid_past_the_limit_is_refused_before_it_is_expanded(tmp_path):
    ended = command(tmp_path, "train", "-m", "experiment=atoms", "seed=range(1000000000000)")
    assert ended.code == 2
    assert "more than the limit of 10,000 cells" in ended.text
    assert not list(tmp_path.glob("multirun/*"))


def test_cells_that_share_a_composition_get_what_their_own_would_give(monkeypatch):
    loader = Loader(None)
    sweep, context = loader.load_configuration("config", [], RunMode.MULTIRUN), HydraContext(loader, None)
    sweep.hydra.job.config_name = "config"
    cells = [
        [f"head={head}", "env=atari", "env.game=pong", "support=symmetric", *values.split(), f"seed={seed}"]
        for head, seed in [("c51", 0), ("qr", 0), ("c51", "${hydra:job.num}")]
        for values in [
            "env.protocol=sticky support.v_max=5 network.hidden=[8,8] +optimizer.weight_decay=0.1",
            "env.protocol=classic support.v_max=7 network.hidden=[4] +optimizer.weight_decay=null",
        ]
    ]
    monkeypatch.setattr(HydraConfig.instance(), "cfg", None)  # so that it is put back afterwards
    assert requests(context, sweep, cells, 0) == [
        HydraJob(context, sweep, one, n).request for n, one in enumerate(cells)
    ]


def test_cells_get_their_own_option_of_a_users_group_and_their_own_number(tmp_path, monkeypatch):
    (tmp_path / "size").mkdir()
    for name, width in [("small", 4), ("large", 8)]:
        (tmp_path / f"size/{name}.yaml").write_text(
            f"# @package _global_\nnetwork:\n  hidden: [{width}, '${{hydra:job.num}}']\n"
        )
    loader = Loader(tmp_path)
    sweep = loader.load_configuration("config", ["+size=small,large"], RunMode.MULTIRUN)
    sweep.hydra.job.config_name = "config"
    monkeypatch.setattr(HydraConfig.instance(), "cfg", None)
    cells = [[f"+size={size}", f"seed={seed}"] for size in ("small", "large") for seed in range(2)]
    found = requests(HydraContext(loader, None), sweep, cells, 1)
    assert [one.config["network"]["hidden"] for one in found] == [[4, 1], [4, 2], [8, 3], [8, 4]]
