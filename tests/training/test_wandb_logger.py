"""These tests use wandb's real client, offline or against a server on loopback."""

import io
import json
import shlex
import subprocess
import sys
import threading
import time
from dataclasses import replace

import pytest
from support.running import TINY, StopAt, column, command, job, merged, outcome, result, train, train_pack, until
from support.toys import toy
from support.wandb_files import offline_runs
from support.wandb_server import KEY, SILENCE, WandbServer

from distq.launch.config.invocation import sync_hints
from distq.training import wandb_session
from distq.training.progress import Progress
from distq.training.wandb_logger import WandbLogger
from distq.training.wandb_session import WandbSession

LOGGED = "logger=wandb eval.every=0"


def losses(rows):
    return {row["step"]: row["train/loss"] for row in rows}


def test_a_resumed_offline_run_is_one_wandb_run_with_every_step(tmp_path):
    train(tmp_path, "logger=wandb", StopAt(150))
    (cut,) = offline_runs(tmp_path)
    train(tmp_path, "logger=wandb")
    (run,) = offline_runs(tmp_path)
    assert run.id == cut.id
    assert losses(run.history) == column(tmp_path, "train/loss")
    assert run.axes["*"] == "step"
    assert run.config["head"]["num_atoms"] == 51
    assert any(key.startswith("distribution") for key in run.history[-1])


def test_wandbs_viewer_finds_each_job_of_a_sweep_once(tmp_path):
    jobs = [replace(job(tmp_path / str(seed), f"{LOGGED} seed={seed}"), title=f"seed={seed}") for seed in range(2)]
    train_pack(jobs, StopAt(100))
    train_pack(jobs)
    listed = subprocess.check_output([sys.executable, "-m", "wandb", "leet", "runs", tmp_path / "wandb"], timeout=120)
    runs = sorted((run["name"].partition(" #")[0], run["tags"]) for run in json.loads(listed)["runs"])
    assert runs == [(f"seed={seed}", ["c51", "cartpole", tmp_path.name]) for seed in range(2)]


def test_a_broken_wandb_does_not_stop_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("wandb.init", lambda **_: 1 / 0)
    assert train(tmp_path, "logger=wandb")["status"] == "finished"


def test_without_a_key_nobody_is_asked_to_log_in(tmp_path, monkeypatch):
    terminal = io.StringIO("3\n")
    monkeypatch.setattr(terminal, "isatty", lambda: True)
    monkeypatch.setattr("sys.stdin", terminal)
    train(tmp_path, "logger=wandb")
    assert (terminal.tell(), len(offline_runs(tmp_path))) == (0, 1)


def test_slow_calls_are_awaited_and_a_stalled_one_is_reported(monkeypatch):
    monkeypatch.setattr(wandb_session, "CALL_SECONDS", 0.5)
    messages, uploaded, answer = [], [], threading.Event()
    with WandbSession(messages.append) as session:
        for _ in range(20):
            session.submit(lambda: uploaded.append(time.sleep(0.05)))
        session.submit(answer.wait)
    answer.set()
    assert len(uploaded) == 20
    assert messages[0].startswith("wandb stopped answering")


def test_each_member_of_a_pack_gets_its_own_rows_and_its_own_end(tmp_path, server):
    overrides = f"{LOGGED} {toy('Trouble', trouble='raise', victim=1, at=160)}"
    train_pack([job(tmp_path / f"seed{seed}", f"{overrides} seed={seed}") for seed in range(3)])
    for seed, exit_code in enumerate([0, 1, 0]):
        run, folder = server.named(f"seed{seed}"), tmp_path / f"seed{seed}"
        assert (losses(run.rows), run.exit_code) == (column(folder, "train/loss"), exit_code)
        assert run.summary.get("eval_return_mean") == result(folder)["eval_return_mean"]
    assert sync_hints(tmp_path, "*/") == []
    stored = json.loads((tmp_path / "seed0/distributions.json").read_text())
    assert server.named("seed0").summary["z_quantiles"] == stored


