import pytest
from support.fake_runs import fake
from support.running import TINY, command, merged, rows

import distq
from distq.storage.folder import RunFolder


def report_and_text(folder):
    """Return the report, and all its sentences as one text."""
    report = distq.report(folder)
    return report, "\n".join([*report.findings, *report.cautions, *report.notes])


def test_a_row_has_its_metrics_and_a_clear_winner_is_named(tmp_path):
    fake(tmp_path, "head.num_atoms=5", [1, 2, 3, "failed", "waiting", "interrupted"])
    fake(tmp_path, "head.num_atoms=11", [101, 102, 103])
    report = distq.report(tmp_path)
    best, other = rows(report.folder, "summary.csv")
    expected = {"head.num_atoms": "5", "seeds": "3", "seeds_planned": "6", "seeds_failed": "1", "mean": "2", "iqm": "2"}
    expected |= {"worst": "1", "auc": "1.5", "gap": "-100", "verdict": "worse", "clipped": "0.25", "crps": "1"}
    assert {key: other[key] for key in expected} == expected
    assert float(best["ci_high"]) == pytest.approx(102 + 4.3027 / 3**0.5, abs=1e-3)
    assert "The atom count matters: 5 loses 100 [" in report.findings[0]
    assert "11 atoms is best" in report.findings[1]
    assert "1 failed and 2 have not finished" in report.findings[-1]
    assert "it &lt;b&gt;broke" in (report.folder / "index.html").read_text()
    assert {path.name for path in report.folder.glob("*.pdf")} == {"curves.pdf", "atoms.pdf", "error.pdf"}


def test_close_settings_and_single_seeds_are_unresolved(tmp_path):
    for lr, scores in [(0.1, [1, 5, 9]), (0.2, [2, 6, 10]), (0.3, [-500])]:
        fake(tmp_path, f"agent.lr={lr}", scores)
    report = distq.report(tmp_path)
    assert list(report.table["verdict"]) == ["highest", "unresolved", "unresolved"]
    assert rows(report.folder, "summary.csv")[2]["ci_low"] == ""
    assert "cannot tell any other setting" in report.findings[1]


def test_a_large_gap_that_the_seeds_do_not_resolve_is_given_as_that(tmp_path):
    fake(tmp_path, "support.v_max=10", [100, 200, 480])
    fake(tmp_path, "support.v_max=110", [500, 500, 500])
    report = distq.report(tmp_path)
    assert rows(report.folder, "effects.csv")[0]["verdict"] == "unresolved"
    assert "More seeds may show one: 10 is 240 behind 110 so far" in report.findings[0]


def test_runs_of_different_lengths_are_not_ranked_and_copies_count_once(tmp_path):
    fake(tmp_path, "steps=100", [1, 2, 3])
    fake(tmp_path, "steps=100", [1, 2])
    fake(tmp_path, "steps=200", [101, 102, 103])
    report = distq.report(tmp_path)
    assert list(zip(report.table["seeds"], report.table["verdict"], strict=True)) == [(3, "not compared")] * 2


def test_atari_is_human_normalised_across_games(tmp_path):
    for head, share in [("c51", 0.5), ("qr", 2)]:
        fake(tmp_path, f"env=breakout head={head}", [1.7 + share * (30.5 - 1.7)] * 2)
        fake(tmp_path, f"env=pong head={head}", [-20.7 + share * (14.6 + 20.7)] * 2)
    across = rows(distq.report(tmp_path).folder, "across-tasks.csv")
    assert [(row["setting"], float(row["iqm"])) for row in across] == [
        ("head=qr", pytest.approx(2)),
        ("head=c51", pytest.approx(0.5)),
    ]


def test_users_text_stays_text_everywhere(tmp_path):
    for text in ["=1+1", "<script>$\\x_|{"]:
        fake(tmp_path, "", [1, 2], kwargs={"note": text})
    folder = distq.report(tmp_path).folder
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
    assert "Left out: sweep1/run-0/result.json is damaged" in ended.text
    assert (tmp_path / "report/heat-map-agent.lr-agent.n_step.pdf").exists()
    assert command(tmp_path, "compare", "report") == (2, "error: there are no distq runs under report\n")


def test_a_sweep_with_nothing_finished_still_gets_a_report(tmp_path):
    fake(tmp_path, "head=qr", ["waiting", "failed"])
    assert "no run has finished" in distq.report(tmp_path).findings[0]


def test_runs_that_were_evaluated_differently_are_not_ranked(tmp_path):
    fake(tmp_path, "head=c51", [101, 102, 103])
    fake(tmp_path, "head=qr eval.max_steps=5", [4.8, 4.9, 5])
    text = command(tmp_path, "compare", ".").text
    assert [(row["eval.max_steps"], row["verdict"]) for row in rows(tmp_path / "report", "summary.csv")] == [
        ("10000", "not compared"),
        ("5", "not compared"),
    ]
    assert "evaluated differently (eval.max_steps)" in text
    assert not (tmp_path / "report/across-tasks.csv").exists()


