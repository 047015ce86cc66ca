"""Sweeps through the real command line. Each start costs seconds, so one sweep answers several questions."""

import json
import os
import signal

import psutil
import pytest
import yaml
from support.rough import rough
from support.running import TINY, Command, merged, outcome, result, rows, train, until
from support.toys import toy
from support.wandb_files import offline_runs


def sweep(cwd, overrides, *flags):
    return Command(cwd, "train", "-m", *flags, *merged(TINY, "name=s hardware.jobs=2", overrides))


def jobs(cwd):
    """Return each job's config by its folder."""
    return {path.parent: yaml.safe_load(path.read_text()) for path in sorted(cwd.glob("multirun/s/*/config.yaml"))}


def folders_by(cwd, key):
    return {key(config): folder for folder, config in jobs(cwd).items()}


def test_a_grid_merges_skips_reports_logs_and_continues(tmp_path):
    grid = "head=c51,qr head.num_atoms=5,11 support=symmetric support.v_max=-1,10,50,110 eval.every=0 logger=wandb"
    ended, report = sweep(tmp_path, grid).wait(), tmp_path / "multirun/s/report"
    assert ended.code == 0, ended.text
    assert "Skipping head=c51 head.num_atoms=5 support.v_max=-1: support.v_min (1) must be below" in ended.text
    assert "8 jobs (6 more cells differ only in keys that have no effect)" in ended.text
    assert "wandb sync multirun/s/*/wandb/offline-run-*" in ended.text
    cells = {(row["head"], row["head.num_atoms"], row["support.v_max"]) for row in rows(report, "summary.csv")}
    assert cells == {
        (head, atoms, v_max)
        for atoms in ("5", "11")
        for head, v_max in [("c51", "10"), ("c51", "50"), ("c51", "110"), ("qr", "")]
    }

    runs = {run.name.partition(" #")[0]: run for run in offline_runs(tmp_path)}
    assert len({run.id for run in runs.values()}) == 9
    c51_run = runs["head=c51 head.num_atoms=11 support.v_max=50 seed=0"]
    assert (len({run.group for run in runs.values()}), c51_run.config["support"]["v_min"]) == (9, -50)
    assert {key.split(".")[0] for key in runs["s summary"].history[0]} >= {"table", "figures/curves"}

    folders = folders_by(tmp_path, lambda config: (config["head"]["num_atoms"], config.get("support", {}).get("v_max")))
    train(tmp_path / "alone", "head.num_atoms=11 support=symmetric support.v_max=50 eval.every=0")
    assert outcome(folders[11, 50]) == outcome(tmp_path / "alone")

    old_result = result(folders[5, 10]) | {"versions": {"code": "older"}}
    (folders[5, 10] / "result.json").write_text(json.dumps(old_result))
    again = sweep(tmp_path, f"{grid} head=c51 head.num_atoms=5 support.v_max=10 seed=0,1 logger=none").wait()
    assert "2 jobs: 1 already done, 1 to run." in again.text
    assert "Finished under other code (older)" in again.text
    assert result(folders[5, 10]) == old_result


def test_a_typo_in_any_cell_stops_the_sweep_before_it_starts(tmp_path):
    ended = sweep(tmp_path, "agent.lr=0.1,fast").wait()
    assert (ended.code, len(ended.text.splitlines()), jobs(tmp_path)) == (2, 1, {})


