"""Running rival programs in short turns, so that a machine whose speed drifts treats them alike."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from math import inf
from pathlib import Path
from statistics import median

import psutil


class Entrant:
    """Commands that run at once in a folder of their own, and are frozen between their turns."""

    def __init__(self, commands: list[list[str]], turn: float) -> None:
        self.commands, self.turn, self.scratch = commands, turn, tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        self.logs = [self.folder / f"{index}.out" for index in range(len(commands))]
        self.processes: list[subprocess.Popen[bytes]] = []
        self.turns: list[tuple[float, float]] = []
        self.peak = 0  # bytes, over all processes, with shared pages counted once

    def take_turn(self) -> bool:
        """Run for one turn, and return whether there is more to do."""
        began = time.time()
        self.send(signal.SIGCONT) if self.processes else self._start()
        with suppress(subprocess.TimeoutExpired):
            for process in self.processes:
                if process.wait(began + self.turn - time.time()):
                    raise subprocess.CalledProcessError(process.returncode, process.args)
        self.send(signal.SIGSTOP)
        self.turns.append((began, time.time()))
        self.peak = max(self.peak, sum(memory(process.pid) for process in self._alive()))
        return bool(self._alive())

    def seconds(self, start: float = -inf, end: float = inf) -> float:
        """Return how long it ran between two times of day."""
        return sum(max(0, min(ended, end) - max(began, start)) for began, ended in self.turns)

    def send(self, number: signal.Signals) -> None:
        for process in self._alive():
            os.killpg(process.pid, number)

    def _start(self) -> None:
        for command, log in zip(self.commands, self.logs, strict=True):
            with log.open("w") as file:
                self.processes.append(subprocess.Popen(command, cwd=self.folder, stdout=file, start_new_session=True))

    def _alive(self) -> list[subprocess.Popen[bytes]]:
        return [process for process in self.processes if process.poll() is None]


def take_turns(entrants: Sequence[Entrant]) -> None:
    """Run them all to their ends."""
    try:
        while entrants := [entrant for entrant in entrants if entrant.take_turn()]:
            pass
    finally:
        for entrant in entrants:
            entrant.send(signal.SIGKILL)


def compare_rates(rates: Sequence[Sequence[float]]) -> str:
    """Describe a race, given each repeat's steps a second of distq and of its rival."""
    ours, theirs = map(median, zip(*rates, strict=True))
    ratios = [first / second for first, second in rates]
    spread = f"{median(ratios):.2f} times ({min(ratios):.2f} to {max(ratios):.2f})"
    return f"{ours:,.0f} against {theirs:,.0f} steps/s, {spread}"


def memory(pid: int) -> int:
    """Return the bytes that a process and its descendants hold."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return sum(member.memory_full_info().pss for member in [process, *process.children(recursive=True)])
    return 0