def test_every_key_that_differs_within_a_task_is_a_column_and_is_named(tmp_path):
    fake(tmp_path, "head=c51 agent.lr=0.5 agent.gamma=0.9", [101, 102, 103])
    fake(tmp_path, "head=qr", [1, 2, 3])
    fake(tmp_path, "head=qr", [1, 2, 3], kwargs={"name": "windy"})
    report, text = report_and_text(tmp_path)
    assert set(report.table.columns[:4]) == {"head", "agent.lr", "agent.gamma", "env.kwargs.name"}
    assert ("C51 is best" in text, "also differ in agent.gamma, agent.lr." in text) == (True, True)
    assert [row["support.v_max"] for row in rows(report.folder, "other-keys.csv")] == ["100", "", ""]


def test_an_evaluation_on_another_environment_is_another_protocol(tmp_path):
    fake(tmp_path, "head=c51", [101, 102, 103])
    fake(tmp_path, "head=qr", [1, 2, 3])
    for folder in (RunFolder(tmp_path / f"run-{index}") for index in range(3)):
        config = folder.config()
        folder.write_config(config | {"eval": config["eval"] | {"env": {"kwargs": {"split": "test"}}}})
    report, text = report_and_text(tmp_path)
    assert list(report.table["verdict"]) == ["not compared"] * 2
    assert "evaluated differently (eval.env.kwargs.split)" in text


def test_a_task_on_which_all_runs_score_the_same_is_left_out_of_the_iqm(tmp_path):
    for head, score in [("c51", 10), ("qr", 500)]:
        fake(tmp_path, f"head={head}", [score] * 2)
        fake(tmp_path, f"head={head} env=mountaincar", [-200] * 2)
    report, text = report_and_text(tmp_path)
    assert [(row["tasks"], row["iqm"]) for row in rows(report.folder, "across-tasks.csv")] == [("1", "1"), ("1", "0")]
    assert "leaves out MountainCar-v0" in text


def test_the_advice_gives_the_bias_that_the_table_has(tmp_path):
    advice = {"problem": "clipped", "message": "… by about -76.", "overrides": "support.v_max=91"}
    fake(tmp_path, "", [1, 2], {"support_advice": advice, "evaluation": {"calibration/bias": -39.0}})
    text = report_and_text(tmp_path)[1]
    assert ("−39" in text, "-76" in text) == (True, False)


def test_runs_are_found_through_links_and_under_a_stray_config(tmp_path):
    fake(tmp_path / "disk", "head=qr", [1, 2])
    fake(tmp_path / "study/old", "head=c51", [3, 4, "waiting"])
    for name, target in [("a", "disk/run-0"), ("b", "disk/run-1"), ("again", "disk"), ("loop", "study"), ("gone", "x")]:
        (tmp_path / "study" / name).symlink_to(tmp_path / target)
    (tmp_path / "study/config.yaml").write_text("my: notes")
    (tmp_path / "study/old/config.yaml").write_text((tmp_path / "disk/run-0/config.yaml").read_text())
    text = command(tmp_path, "compare", "study").text
    table = rows(tmp_path / "study/report", "summary.csv")
    assert [(row["seeds"], row["seeds_planned"]) for row in table] == [("2", "3"), ("2", "2")]
    assert [line for line in text.splitlines() if "Left out" in line] == [
        "Left out: study/gone is a link that leads nowhere"
    ]


def test_versions_of_a_users_head_are_not_pooled_and_runs_without_a_record_are_their_own_version(tmp_path):
    def under(*digests):
        return {"user_code": [{"env": {}, "agent": {"mine": digest}} for digest in digests]}

    for seed, result in enumerate([under("a"), under("a"), under("b"), under("a", "b"), {}]):
        fake(tmp_path, "head=qr", [seed], result)
        folder = RunFolder(tmp_path / f"run-{seed}")
        folder.write_config(
            folder.config() | {"seed": seed, "head": folder.config()["head"] | {"_target_": "mine.Head"}}
        )
    report, text = report_and_text(tmp_path)
    assert report.table[["mean", "seeds"]].to_numpy().tolist() == [[4, 1], [3, 1], [2, 1], [0.5, 2]]
    assert "Edited: mine." in text
    assert "code.agent=unrecorded: run-4" in text
    assert len(distq.report(tmp_path, ignore_edits=True).table) == 1


def test_a_mix_of_releases_is_named_also_within_one_run(tmp_path):
    fake(tmp_path, "head=qr", [1])
    fake(tmp_path, "head=c51", [1], {"conditions": {"release": ["0.3.0", "0.4.0"]}})
    assert "releases of distq: 0.3.0, 0.4.0." in report_and_text(tmp_path)[1]


def test_a_key_that_the_user_set_is_a_column_even_if_the_rival_has_no_use_for_it(tmp_path):
    command(tmp_path, "train", *merged(TINY, "name=a steps=10 head=qr head.kappa=3"))
    command(tmp_path, "train", *merged(TINY, "name=b steps=10 head=c51"))
    assert list(distq.report(tmp_path).table)[:3] == ["head", "head.kappa", "seeds"]
