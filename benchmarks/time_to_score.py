"""The seconds from the command to a good score: distq's defaults, in turns against sb3-contrib with RL Zoo's."""

import csv
import signal
import sys
from argparse import ArgumentParser
from math import inf
from pathlib import Path
from statistics import median
from typing import NamedTuple

from turns import Entrant
from work import ROOT

EPISODES = 10  # in each evaluation
TURN = 0.25  # seconds, which is also the resolution of the times


class Task(NamedTuple):
    env_id: str
    score: float
    period: int  # steps between evaluations


TASKS = {
    "cartpole": Task("CartPole-v1", 475, 2000),
    "acrobot": Task("Acrobot-v1", -90, 2000),
    "lunarlander": Task("LunarLander-v3", 200, 5000),
    "pendulum": Task("Pendulum-v1", -170, 1000),
}


class Distq(Entrant):
    def __init__(self, name: str, seed: int) -> None:
        keys = [f"env={name}", f"seed={seed}", f"eval.every={TASKS[name].period}", f"eval.episodes={EPISODES}"]
        super().__init__([["env", f"PYTHONPATH={ROOT / 'src'}", sys.executable, str(ROOT / "train.py"), *keys]], TURN)

    def scores(self) -> list[float]:
        lines = [line for path in self.folder.rglob("metrics.csv") for line in path.read_text().splitlines()]
        return [float(row["eval/return"]) for row in csv.DictReader(lines) if row.get("eval/return")]


class Zoo(Entrant):
    def __init__(self, name: str, seed: int, python: Path) -> None:
        arguments = [python, ROOT / "benchmarks/peers/run_zoo.py", TASKS[name].env_id, seed, TASKS[name].period]
        super().__init__([[*map(str, arguments), str(EPISODES)]], TURN)

    def scores(self) -> list[float]:
        return [float(line) for line in self.logs[0].read_text().split()]


def race(name: str, seed: int, python: Path, patience: float) -> tuple[float, float]:
    """Return distq's seconds and the peer's. One that never gets there, or is given up, takes infinitely long."""
    ours, peer = Distq(name, seed), Zoo(name, seed, python)
    seconds = {ours: inf, peer: inf}
    running: list[Distq | Zoo] = [ours, peer]
    try:
        while running and peer.seconds() < patience * seconds[ours]:
            for entrant in list(running):
                is_alive = entrant.take_turn()
                if max(entrant.scores(), default=-inf) >= TASKS[name].score:
                    seconds[entrant] = entrant.seconds()
                if seconds[entrant] < inf or not is_alive:
                    running.remove(entrant)
    finally:
        for entrant in seconds:
            entrant.send(signal.SIGKILL)
    return seconds[ours], seconds[peer]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help=f"any of {', '.join(TASKS)} (default: all)")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--patience", type=float, default=inf, help="give the peer up after this many times our time")
    parser.add_argument("--peers", type=Path, default=ROOT / ".venv-peers/bin/python", help="the peers' Python")
    arguments = parser.parse_args()
    if unknown := set(arguments.tasks) - TASKS.keys():
        parser.error(f"no task is called {unknown.pop()}")
    for name in arguments.tasks or TASKS:
        times = [race(name, seed, arguments.peers.absolute(), arguments.patience) for seed in range(arguments.seeds)]
        ratio = median(peer / ours if ours < inf else 0 for ours, peer in times)
        verdict = f"{ratio:.1f}" if ratio < arguments.patience else f"over {arguments.patience:g}"
        print(f"{name}, to {TASKS[name].score}: distq is {verdict} times as soon")
        for tool, seconds in zip(("distq", "sb3-contrib"), zip(*times, strict=True), strict=True):
            print(
                f"  {tool}:",
                ", ".join(f"{each:.1f} s" if each < inf else "not reached" for each in seconds),
                flush=True,
            )
