"""distq beside its peers on the same work, in turn and several times. docs/speed.md has the method."""

import timeit
from argparse import ArgumentParser
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median

import torch
from turns import take_turns
from work import BREAKOUT, CARTPOLE, MINATAR, ROOT, Distq, Peer, Work

from distq.config.machine import cores
from distq.networks import onednn


@dataclass(frozen=True)
class Race:
    work: Work
    head: str
    peers: tuple[str, ...]
    jobs: int = 1
    job_steps: int = 0
    peer_processes: int = 1

    @property
    def turns(self) -> tuple[float, float]:
        """The seconds in a turn of distq's and of a peer's, such that they end at about the same time."""
        return (2, 0.6) if self.jobs > 1 else (0.75, 1.25)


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
    """FLOP/s in large float32 products, with the faster library."""
    torch.set_num_threads(threads)
    square = torch.randn(1, 1536, 1536)
    products = [torch.bmm, torch.ops.distq.product] if onednn.is_faster() else [torch.bmm]
    seconds = [timeit.repeat(partial(product, square, square), number=1, repeat=8) for product in products]
    return 2 * 1536**3 / min(map(min, seconds))


def run(name: str, race: Race, python: Path, repeats: int) -> None:
    ours, theirs = race.turns
    own_work = replace(race.work, steps=race.job_steps or race.work.steps)
    rates: dict[str, list[float]] = {runner: [] for runner in ("distq", *race.peers)}
    peaks = dict.fromkeys(rates, 0)
    for _ in range(repeats):
        entrants: list[Distq | Peer] = [Distq(own_work, race.head, race.jobs, turn=ours)]
        entrants += [Peer(race.work, peer, python, race.peer_processes, theirs) for peer in race.peers]
        take_turns(entrants)
        for runner, entrant in zip(rates, entrants, strict=True):
            rates[runner].append(entrant.rate())
            peaks[runner] = max(peaks[runner], entrant.peak)
    print(name)
    for runner, own in rates.items():
        line = f"  {runner:9}{median(own):8,.0f} steps/s{peaks[runner] / 1e9:6.1f} GB"
        if runner != "distq":
            ratios = [distq / peer for distq, peer in zip(rates["distq"], own, strict=True)]
            line += f"   distq is {median(ratios):.2f} times as fast ({min(ratios):.2f} to {max(ratios):.2f})"
        elif race.work.device == "cpu":
            best = matrix_throughput(race.work.threads if race.jobs == 1 else cores())
            line += f"   {median(own) * race.work.flops_per_step() / best:.0%} of {best / 1e9:.0f} GFLOP/s"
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
