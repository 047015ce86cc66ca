"""distq beside its peers on the same work, in turn and several times. docs/speed.md has the method."""

import timeit
from argparse import ArgumentParser
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import torch
from work import BREAKOUT, CARTPOLE, MINATAR, ROOT, Timing, Work, time_distq, time_peer

from distq.config.machine import cores


@dataclass(frozen=True)
class Race:
    work: Work
    head: str
    peers: tuple[str, ...]
    jobs: int = 1
    job_steps: int = 0
    peer_processes: int = 1


def races(device: str) -> dict[str, Race]:
    c51_peers = ("cleanrl", "tianshou")
    if device == "cuda":
        minatar = replace(MINATAR, device=device)
        return {
            "breakout-qr": Race(replace(BREAKOUT, atoms=200, steps=6000, device=device), "qr", ("sb3",)),
            "minatar-sweep-qr": Race(minatar, "qr", ("sb3",), jobs=64, job_steps=50_000),
        }
    return {
        "breakout-qr": Race(replace(BREAKOUT, atoms=200), "qr", ("sb3",)),
        "breakout-c51": Race(BREAKOUT, "c51", c51_peers),
        "cartpole-qr": Race(CARTPOLE, "qr", ("sb3",)),
        "cartpole-c51": Race(CARTPOLE, "c51", c51_peers),
        "cartpole-sweep-qr": Race(CARTPOLE, "qr", ("sb3",), 16, 20_000, cores()),
        "cartpole-sweep-c51": Race(CARTPOLE, "c51", c51_peers, 16, 20_000, cores()),
        "minatar-qr": Race(MINATAR, "qr", ("sb3",)),
        "minatar-sweep-qr": Race(MINATAR, "qr", ("sb3",), 16, 20_000, cores()),
    }


def matrix_throughput(threads: int) -> float:
    """FLOP/s in large float32 products, at best."""
    torch.set_num_threads(threads)
    square = torch.randn(1536, 1536)
    return 2 * 1536**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=8))


def run(name: str, race: Race, python: Path, repeats: int) -> None:
    timings: dict[str, list[Timing]] = {runner: [] for runner in ("distq", *race.peers)}
    for _ in range(repeats):
        timings["distq"].append(
            time_distq(replace(race.work, steps=race.job_steps or race.work.steps), race.head, race.jobs)
        )
        for peer in race.peers:
            timings[peer].append(time_peer(race.work, peer, python, race.peer_processes))
    print(name)
    for runner, own in timings.items():
        rate = median(timing.rate for timing in own)
        line = f"  {runner:9}{rate:8,.0f} steps/s{max(timing.peak for timing in own) / 1e9:6.1f} GB"
        if runner != "distq":
            ratios = [ours.rate / theirs.rate for ours, theirs in zip(timings["distq"], own, strict=True)]
            line += f"   distq is {median(ratios):.2f} times as fast ({min(ratios):.2f} to {max(ratios):.2f})"
        elif race.work.device == "cpu":
            best = matrix_throughput(race.work.threads if race.jobs == 1 else cores())
            line += f"   {rate * race.work.flops_per_step() / best:.0%} of {best / 1e9:.0f} GFLOP/s"
        print(line, flush=True)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="*", help=f"any of {', '.join(races('cpu'))} (default: all)")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--peers", type=Path, default=ROOT / ".venv-peers/bin/python", help="the peers' Python")
    arguments = parser.parse_args()
    known = races(arguments.device)
    if unknown := set(arguments.races) - known.keys():
        parser.error(f"no race is called {unknown.pop()}")
    for name in arguments.races or known:
        run(name, known[name], arguments.peers.absolute(), arguments.repeats)
