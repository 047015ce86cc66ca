import io
import socket
import threading
import time

from running import TINY, StopAt, column, command, merged, result, train
from wandb_files import offline_runs

from distq.training.mirror import Mirrors


def test_a_resumed_run_is_one_wandb_run_with_every_step(tmp_path):
    train(tmp_path, "logger=wandb", StopAt(150))
    (cut,) = offline_runs(tmp_path)
    train(tmp_path, "logger=wandb")
    (run,) = offline_runs(tmp_path)
    assert (cut.exit_code, run.exit_code, run.id) == (1, 0, cut.id)
    assert {row["step"]: row["train/loss"] for row in run.history} == column(tmp_path, "train/loss")
    assert run.axes["*"] == "step"
    assert run.config["head"]["num_atoms"] == 51
    assert any(key.startswith("distribution") for key in run.history[-1])


def test_a_broken_wandb_does_not_stop_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("wandb.init", lambda **_: 1 / 0)
    assert train(tmp_path, "logger=wandb")["status"] == "finished"


def test_without_a_key_nobody_is_asked_to_log_in(tmp_path, monkeypatch):
    terminal = io.StringIO("3\n")
    monkeypatch.setattr(terminal, "isatty", lambda: True)
    monkeypatch.setattr("sys.stdin", terminal)
    train(tmp_path, "logger=wandb")
    assert (terminal.tell(), len(offline_runs(tmp_path))) == (0, 1)


def test_slow_uploads_are_awaited_and_a_stalled_one_is_reported(monkeypatch):
    monkeypatch.setattr("distq.training.mirror.PATIENCE_SECONDS", 0.5)
    said, uploaded, server = [], [], threading.Event()
    with Mirrors(said.append) as mirrors:
        for _ in range(20):
            mirrors.queue.put(lambda: uploaded.append(time.sleep(0.05)))
        mirrors.queue.put(server.wait)
    server.set()
    assert len(uploaded) == 20
    assert said[0].startswith("wandb stopped answering")


def test_with_a_key_and_no_server_it_logs_offline_and_the_key_is_nowhere(tmp_path):
    key = "0123456789abcdef0123456789abcdef01234567"
    with socket.socket() as closed:  # bound and not listening, so every connection is refused
        closed.bind(("127.0.0.1", 0))
        server = f"http://127.0.0.1:{closed.getsockname()[1]}"
        ended = command(
            tmp_path, "train", *merged(TINY, "logger=wandb name=run"), WANDB_API_KEY=key, WANDB_BASE_URL=server
        )
    assert result(tmp_path / "outputs/run")["status"] == "finished"
    assert "wandb sync outputs/run/wandb/offline-run-*" in ended.text
    assert key not in ended.text
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]
