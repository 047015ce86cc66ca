"""What Breakout costs beside its updates: a shared machine, a stuck game, and the replay."""

import resource
import sys
import tempfile
import time
from contextlib import chdir
from dataclasses import replace

import torch
from turns import take_turns
from work import BREAKOUT, Distq

import distq
from distq.analysis.evaluation.play import play
from distq.envs.atari import Atari

UNCOMPRESSED = """
from distq.envs.atari import Atari

class Uncompressed(Atari):
    compress_frames = False
"""


def shared() -> None:
    """Time two separate commands at once, each of which takes every core."""
    work = replace(BREAKOUT, atoms=200, threads=None)
    alone, pair = Distq(work, "qr"), Distq(work, "qr", copies=2)
    take_turns([alone, pair])
    print(f"one run: {alone.rate():.0f} steps/s. Two, together: {pair.rate():.0f}, or {pair.rate() / alone.rate():.0%}")


def stuck() -> None:
    """Time an agent that never fires, beside as many steps of the bare emulators."""
    games, steps = 20, 3000
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        brief = ["steps=10", "eval.episodes=1", f"eval.max_steps={steps}", "eval.epsilon=0", "logger=none"]
        agent = distq.train("recipe=paper", "env=breakout", "head=qr", "agent.learning_starts=4", *brief)
    with torch.no_grad():
        for weights in agent.network.parameters():
            weights.zero_()  # every action ties, so it takes the first, which does nothing
    began = time.perf_counter()
    assert [len(episode.actions) for episode in play(agent, games, seed=0)] == [steps] * games
    evaluation, began = time.perf_counter() - began, time.perf_counter()
    consoles = [Atari(name="breakout", game="breakout").make() for _ in range(games)]
    for seed, console in enumerate(consoles):
        console.reset(seed=seed)
    for _ in range(steps):
        for console in consoles:
            console.start_step(0)
        for console in consoles:
            console.step(0)
    for console in consoles:
        console.close()
    emulators = time.perf_counter() - began
    print(f"{games} stuck games of {steps} steps: {evaluation:.1f} s. Their emulators alone: {emulators:.1f} s")


def codec() -> None:
    work = replace(BREAKOUT, atoms=200)
    compressed, plain = Distq(work, "qr"), Distq(work, "qr", extra=["env._target_=plain.Uncompressed"])
    (plain.folder / "plain.py").write_text(UNCOMPRESSED)
    take_turns([compressed, plain])
    print(f"compressed: {compressed.rate():.0f} steps/s, or {compressed.rate() / plain.rate():.1%} of uncompressed")


def full() -> None:
    """Measure the memory of a million steps of random play, then some learning and a checkpoint."""
    work = replace(BREAKOUT, atoms=200, capacity=1_000_000, learning_starts=1_000_000, epsilon=1, steps=400, threads=1)
    take_turns([run := Distq(work, "qr", extra=["checkpoint.every=250_000"])])
    size = sum(path.stat().st_size for path in run.folder.glob("outputs/*/checkpoints/**/*.*"))
    peak = 1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss  # misses no moment, as sampling could
    print(f"a full replay: {peak / 1e9:.2f} GB at the peak, and a checkpoint of {size / 1e9:.2f} GB")


if __name__ == "__main__":
    for part in (shared, stuck, codec, full):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
