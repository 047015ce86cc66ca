"""The pieces of work that distq and its peers are timed on, and how to give one to each."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from turns import Entrant

ROOT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Work:
    env: str
    hidden: tuple[int, ...]
    batch: int
    train_every: int
    steps: int  # that are timed
    support: tuple[float, float]
    atoms: int = 51
    threads: int | None = 1  # None leaves the choice to distq
    lr: float = 1e-3
    epsilon: float = 0.05
    learning_starts: int = 200
    target_every: int = 500
    capacity: int = 20_000
    device: str = "cpu"

    def overrides(self, head: str) -> list[str]:
        """Return the keys of plain C51, or QR-DQN with sb3-contrib's κ of 1, and none of the presets' extras."""
        settings = {
            "recipe": "paper",
            "env": self.env,
            "head": head,
            "steps": self.learning_starts + self.steps,
            "env.num_envs": 1,
            "head.num_atoms": self.atoms,
            "head.kappa": 1,
            "support.v_min": self.support[0],
            "support.v_max": self.support[1],
            "network.hidden": list(self.hidden),
            "agent.n_step": 1,
            "agent.double": False,
            "agent.lr": self.lr,
            "agent.lr_scale.end": 1,
            "agent.batch_size": self.batch,
            "agent.train_every": self.train_every,
            "agent.target_every": self.target_every,
            "agent.learning_starts": self.learning_starts,
            "agent.epsilon.end": self.epsilon,
            "agent.epsilon.steps": 0,
            "replay.capacity": self.capacity,
            "eval.every": 0,
            "eval.episodes": 1,
            "eval.max_steps": 100,
            "hardware": "cpu" if self.device == "cpu" else "gpu",
            "logger": "none",
        }
        if self.threads:
            settings["hardware.threads"] = self.threads
        more = {"breakout": ["env.protocol=classic"], "pendulum": ["experiment=tqc", "agent.target_tau=0.005"]}
        return [f"{key}={value}" for key, value in settings.items()] + more.get(self.env, [])

    def flops_per_step(self) -> float:
        """Count the matmuls of the target's pass, the online pass and its gradients, and acting."""
        if self.env == "pendulum":  # the actor makes 5 passes' worth, and each of two critics 6
            return 2 * self.batch * 17 * self.hidden[0] * self.hidden[1] / self.train_every
        convolutions, inputs, actions = {
            "cartpole": ([], 4, 2),
            "minatar": ([64 * 36 * 16], 1024, 6),
            "breakout": ([400 * 256 * 32, 81 * 512 * 64, 49 * 576 * 64], 3136, 4),
        }[self.env]
        widths = [inputs, *self.hidden, actions * self.atoms]
        layers = convolutions + [widths[index] * widths[index + 1] for index in range(len(widths) - 1)]
        update = self.batch * (4 * sum(layers) - layers[0])  # the first layer's input needs no gradient
        return 2 * (update / self.train_every + sum(layers))


CARTPOLE = Work("cartpole", (128, 128), batch=64, train_every=1, steps=3000, support=(0, 100))
MINATAR = Work("minatar", (128,), batch=32, train_every=4, steps=6000, support=(0, 20), lr=2.5e-4)
BREAKOUT = Work("breakout", (512,), batch=32, train_every=4, steps=2400, support=(-10, 10), threads=2, lr=1e-4)
PENDULUM = Work("pendulum", (256, 256), 256, train_every=1, steps=800, support=(-1, 0), atoms=25, lr=3e-4, epsilon=0)


class Distq(Entrant):
    def __init__(
        self,
        work: Work,
        head: str,
        jobs: int = 1,
        extra: Sequence[str] = (),
        turn: float = 1,
        root: Path = ROOT,
        copies: int = 1,
    ) -> None:
        """`root` is the checkout to run. `copies` of the command run at once, each by itself."""
        sweep = ["-m", f"seed=range({jobs})"] if jobs > 1 else []
        train = ["env", f"PYTHONPATH={root / 'src'}:.", sys.executable, str(root / "train.py")]
        command = [*train, *sweep, *work.overrides(head), *extra]
        super().__init__(
            [[*command, f"name=copy{index}"] for index in range(copies)] if copies > 1 else [command], turn
        )
        self.work, self.jobs = work, jobs

    def rate(self) -> float:
        """Return the steps a second of all copies once they learn. A sweep's count from the command to the report."""
        results = {path.parent: json.loads(path.read_text()) for path in self.folder.rglob("result.json")}
        updates = [result["updates"] for result in results.values()]
        assert updates == [self.work.steps // self.work.train_every] * self.jobs * len(self.commands)
        if self.jobs > 1:
            return self.jobs * self.work.steps / self.seconds()
        return sum(steady_rate(self, folder, self.work.steps) for folder in results)


def steady_rate(entrant: Entrant, run: Path, steps: int) -> float:
    """Return a run's steps a second. Its own clock stops at its closing checkpoint, and knows nothing of turns."""
    own_rate = json.loads((run / "result.json").read_text())["steps_per_second"]
    end = next(run.rglob("last.pt")).stat().st_mtime
    return steps / entrant.seconds(end - steps / own_rate, end)


class Peer(Entrant):
    def __init__(self, work: Work, peer: str, python: Path, processes: int = 1, turn: float = 1) -> None:
        command = [str(python), str(ROOT / f"benchmarks/peers/run_{peer}.py"), json.dumps(asdict(work))]
        super().__init__([command] * processes, turn)
        self.work = work

    def rate(self) -> float:
        """Return the steady steps a second, summed over its processes."""
        return sum(self.work.steps / self.seconds(*map(float, log.read_text().split()[-2:])) for log in self.logs)


class Jax(Entrant):
    """A lone run has one core. A sweep has a process on each core, each of which trains its share of the seeds."""

    def __init__(self, work: Work, head: str, python: Path, jobs: int, processes: int, turn: float = 1) -> None:
        command = [str(python), str(ROOT / "benchmarks/peers/run_jax.py"), json.dumps(asdict(work)), head]
        super().__init__([[*command, str(jobs // processes), str(core)] for core in range(processes)], turn)
        self.work, self.jobs = work, jobs

    def rate(self) -> float:
        """Return one run's steady steps a second. A sweep's are over the whole command, with its compiling."""
        stamps = map(float, self.logs[0].read_text().split()[-2:])
        return self.jobs * self.work.steps / (self.seconds(*stamps) if self.jobs == 1 else self.seconds())
