"""A report's options, its measures of risk, and its DataFrames."""

import subprocess
import sys

import pytest
from PIL import Image
from support.fake_runs import fake
from support.running import TINY, command, merged, rows

import distq
from distq.analysis.reports import tables
from distq.analysis.reports.comparison import Comparison, ReportOptions
from distq.analysis.reports.frames import read_runs
from distq.errors import ConfigError
from distq.storage.folder import RunFolder


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    for overrides, score, crps in [
        ("head=c51 support.v_max=10", 10, 1),
        ("head=c51 support.v_max=110", 100, 3),
        ("head=qr", 50, 2),
    ]:
        fake(folder, overrides, [score - 1, score, score + 1], {"evaluation": {"calibration/crps": crps}})
    return folder


def ranking(folder, **options):
    table = tables.summary(Comparison(read_runs([folder], print), ReportOptions(**options)))
    return list(zip(table["mean"], table["gap"], table["verdict"], strict=True))


def test_a_baseline_is_what_gaps_are_measured_to(study):
    assert ranking(study, baseline=["head=qr"]) == [(100, 50, "better"), (50, 0, "baseline"), (10, -40, "worse")]


def test_where_keeps_a_head_that_ignores_the_key(study):
    assert [mean for mean, *_ in ranking(study, where=["support.v_max=1e1"])] == [50, 10]
    assert [mean for mean, *_ in ranking(study, where=["head!=qr", "seed=1,2"])] == [100.5, 10.5]


def test_an_error_is_ranked_from_the_lowest(study):
    assert [row[:2] for row in ranking(study, metric="calibration/crps")] == [(1, 0), (2, 1), (3, 2)]
    assert ranking(study, metric="auc", minimize=True)[0] == (7.5, 0, "lowest")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metric": "crsp"}, "They have .*crps"),
        ({"where": ["v_max=10"]}, "Did you mean support.v_max"),
        ({"where": ["support.v_max=11"]}, "support.v_max is 10, 110"),
        ({"where": ["qr"]}, "write KEY=VALUE"),
        ({"baseline": ["head=iqn"]}, "no setting of CartPole"),
        ({"baseline": ["head=c51"]}, "Add --baseline support.v_max"),
    ],
)
def test_an_option_that_fits_no_run_raises(study, options, cause):
    with pytest.raises(ConfigError, match=cause):
        ranking(study, **options)


def test_labels_and_size_reach_the_figures_and_the_papers_table(study, tmp_path):
    flags = ["--out", "out", "--width", 3, "--label", "qr=Ours & better"]
    assert command(tmp_path, "compare", study, *flags).code == 0
    assert Image.open(tmp_path / "out/curves.png").width == 3 * 170
    assert r"{}Ours \& better & 3 & 50 [47.5, 52.5]" in (tmp_path / "out/summary.tex").read_text()
    assert "C51, Support [0, 110]" in (tmp_path / "out/summary.tex").read_text()
    for name in ("summary.md", "summary.csv", "methods.md", "methods.tex", "index.html"):
        text = (tmp_path / "out" / name).read_text()
        assert ("Ours" in text, "QR-DQN" in text) == (True, False), name
    assert "Did you mean head" in command(tmp_path, "compare", study, "--label", "haed=x").text


def test_a_file_of_the_users_is_never_overwritten(study, tmp_path):
    (tmp_path / "summary.tex").write_text("my abstract")
    assert command(tmp_path, "compare", study, "--out", ".").code == 2
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("summary.tex", "my abstract")]


def test_a_careful_agent_is_a_trade_off_and_not_worse(tmp_path):
    fake(tmp_path, "policy=step_cvar policy.alpha=0.1", [3.9, 4, 4.1], {"eval_scores": [3, 5] * 25})
    fake(tmp_path, "policy=step_cvar policy.alpha=1", [6.9, 7, 7.1], {"eval_scores": [-5, -5, *[10] * 8] * 5})
    ended = command(tmp_path, "compare", ".")
    table = [(row["cvar_10"], float(row["sd"]), row["verdict"]) for row in rows(tmp_path / "report", "summary.csv")]
    assert table == [
        ("-5", pytest.approx((1800 / 49) ** 0.5), "highest"),
        ("3", pytest.approx((50 / 49) ** 0.5), "trade-off"),
    ]
    assert ("worse" in ended.text, (tmp_path / "report/risk.pdf").exists()) == (False, True)