def test_an_interruption_is_no_failure_and_an_exact_resume_repeats_no_row(tmp_path, server):
    overrides = f"{LOGGED} {toy('Trouble', trouble='reward', at=140, marker=tmp_path / 'marker')}"
    train(tmp_path / "run", overrides, StopAt(70))
    (run,) = server.runs.values()
    assert (run.exit_code, run.summary["status"]) == (0, "interrupted")
    assert train(tmp_path / "run", f"{overrides} checkpoint.every=0")["status"] == "failed"
    assert run.rows[-1]["step"] > result(tmp_path / "run")["steps"]
    train(tmp_path / "run", overrides)
    assert (len(server.runs), [row["step"] for row in run.rows]) == (1, [50, 100, 150, 200, 250, 300])
    assert losses(run.rows) == column(tmp_path / "run", "train/loss")


@pytest.mark.parametrize("change", ["other rows", "fewer steps"])
def test_rows_that_a_resume_abandons_leave_the_runs_name_and_group(tmp_path, server, monkeypatch, change):
    overrides = f"{LOGGED} {toy('Trouble', trouble='reward', at=190, marker=tmp_path / 'marker')} env.workers=0"
    first = job(tmp_path / "run", overrides)
    train_pack([first])  # saved at step 100, with a row at 150
    if change == "other rows":
        monkeypatch.setattr("support.toys.Trouble.step", lambda self, action: (self.reset()[0], 7.0, True, False, {}))
    train_pack([replace(first, config=first.config | {"steps": 300 if change == "other rows" else 120})])
    run, abandoned = server.named("run"), server.named("run (superseded)")
    assert losses(run.rows) == column(tmp_path / "run", "train/loss") != losses(abandoned.rows)
    assert run.fields["groupName"] != abandoned.fields["groupName"] == "superseded"


@pytest.mark.parametrize(
    ("status", "cause"),
    [(401, "refused the key"), (403, "refused the key"), (503, "refused the run (HTTP 503)"), (SILENCE, "not answer")],
)
def test_a_server_that_takes_no_run_leaves_offline_runs_with_every_row(tmp_path, server, monkeypatch, status, cause):
    monkeypatch.setattr(wandb_session, "CONNECT_SECONDS", 1.5)
    server.api_status = status
    jobs = [job(tmp_path / str(seed), f"{LOGGED} seed={seed} steps=100") for seed in range(2)]
    train_pack(jobs)
    for seed_job in jobs:
        (run,) = offline_runs(seed_job.path)
        assert losses(run.history) == column(seed_job.path, "train/loss")
    upload, compare = sync_hints(tmp_path, "*/")
    assert (cause in upload, compare.endswith(f"distq-compare {tmp_path} --wandb")) == (True, True)


@pytest.mark.parametrize("status", [429, 403, SILENCE])
def test_rows_that_did_not_arrive_are_sent_by_the_printed_command(tmp_path, server, monkeypatch, status):
    train(tmp_path, LOGGED, StopAt(100))
    monkeypatch.setattr(wandb_session, "UPLOAD_SECONDS", 1)
    monkeypatch.setattr(wandb_session, "CONFIRM_SECONDS", 1)
    server.stream_status = status
    train(tmp_path, LOGGED)
    (run,), (hint,) = server.runs.values(), sync_hints(tmp_path)
    assert list(losses(run.rows)) == [50, 100]
    server.stream_status = 200
    subprocess.run(
        [sys.executable, "-m", *shlex.split(hint.partition("To send them: ")[2])], cwd=tmp_path, check=True, timeout=120
    )
    assert losses(run.rows) == column(tmp_path, "train/loss")
    assert sync_hints(tmp_path) == []


class WaitsForStop(Progress):
    """Holds training at step 60 until wandb's client has heard of the Stop button."""

    def __init__(self, heard):
        super().__init__()
        self.heard = heard

    def advance(self, step):
        if step == 60:
            until(self.heard)


