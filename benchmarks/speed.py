"""distq beside its peers on the same work, in turn and several times. docs/speed.md has the method."""

import timeit
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import torch
from turns import take_turns
from work import BREAKOUT, CARTPOLE, MINATAR, PENDULUM, ROOT, Distq, Jax, Peer, Work

from distq.launch.config.machine import cores
from distq.training.accelerate.algorithms import fast_matmuls


@dataclass(frozen=True)
class Race:
    work: Work
    head: str
    peers: tuple[str, ...]
    jobs: int = 1
    job_steps: int = 0  # for distq and JAX, which would be through `work.steps` too soon
    peer_processes: int = 1

    @property
    def turns(self) -> tuple[float, float]:
        """Return the seconds in a turn of distq's and of a peer's, such that they end at about the same time."""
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
        "cartpole-qr": Race(CARTPOLE, "qr", ("jax", "sb3"), job_steps=10_000),
        "cartpole-c51": Race(CARTPOLE, "c51", ("jax", *c51_peers), job_steps=10_000),
        "cartpole-sweep-qr": Race(CARTPOLE, "qr", ("jax", "sb3"), 16, 20_000, cores()),
        "cartpole-sweep-c51": Race(CARTPOLE, "c51", ("jax", *c51_peers), 16, 20_000, cores()),
        "pendulum-tqc": Race(PENDULUM, "qr", ("sb3_tqc",)),
        "minatar-qr": Race(MINATAR, "qr", ("sb3",)),
        "minatar-sweep-qr": Race(MINATAR, "qr", ("sb3",), 16, 20_000, cores()),
    }


def matrix_throughput(threads: int) -> float:
    """Return the FLOP/s of large float32 matmuls, with the faster library."""
    torch.set_num_threads(threads)
    square = torch.randn(1, 1536, 1536)
    with fast_matmuls():
        return 2 * 1536**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=8))


def entrant(runner: str, race: Race, arguments: Namespace) -> Distq | Jax | Peer:
    (ours, theirs), python = race.turns, arguments.peers.absolute()
    longer = replace(race.work, steps=race.job_steps or race.work.steps)
    if runner in ("distq", "earlier"):
        return Distq(longer, race.head, race.jobs, turn=ours, root=ROOT if runner == "distq" else arguments.earlier)
    if runner == "jax":
        return Jax(longer, race.head, python, race.jobs, race.peer_processes, ours)
    return Peer(race.work, runner, python, race.peer_processes, theirs)


def run(name: str, race: Race, arguments: Namespace) -> None:
    peers = [peer for peer in race.peers if peer not in arguments.without]
    rates: dict[str, list[float]] = {runner: [] for runner in ["distq", *["earlier"] * bool(arguments.earlier), *peers]}
    peaks = dict.fromkeys(rates, 0)
    for _ in range(arguments.repeats):
        entrants = {runner: entrant(runner, race, arguments) for runner in rates}
        take_turns(list(entrants.values()))
        for runner, finished in entrants.items():
            rates[runner].append(finished.rate())
            peaks[runner] = max(peaks[runner], finished.peak)
    print(name)
    for runner, repeats in rates.items():
        line = f"  {runner:10}{median(repeats):8,.0f} steps/s{peaks[runner] / 1e9:6.1f} GB"
        if runner != "distq":
            ratios = [distq / peer for distq, peer in zip(rates["distq"], repeats, strict=True)]
            line += f"   distq is {median(ratios):.2f} times as fast ({min(ratios):.2f} to {max(ratios):.2f})"
        elif race.work.device == "cpu":
            best = matrix_throughput(race.work.threads if race.jobs == 1 else cores())
            line += f"   {median(repeats) * race.work.flops_per_step() / best:.0%} of {best / 1e9:.0f} GFLOP/s"
        print(line, flush=True)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="*", help=f"any of {', '.join(races('cpu'))} (default: all)")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--peers", type=Path, default=ROOT / ".venv-peers/bin/python", help="the peers' Python")
    parser.add_argument("--without", nargs="+", default=[], metavar="PEER", help="peers to leave out")
    parser.add_argument("--earlier", type=lambda path: Path(path).absolute(), help="another checkout of distq to race")
    arguments = parser.parse_args()
    known = races(arguments.device)
    if unknown := set(arguments.races) - known.keys():
        parser.error(f"no race is called {unknown.pop()}")
    for name in arguments.races or known:
        run(name, known[name], arguments)
