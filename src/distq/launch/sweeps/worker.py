"""A sweep's worker process, and the heartbeat that the sweep watches."""

import faulthandler
import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import torch

from distq.errors import ignore_output_errors
from distq.launch.sweeps.packing import Pack
from distq.storage.folder import Row, RunFolder
from distq.training.progress import Progress

FOLDER_WAIT = 30  # seconds. The workers of a sweep that was killed hold their folders while they save.
ORPHAN_GRACE = 20  # seconds


class Beat(NamedTuple):
    """The content of a pack's heartbeat file."""

    pid: int
    step: int
    time: float
    returns: tuple[float, ...] = ()  # the members' latest training returns

    @staticmethod
    def path(pack: Pack) -> Path:
        return pack.jobs[0].path / ".heartbeat"

    @classmethod
    def read(cls, pack: Pack) -> "Beat | None":
        with suppress(OSError, ValueError):
            pid, step, stamp, *returns = cls.path(pack).read_text().split()
            return cls(int(pid), int(step), float(stamp), tuple(map(float, returns)))
        return None


class Heartbeat(Progress):
    def __init__(self, pack: Pack) -> None:
        super().__init__()
        self.pack, self.path, self.written_at = pack, Beat.path(pack), 0.0
        self.returns: deque[float] = deque(maxlen=len(pack.jobs))

    def advance(self, step: int) -> None:
        self.step = step
        if (now := time.time()) - self.written_at >= 0.5:
            self.written_at = now
            with suppress(OSError):
                self.path.write_text(" ".join(map(str, [os.getpid(), step, now, *self.returns])))

    def on_row(self, row: Row) -> None:
        if "train/return" in row:
            self.returns.append(row["train/return"])

    def info(self, text: str) -> None:
        print(text, flush=True)


def work(heartbeat: Heartbeat, device: str, *signals: signal.Signals) -> dict[Path, dict[str, Any]]:
    """Train the heartbeat's pack, and return each job's result."""
    from distq.training.fit import train

    ignore_output_errors()
    pack = heartbeat.pack
    first = pack.jobs[0]  # a job with its own variables or directory is alone in its process
    os.environ.update(first.variables)
    if first.chdir:
        os.chdir(first.path)
    with heartbeat.listening(*signals):
        heartbeat.advance(0)
        return train(pack.jobs, torch.device(device), pack.threads, heartbeat, FOLDER_WAIT)


def work_as_child(pack: Pack, device: str, lifeline: Connection) -> dict[Path, dict[str, Any]]:
    """Call `work`, with its output in the first job's log, until the sweep closes the `lifeline` or dies."""
    with RunFolder(pack.jobs[0].path).log.open("a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    faulthandler.enable()
    heartbeat = Heartbeat(pack)
    threading.Thread(target=_follow_sweep, args=(lifeline, heartbeat), daemon=True).start()
    return work(heartbeat, device)


def _follow_sweep(lifeline: Connection, heartbeat: Heartbeat) -> None:
    with suppress(EOFError, OSError):
        lifeline.recv()
    heartbeat.stopping = heartbeat.stopping or signal.SIGTERM
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        time.sleep(ORPHAN_GRACE)
        os._exit(1)
