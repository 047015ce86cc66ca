from copy import deepcopy
from functools import cache

import pytest
from running import checked, command, rows

from distq.reports.report import write_report
from distq.storage.folder import Curve, RunFolder


@cache
def config(overrides):
    return checked(f"steps=100 replay.capacity=100 {overrides}").settings.dump()


def fake(folder, overrides, scores, **changes):
    """A run for each score, which was half of that halfway. A word in place of a score is its status."""
    for seed, score in enumerate(scores):
        run, own = (
            RunFolder(folder / f"run-{len(list(folder.glob('*')))}"),
            deepcopy(config(overrides)) | {"seed": seed},
        )
        own["env"] |= changes
        run.path.mkdir(parents=True)
        run.write_config(own)
        if score == "waiting":
            continue
        if isinstance(score, str):
            run.write_result({"status": score, "steps": 50, "error": "it <b>broke</b>"})
            continue
        Curve(run, [{"step": own["steps"] // 2, "eval/return": score / 2, "support/clipped": 0.25}])
        facts = {
            "evaluation": {"calibration/crps": 1.0},
            "support_advice": None,
            "versions": {"code": "abc"},
            "seconds": 2.0,
        }
        run.write_result({"status": "finished", "steps": own["steps"], "eval_return_mean": score, **facts})


def report(folder):
    return write_report([folder], folder / "report")


def test_a_row_has_its_figures_and_a_clear_winner_is_named(tmp_path):
    fake(tmp_path, "head.num_atoms=5", [1, 2, 3, "failed", "waiting", "interrupted"])
    fake(tmp_path, "head.num_atoms=11", [101, 102, 103])
    found = report(tmp_path)
    best, other = rows(found.folder, "summary.csv")
    expected = {"head.num_atoms": "5", "seeds": "3", "seeds_planned": "6", "seeds_failed": "1", "mean": "2", "iqm": "2"}
    expected |= {"worst": "1", "auc": "1.5", "gap": "-100", "verdict": "worse", "clipped": "0.25", "crps": "1"}
    assert {key: other[key] for key in expected} == expected
    assert float(best["ci_high"]) == pytest.approx(102 + 4.3027 / 3**0.5, abs=1e-3)
    assert "head.num_atoms=11 is best" in found.findings[0]
    assert "1 failed and 2 have not finished" in found.findings[-1]
    assert "it &lt;b&gt;broke" in (found.folder / "index.html").read_text()
    assert {path.name for path in found.folder.glob("*.pdf")} == {"curves.pdf", "atoms.pdf", "error.pdf"}


def test_close_settings_and_single_seeds_are_unresolved(tmp_path):
    for lr, scores in [(0.1, [1, 5, 9]), (0.2, [2, 6, 10]), (0.3, [-500])]:
        fake(tmp_path, f"agent.lr={lr}", scores)
    found = report(tmp_path)
    assert list(found.table["verdict"]) == ["highest", "unresolved", "unresolved"]
    assert rows(found.folder, "summary.csv")[2]["ci_low"] == ""
    assert "no clear winner" in found.findings[0]


def test_runs_of_different_lengths_are_not_ranked_and_copies_count_once(tmp_path):
    fake(tmp_path, "steps=100", [1, 2, 3])
    fake(tmp_path, "steps=100", [1, 2])
    fake(tmp_path, "steps=200", [101, 102, 103])
    found = report(tmp_path)
    assert list(zip(found.table["seeds"], found.table["verdict"], strict=True)) == [(3, "not compared")] * 2


def test_atari_is_human_normalised_across_games(tmp_path):
    for head, share in [("c51", 0.5), ("qr", 2)]:
        fake(tmp_path, f"env=breakout head={head}", [1.7 + share * (30.5 - 1.7)] * 2)
        fake(tmp_path, f"env=pong head={head}", [-20.7 + share * (14.6 + 20.7)] * 2)
    across = rows(report(tmp_path).folder, "across-tasks.csv")
    assert [(row["setting"], float(row["iqm"])) for row in across] == [
        ("head=qr", pytest.approx(2)),
        ("head=c51", pytest.approx(0.5)),
    ]


def test_users_text_stays_text_everywhere(tmp_path):
    for text in ["=1+1", "<script>$\\x_|{"]:
        fake(tmp_path, "", [1, 2], kwargs={"note": text})
    folder = report(tmp_path).folder
    assert {row["env.kwargs.note"] for row in rows(folder, "summary.csv")} == {"'=1+1", "<script>$\\x_|{"}
    assert "<script>" not in (folder / "index.html").read_text()
    assert r"\<script\>\$\\x\_\|{" in (folder / "summary.md").read_text()
    assert r"\textless{}script\textgreater{}\$\textbackslash{}x\_\textbar{}\{" in (folder / "summary.tex").read_text()


def test_the_command_compares_several_folders_and_names_what_it_cannot_read(tmp_path):
    for index, overrides in enumerate(
        ["agent.lr=0.1 agent.n_step=1", "agent.lr=0.1 agent.n_step=2", "agent.lr=0.2 agent.n_step=1"]
    ):
        fake(tmp_path / f"sweep{index % 2}", overrides, [1, 2])
    (tmp_path / "sweep1/run-0/result.json").write_text("{")
    ended = command(tmp_path, "compare", "sweep0", "sweep1", "--heat-map", "agent.lr", "agent.n_step")
    assert "Left out: sweep1/run-0/result.json is not valid JSON" in ended.text
    assert (tmp_path / "report/heat-map-agent.lr-agent.n_step.pdf").exists()
    assert command(tmp_path, "compare", "report") == (2, "error: there are no distq runs under report\n")


def test_a_sweep_with_nothing_finished_still_gets_a_report(tmp_path):
    fake(tmp_path, "head=qr", ["waiting", "failed"])
    assert "no run has finished" in report(tmp_path).findings[0]