def test_a_failing_job_does_not_affect_the_others(tmp_path):
    troubles = f"{toy('Trouble', trouble='none,raise,exit,SIGKILL,hang', victim=0, at=90)} seed=0,1 eval.every=0"
    ended = sweep(
        tmp_path, f"{troubles} hardware.retries=1 hardware.stall_seconds=6 hardware.jobs=3 hardware.pack=2 logger=wandb"
    ).wait()
    folders = folders_by(tmp_path, lambda config: (config["env"]["kwargs"]["trouble"], config["seed"]))
    assert ended.code == 1
    assert "6 of 10 jobs finished, 4 failed." in ended.text
    causes = {
        "raise": "RuntimeError: the toy broke",
        "exit": "SystemExit",
        "SIGKILL": "the environment's process was killed by signal 9",
        "hang": "it made no progress",
    }
    for trouble, cause in causes.items():
        assert f"FAILED env.kwargs.trouble={trouble} seed=0: {cause}" in ended.text
        assert f"{folders[trouble, 0].name}/train.log" in ended.text
        assert outcome(folders[trouble, 1]) == outcome(folders["none", 1])
    assert "Traceback" in (folders["raise", 0] / "train.log").read_text()
    assert [[run.exit_code for run in offline_runs(folders["raise", seed])] for seed in (0, 1)] == [[1], [0]]
    assert sum(int(row["seeds_failed"]) for row in rows(tmp_path / "multirun/s/report", "summary.csv")) == 4


def test_signals_leave_no_process_and_the_sweep_goes_on_from_where_it_was(tmp_path):
    overrides, reached = "seed=0,1 eval.every=0 checkpoint.every=200 agent.train_every=20", 0

    def steps():
        return min(
            (result(folder)["steps"] if (folder / "result.json").exists() else 0 for folder in jobs(tmp_path)),
            default=0,
        )

    for number, code in [(signal.SIGINT, 130), (signal.SIGHUP, 129), (signal.SIGKILL, -9)]:
        running = sweep(tmp_path, f"{overrides} steps=1000000")
        until(lambda: steps() > reached)  # noqa: B023
        children = psutil.Process(running.pid).children(recursive=True)
        for process in [running, *(children if number == signal.SIGHUP else [])]:  # a terminal hangs up on them all
            os.kill(process.pid, number)
        assert running.wait().code == code
        until(lambda: not any(map(is_alive, children)), 30)  # noqa: B023
        assert {result(folder)["status"] for folder in jobs(tmp_path)} == {"interrupted"}
        reached = max(result(folder)["steps"] for folder in jobs(tmp_path))
    folder = folders_by(tmp_path, lambda config: config["seed"])[1]
    for path in (folder, tmp_path / "alone"):
        train(path, f"{overrides} seed=1 steps={reached + 100}")
    assert outcome(folder) == outcome(tmp_path / "alone")


def test_a_finished_sweep_survives_damage_and_a_relaunch_that_is_interrupted(tmp_path):
    overrides, report = "seed=range(3) eval.every=0", tmp_path / "multirun/s/report"
    assert sweep(tmp_path, overrides).wait().code == 0
    folders, (table,) = folders_by(tmp_path, lambda config: config["seed"]), rows(report, "summary.csv")
    before = [outcome(folder) for folder in folders.values()]

    (folders[0] / "result.json").write_text('{"format": 1, "status": "fini')
    (report / ".summary.csv.partial").symlink_to("/dev/full")
    ended = sweep(tmp_path, overrides).wait()
    assert [outcome(folder) for folder in folders.values()] == before
    assert (ended.code, "Traceback" in ended.text) == (1, False)
    assert "No space left on device\n3 of 3 jobs finished" in ended.text

    next((folders[1] / "checkpoints/replay").iterdir()).unlink()
    running = sweep(tmp_path, f"{overrides} steps=300000")
    until(lambda: min(result(folders[seed])["steps"] for seed in (0, 2)) > 300)
    os.kill(running.pid, signal.SIGTERM)
    assert running.wait().code == 143
    assert outcome(folders[1]) == before[1]
    (after,) = rows(report, "summary.csv")
    assert after | {"seconds": ""} == table | {"seconds": ""}
    assert "3 jobs: 3 already done, 0 to run." in sweep(tmp_path, overrides).wait().text