def test_the_stop_button_stops_one_member_and_the_others_go_on_bit_for_bit(tmp_path, server, monkeypatch):
    loggers, opened = [], WandbLogger.open
    monkeypatch.setattr(WandbLogger, "open", lambda self, rows: loggers.append(self) or opened(self, rows))
    server.stop_pressed.add("seed0")
    jobs = [job(tmp_path / f"seed{seed}", f"{LOGGED} seed={seed}") for seed in range(2)]
    stopped, other = train_pack(jobs, WaitsForStop(lambda: loggers[0].stop_requested))
    assert (stopped["status"], stopped["steps"] <= 100, other["exact_resume"]) == ("interrupted", True, True)
    train(tmp_path / "alone", "eval.every=0 seed=1")
    assert outcome(tmp_path / "seed1") == outcome(tmp_path / "alone")
    assert [row["step"] for row in server.named("seed1").rows] == [50, 100, 150, 200, 250, 300]
    assert server.named("seed0").exit_code == 0


def test_a_sweep_does_not_retry_a_stopped_job_and_uploads_no_path(tmp_path, server):
    server.stop_pressed.add("steps=1000000 seed=0")
    environment = "env=gym env.id=support.wandb_server:CartPole-v1"  # so that the workers import that module too
    overrides = f"{LOGGED} {environment} steps=100,1000000 name=s hardware.jobs=2"
    ended = command(tmp_path, "train", "-m", *merged(TINY, overrides))
    assert (ended.code, "1 of 2 jobs finished, 0 failed." in ended.text) == (0, True), ended.text
    assert "Retrying" not in ended.text
    assert "wandb sync" not in ended.text
    assert (len(server.views), f"wandb view: {server.url}/lab/distq?nw=" in ended.text) == (1, True)
    assert [run.exit_code for run in server.runs.values()] == [0, 0, 0]
    assert {"table", "figures/curves"} <= server.named("s summary").rows[0].keys()
    for local in (str(tmp_path), "hardware.jobs=2", "requirements.txt"):
        assert local.encode() not in server.received


def test_secrets_and_absolute_paths_are_not_uploaded(tmp_path, server):
    plain = job(tmp_path, f"{LOGGED} steps=50 {toy('Trouble', marker=tmp_path / 'maps/a.csv')}")
    hardware = plain.config["hardware"] | {"slurm": {"setup": ["export HF=hunter2"]}}
    train_pack([replace(plain, config=plain.config | {"hardware": hardware}, title=f"map={tmp_path}/a.csv")])
    (run,) = server.runs.values()
    assert json.loads(run.fields["config"])["env"]["value"]["kwargs"]["marker"].endswith(">/a.csv")
    for secret in ("hunter2", str(tmp_path), sys.prefix, KEY):
        assert secret.encode() not in server.received


def test_a_secret_is_not_uploaded_even_if_an_error_quotes_it(tmp_path, server, monkeypatch):
    def fail(*arguments):
        raise ConnectionError("the server turned down 'hunter2'")

    leaky = job(tmp_path, f"{LOGGED} env=gym env.id=support.toys:Remote +env.kwargs.secret_key=hunter2")
    monkeypatch.setattr(WandbLogger, "log", fail)
    train_pack([leaky])
    (run,) = server.runs.values()
    assert ("turned down" in run.summary["error"], b"hunter2" in server.received) == (True, False)


def test_a_refused_run_prints_its_upload_command_and_the_key_is_nowhere(tmp_path):
    with WandbServer() as server:
        server.api_status = 401
        ended = command(tmp_path, "train", *merged(TINY, LOGGED, "name=run hydra.job.chdir=true"), **server.environment)
    (run,) = offline_runs(tmp_path)
    assert losses(run.history) == column(tmp_path / "outputs/run", "train/loss")
    assert "(HTTP 401), so it logged offline. To upload: wandb sync outputs/run/wandb/offline-run-*" in ended.text
    assert KEY not in ended.text
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
