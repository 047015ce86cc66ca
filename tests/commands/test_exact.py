import pytest
from support.running import command, rows


def test_it_writes_the_distributions_and_the_approach(tmp_path):
    ended = command(tmp_path, "exact", "env=coin", "head.num_atoms=3", "name=coin")
    folder = tmp_path / "outputs/coin"
    table = [
        [float(row[key]) for key in ("state", "action", "atom", "probability")]
        for row in rows(folder, "distribution.csv")
    ]
    assert table == [pytest.approx(row, abs=1e-6) for row in [(0, 0, 0, 0.25), (0, 0, 1, 0.5), (0, 0, 2, 0.25)]]
    assert [float(row["wasserstein"]) for row in rows(folder, "convergence.csv")[:3]] == pytest.approx(
        [1, 0.5, 0.25], abs=1e-6
    )
    assert "Converged" in ended.text
    assert {path.name for path in folder.glob("*.png")} == {"distributions.png", "convergence.png"}


def test_a_scalar_projection_is_written_as_its_mean(tmp_path):
    command(tmp_path, "exact", "env=coin", "projection=two_hot", "name=coin")
    (row,) = rows(tmp_path / "outputs/coin", "distribution.csv")
    assert float(row["atom"]) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("overrides", "code", "words"),
    [
        ("exact.iterations=3", 0, "Did not converge"),
        ("env=risky head=qr head.num_atoms=8", 0, "4.95\nThat is this head's answer. The policy's true mean is 5.58."),
        ("env=coin head=qr head._target_=support.own_parts.Summed", 0, "This fixed point is QR-DQN's"),
        ("env=cartpole", 2, "no transition table"),
        ("exact.iterations=0", 2, "exact.iterations:"),
    ],
)
def test_it_says_what_it_cannot_do(tmp_path, overrides, code, words):
    ended = command(tmp_path, "exact", *overrides.split())
    assert (ended.code, words in ended.text) == (code, True)


def test_the_theory_experiment_draws_its_figures(tmp_path):
    assert command(tmp_path, "train", "-m", "experiment=theory").code == 0
    assert {path.stem for path in tmp_path.glob("multirun/theory/*.pdf")} == {
        "contraction",
        "control",
        "projections",
        "regression",
    }


@pytest.mark.parametrize(("policy", "cvar"), [("greedy", -4.5), ("step_cvar", 2.7), ("cvar", 2.7)])
def test_the_true_cvar_is_that_of_the_policys_real_return(tmp_path, policy, cvar):
    command(tmp_path, "exact", "name=x", "env=risky", "head.num_atoms=11", f"policy={policy}")
    cvars = {row["alpha"]: float(row["cvar"]) for row in rows(tmp_path / "outputs/x", "cvar.csv")}
    assert (cvars["0.1"], cvars["1"]) == pytest.approx((cvar, 3.6 if policy == "step_cvar" else 5.58), abs=0.02)