def test_a_policy_with_an_alpha_is_reported_at_that_alpha(tmp_path):
    result = {"eval_scores": list(range(100)), "evaluation": {"calibration/tail_bias": 2.0}}
    fake(
        tmp_path, "policy=step_cvar policy.alpha=0.5", [49.5], result | {"intervals": {"calibration/tail_bias": [1, 3]}}
    )
    report = distq.report(tmp_path)
    (row,) = report.table.to_dict("records")
    assert row["cvar_alpha_low"] < row["cvar_alpha"] == 24.5 < row["cvar_alpha_high"]
    assert "the worst 50% of the episodes score 24.5 (95% interval" in report.findings[1]
    assert "is 2 (95% interval 1 to 3)" in report.findings[1]


def test_python_writes_the_commands_report_without_pytorch_or_hydra(study, tmp_path):
    script = """import sys, distq
page = distq.report(sys.argv[1], out="python", where="head=c51")._repr_html_()
print(page.count("data:image/png"), {"torch", "hydra", "omegaconf"} & set(sys.modules))"""
    printed = subprocess.check_output([sys.executable, "-c", script, study], cwd=tmp_path, text=True)
    command(tmp_path, "compare", study, "--out", "command", "--where", "head=c51")
    assert printed == f"{len(list(tmp_path.glob('command/*.png')))} set()\n"
    assert rows(tmp_path / "python", "summary.csv") == rows(tmp_path / "command", "summary.csv")


def test_a_worst_tenth_that_is_higher_by_chance_makes_no_trade_off(tmp_path):
    for lr, mean, tails in [(0.1, 10, [8, 9, 10.5]), (0.2, 450, [8, 9, 10])]:
        for seed, tail in enumerate(tails):
            fake(tmp_path, f"agent.lr={lr}", ["waiting"] * seed + [mean + seed], {"eval_scores": [tail] * 50})
    assert [verdict for *_, verdict in ranking(tmp_path)] == ["highest", "worse"]


def test_a_bias_is_ranked_by_its_size(tmp_path):
    for lr, bias in [(0.1, 50), (0.2, -1), (0.3, -40)]:
        fake(tmp_path, f"agent.lr={lr}", [0], {"evaluation": {"calibration/bias": bias}})
    assert [mean for mean, *_ in ranking(tmp_path, metric="bias")] == [-1, -40, 50]


def test_no_secret_reaches_a_report(tmp_path):
    for secret in ("hunter2", "hunter3"):
        fake(tmp_path, "", [1, 2], kwargs={"api_key": secret}, wrappers=[{"_target_": "a.B", "token": secret}])
    assert "hunter" not in distq.results(tmp_path).to_csv()
    assert len(ranking(tmp_path)) == 2


def test_a_sweep_names_its_folders_keeps_its_distributions_and_reads_as_frames(tmp_path):
    words = merged(TINY, "name=s env=risky head=c51,qr head.num_atoms=5,11 steps=100 hardware.jobs=1 eval.episodes=9")
    ended = command(tmp_path, "train", "-m", *words)
    sweep = tmp_path / "multirun/s"
    results, curves = distq.results(sweep), distq.curves(sweep)
    names = [f"{head}-num_atoms_{atoms}-seed0" for head in ("c51", "qr") for atoms in (5, 11)]
    assert list(results["folder"]) == [str(sweep / name) for name in names]
    assert list(results["head.num_atoms"]) == [5, 11, 5, 11]
    assert list(results["score"]) == list(curves[curves["step"] == 100]["eval/return"])
    assert list(results["score"]) == pytest.approx([float(row["score"]) for row in rows(sweep / "report", "runs.csv")])
    assert f"head=qr head.num_atoms=11 seed=0 scored {results['score'][3]:.3g}" in ended.text
    assert {row["key"] for row in rows(sweep / "report", "effects.csv")} == {"head", "head.num_atoms"}

    kept = RunFolder(sweep / names[0]).distributions(100)
    outcomes = [-4.5, 2.7, 4.5, 6.48, 9.72]
    assert all(min(abs(value - outcome) for outcome in outcomes) < 0.02 for value in kept["observed"] + kept["exact"])
    assert set(kept["learned"]) <= {-5, -0.75, 3.5, 7.75, 12}
    assert (sweep / "report/distributions.pdf").exists()
