"""Users' environments in workers, in turns against a rival on the same work. docs/environments.md has the results."""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from turns import Entrant, compare_rates, take_turns
from work import CARTPOLE, ROOT, Distq, Peer

WORK = replace(CARTPOLE, env="gym", train_every=4, learning_starts=160)
SLEEP = 0.005


class Simulated(Distq):
    """QR-DQN on `copies` of `simulators.Cart`."""

    def __init__(self, steps: int, copies: int, root: Path = ROOT, jobs: int = 1, **kwargs: float) -> None:
        keys = ["env.id=simulators:Cart-v0", f"env.num_envs={copies}"]
        keys += [f"+env.kwargs.{key}={value}" for key, value in kwargs.items()]
        super().__init__(replace(WORK, steps=steps), "qr", jobs, keys, root=root)
        (self.folder / "simulators.py").write_text((ROOT / "benchmarks/simulators.py").read_text())


class Launch(Entrant):
    """The default recipe on a user's copy of CartPole, timed from the command to its end."""

    def __init__(self, steps: int, root: Path = ROOT, jobs: int = 1) -> None:
        variables = ["env", f"PYTHONPATH={root / 'src'}:{ROOT / 'benchmarks'}"]
        keys = ["env=gym", "env.id=simulators:Cart-v0", "head=qr", f"steps={steps}", "logger=none", "hardware=cpu"]
        # Episodes of equal length, so that evaluation is the same work whatever the agent has learned.
        keys += ["eval.episodes=10", "eval.max_steps=50"]
        sweep = ["-m", f"seed=range({jobs})"] if jobs > 1 else []
        super().__init__([[*variables, sys.executable, str(root / "train.py"), *sweep, *keys]], turn=1)
        self.steps = steps * jobs

    def rate(self) -> float:
        return self.steps / self.seconds()


class SubprocVecEnv(Peer):
    def __init__(self, steps: int, copies: int, python: Path) -> None:
        super().__init__(replace(WORK, steps=steps), "sb3_workers", python)
        self.commands[0] += [str(copies), str(SLEEP)]


def entrants(race: str, arguments: Namespace) -> list[Simulated | Launch | SubprocVecEnv]:
    """Return distq's entrant, and then its rival."""
    earlier, peers = arguments.earlier, arguments.peers.absolute()
    match race:
        case "sleep-8":
            return [Simulated(6400, 8, sleep=SLEEP), Simulated(800, 1, sleep=SLEEP)]
        case "sleep-16":
            return [Simulated(12_800, 16, sleep=SLEEP), SubprocVecEnv(4800, 16, peers)]
        case "compute":
            return [Simulated(6400, 8, root, compute=0.001) for root in (ROOT, earlier)]
        case "cartpole":
            return [Launch(30_000, root) for root in (ROOT, earlier)]
    return [Launch(10_000, root, jobs=16) for root in (ROOT, earlier)]


RACES = {
    "sleep-8": "8 copies that sleep 5 ms, against one copy",
    "sleep-16": "16 copies that sleep 5 ms, against sb3-contrib on SubprocVecEnv",
    "compute": "8 copies that compute for 1 ms, against the earlier distq",
    "cartpole": "a user's CartPole, against the earlier distq",
    "cartpole-sweep": "the same in a sweep of 16",
}

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="*", help=f"any of {', '.join(RACES)} (default: all)")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peers", type=Path, default=ROOT / ".venv-peers/bin/python", help="the peers' Python")
    parser.add_argument("--earlier", type=lambda path: Path(path).absolute(), required=True, help="a checkout of 0.4.0")
    arguments = parser.parse_args()
    if unknown := set(arguments.races) - RACES.keys():
        parser.error(f"no race is called {unknown.pop()}")
    for race in arguments.races or RACES:
        rates = []
        for _ in range(arguments.repeats):
            take_turns(pair := entrants(race, arguments))
            rates.append([entrant.rate() for entrant in pair])
        print(f"{RACES[race]}: {compare_rates(rates)}", flush=True)
