"""Environments that stand in for what happens to a process, as `env=gym env.id=support.mishaps:Name-v0`."""

import os
import signal

import gymnasium as gym
import psutil

from support.toys import Counter


class Mishap(Counter):
    """Counts its steps over all episodes."""

    steps = 0

    def step(self, action):
        self.steps += 1
        self.happen()
        return super().step(action)


class LostOutput(Mishap):
    """Prints at each step. At step 150 its process's pipe breaks, or its terminal closes."""

    def __init__(self, output):
        super().__init__()
        self.output = output

    def happen(self):
        if self.steps == 150:
            reader, writer = os.pipe() if self.output == "pipe" else os.openpty()
            os.dup2(writer, 1)
            os.dup2(writer, 2)
            os.close(reader)
            if self.output == "terminal":
                os.kill(os.getpid(), signal.SIGHUP)
        print("step", self.steps, flush=True)


class SmallGpu(Mishap):
    """Runs out of memory if its pack has more than `room` copies, all of which one launcher has started."""

    def __init__(self, room):
        super().__init__()
        self.room = room

    def happen(self):
        if self.steps == 151 and len(psutil.Process(os.getppid()).children()) > self.room:
            raise RuntimeError("CUDA error: out of memory")


for kind in (LostOutput, SmallGpu):
    gym.register(f"{kind.__name__}-v0", kind)