def test_a_full_disk_fails_the_jobs_and_leaves_the_summary(tmp_path):
    sweep(tmp_path, "seed=0,1 steps=50").wait()
    first, second = jobs(tmp_path)
    (first / ".result.json.partial").symlink_to("/dev/full")
    (second / "checkpoints/.resume.pt.partial").symlink_to("/dev/full")
    ended = sweep(tmp_path, "seed=0,1 steps=100").wait()
    assert (ended.code, "Traceback" in ended.text) == (1, False)
    assert ended.text.count("No space left on device") >= 2
    assert "0 of 2 jobs finished, 2 failed." in ended.text


def test_a_pack_that_runs_out_of_gpu_memory_is_retried_in_smaller_packs(tmp_path):
    overrides = "env=gym env.id=support.mishaps:SmallGpu-v0 +env.kwargs.room=0,2 seed=range(4) eval.every=0 steps=160"
    ended = sweep(tmp_path, f"{overrides} hardware.pack=4 hardware.retries=0 checkpoint.every=0").wait()
    outcomes = {
        (config["env"]["kwargs"]["room"], result(folder)["status"], result(folder)["pack"])
        for folder, config in jobs(tmp_path).items()
    }
    assert outcomes == {(0, "failed", 1), (2, "finished", 2)}, ended.text


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_jobs_keep_their_config_get_one_folder_each_and_a_fresh_process(tmp_path):
    (tmp_path / "mine/experiment").mkdir(parents=True)
    study = tmp_path / "mine/experiment/own.yaml"
    study.write_text("# @package _global_\nagent: {lr: 0.005}\n")
    troubles = toy("Trouble", trouble=f"SIGKILL,../up/there,{'x' * 300}", marker=tmp_path / "marker", at=250)
    overrides = f"experiment=own {troubles} seed=range(4) hardware.jobs=1 hardware.pack=1 eval.every=0"
    running = sweep(tmp_path, overrides, "--config-dir", "mine")
    until(lambda: list(tmp_path.glob("multirun/s/*/result.json")))
    study.write_text("# @package _global_\nagent: {lr: 0.9}\n")
    peaks, parent = {}, psutil.Process(running.pid)
    while running.process.is_alive():
        try:
            peaks |= {
                worker.pid: worker.memory_info().rss or peaks.get(worker.pid, 0)
                for server in parent.children()
                for worker in server.children()
            }
        except psutil.NoSuchProcess:
            continue
        running.process.join(0.1)
    ended = running.wait()
    assert ended.code == 0, ended.text
    assert "Retrying env.kwargs.trouble=SIGKILL seed=0: the environment's process was killed" in ended.text
    assert [config["agent"]["lr"] for config in jobs(tmp_path).values()] == [0.005] * 12
    assert len({result(folder)["weights_sha256"] for folder in jobs(tmp_path)}) == 4  # the retried job included
    assert len(peaks) >= 10
    assert max(peaks.values()) < 1.3 * sorted(peaks.values())[len(peaks) // 2]


def test_optuna_gets_each_jobs_score(tmp_path):
    pytest.importorskip("optuna")
    ended = sweep(
        tmp_path, "experiment=optuna hydra.sweeper.n_trials=4 hydra.sweeper.n_jobs=2 eval.every=0 eval.max_steps=200"
    ).wait()
    assert ended.code == 0, ended.text
    best = yaml.safe_load((tmp_path / "multirun/s/optimization_results.yaml").read_text())
    assert len(jobs(tmp_path)) == 4
    assert best["best_value"] == max(result(folder)["eval_return_mean"] for folder in jobs(tmp_path))


def test_optunas_objective_is_the_score_on_the_held_out_environment(tmp_path):
    pytest.importorskip("optuna")
    market = f"{rough('Market', prize=3)} +eval.env.kwargs.split=test"  # the training split pays nothing
    ended = sweep(tmp_path, f"experiment=optuna hydra.sweeper.n_trials=1 {market} steps=60").wait()
    assert ended.code == 0, ended.text
    assert yaml.safe_load((tmp_path / "multirun/s/optimization_results.yaml").read_text())["best_value"] == 3
