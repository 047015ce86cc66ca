"""The speed of the default recipe: beside an earlier checkout, within one update, and through each interface."""

import json
import tempfile
import time
import timeit
from argparse import ArgumentParser, Namespace
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import gymnasium as gym
import numpy as np
import torch
from turns import compare_rates, take_turns
from work import ROOT, Distq, Work

import distq
from distq.analysis.evaluation.play import play
from distq.launch.config.compose import composing
from distq.launch.config.preflight import Preflight
from distq.replay.batch import Sample
from distq.training.accelerate.algorithms import CapturedAlgorithms

WATCHER = """
from pytorch_lightning import Callback

class Watcher(Callback):
    def on_train_batch_end(self, trainer, *args):
        self.updates = trainer.global_step
"""
LAYERS = ("convolution", "convolution_backward", "mm", "addmm", "native_layer_norm", "native_layer_norm_backward")
BRIEF = ["logger=none", "eval.every=0", "eval.episodes=1", "eval.max_steps=10", "hardware=cpu"]


@dataclass(frozen=True)
class DefaultWork(Work):
    def overrides(self, head: str) -> list[str]:
        """Return the default recipe, with 0.4.0's encoder and weight decay."""
        steps = [f"agent.learning_starts={self.learning_starts}", f"steps={self.learning_starts + self.steps}"]
        same = ["network.encoder=pooled", "agent.weight_decay=0", "agent.epsilon.steps=0"]
        return [f"env={self.env}", f"head={head}", *steps, *same, f"hardware.threads={self.threads}", *BRIEF]


def earlier(arguments: Namespace) -> None:
    """Race Breakout against the earlier checkout, with the same network and updates."""
    watched = ["+callbacks.watcher._target_=watcher.Watcher"]
    for name, threads, extra in [("2 cores", 2, []), ("1 core", 1, []), ("1 core and a callback", 1, watched)]:
        work = DefaultWork("breakout", (), 32, train_every=4, steps=2400, support=(0, 0), threads=threads)
        rates = []
        for _ in range(arguments.repeats):
            pair = [Distq(work, "qr", 1, extra + arguments.keys, root=root) for root in (ROOT, arguments.earlier)]
            for entrant in pair:
                (entrant.folder / "watcher.py").write_text(WATCHER)
                entrant.commands[0][:0] = ["taskset", "--cpu-list", f"0-{threads - 1}"]  # the emulators too
            take_turns(pair)
            rates.append([entrant.rate() for entrant in pair])
        print(f"{name}: {compare_rates(rates)}", flush=True)


def update(arguments: Namespace) -> None:
    """Time a captured update on Breakout, and the share of it that goes on the layers that learn."""
    torch.set_num_threads(1)
    with composing(None) as composer:
        checked = Preflight().check(composer.request(["env=breakout", "head=qr", *arguments.keys]).config)
    algorithm = checked.settings.build_algorithm(checked.spaces, None, torch.device("cpu"))
    captured = CapturedAlgorithms([algorithm], print)
    sample = Sample(torch.randint(256, (2, 32, 4, 84 * 84), dtype=torch.uint8), torch.rand(4, 32))
    seconds = median(timeit.repeat(lambda: captured.update([sample]), number=1, repeat=100))
    with torch.profiler.profile() as profile:
        profiled = timeit.timeit(lambda: captured.update([sample]), number=50)
    events = [event for event in profile.key_averages() if event.key.removeprefix("aten::") in LAYERS]
    share = sum(event.cpu_time_total for event in events) / 1e6 / profiled
    print(f"An update takes {1e3 * seconds:.1f} ms, of which the layers that learn take {share:.0%}")


def interfaces(arguments: Namespace) -> None:
    """Time training, evaluation and `agent.act` on one thread, for each head and for small and large inputs."""
    cases = [(f"env=lunarlander head={head}", 4000) for head in ("c51", "qr", "iqn", "fqf", "dqn")]
    cases += [("env=pendulum head=qr", 1500), ("env=gym env.id=Humanoid-v5 head=qr", 400)]
    cases += [("env=minatar env.game=seaquest head=qr", 6000)]
    cases += [(f"env=atari env.game=seaquest head={head}", 800) for head in ("c51", "qr", "iqn")]
    for keys, steps in cases:
        timed = [f"steps={200 + steps}", "agent.learning_starts=200", "agent.epsilon.steps=0", "hardware.threads=1"]
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            agent = distq.train(*keys.split(), *timed, *BRIEF, "eval.max_steps=100", "name=run", *arguments.keys)
            training = json.loads(Path("outputs/run/result.json").read_text())["steps_per_second"]
        torch.set_num_threads(1)
        start = time.perf_counter()
        evaluating = sum(len(episode.actions) for episode in play(agent, 10, seed=0)) / (time.perf_counter() - start)
        acting = median(timeit.repeat(acting_call(agent), number=1, repeat=100))
        print(
            f"{keys}: {training:,.0f} steps/s in training, {evaluating:,.0f} in evaluation, act {1e6 * acting:.0f} us"
        )


def acting_call(agent):
    env: gym.Env = agent.settings.env.make_wrapped()
    observation, stack = env.reset(seed=0)[0], agent.spaces.frame_stack
    observation = np.stack([observation] * stack) if stack > 1 else observation
    return lambda: agent.act(observation)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (earlier, update, interfaces)}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("keys", nargs="*", help="overrides, such as hardware.precision=float32")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--earlier", type=lambda path: Path(path).absolute(), help="a checkout of 0.4.0")
    arguments = parser.parse_args()
    if arguments.part == "earlier" and not arguments.earlier:
        parser.error("name the checkout to race with --earlier")
    parts[arguments.part](arguments)
