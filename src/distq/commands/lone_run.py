"""One run in this process, with its progress bar and its last lines."""

import signal
import sys
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from distq.config import composed, imports, machine
from distq.config.invocation import continuation, shown
from distq.config.preflight import Preflight
from distq.errors import BadInput
from distq.reports.progress import Bar, ignore_output_errors
from distq.reports.wandb_hints import sync_hints
from distq.storage.folder import Row, RunFolder
from distq.storage.job import Job
from distq.training.monitor import Monitor

SWEEP_KEYS = {"hardware.jobs", "hardware.pack", "hardware.retries", "hardware.stall_seconds"}


class Display(Monitor):
    def __init__(self, bar: Bar, steps: int) -> None:
        super().__init__()
        self.bar, self.steps, self.score = bar, steps, ""
        self.recent: deque[tuple[float, int]] = deque(maxlen=120)

    def advance(self, step: int) -> None:
        self.step, now = step, time.monotonic()
        if self.recent and now - self.recent[-1][0] < 0.25:
            return
        self.recent.append((now, step))
        then, earlier = self.recent[0]
        speed = (step - earlier) / (now - then) if now > then else 0
        text = f"{step:,}/{self.steps:,} steps{self.score} | {speed:,.0f} steps/s"
        self.bar.show(step / self.steps, text, max(0, self.steps - step) / speed if speed else None)

    def record(self, row: Row) -> None:
        if "train/return" in row:
            self.score = f" | return {row['train/return']:.4g}"

    def say(self, text: str) -> None:
        self.bar.say(text)


def train_alone(
    config: dict[str, Any], overrides: Sequence[str], path: Path, origin: dict[str, Any] | None = None
) -> float:
    """Returns the score. A run that fails or is interrupted exits with a non-zero code."""
    checked = Preflight().check(config)
    settings, folder = checked.settings, RunFolder(path)
    if settings.hardware.slurm is not None:
        raise BadInput("hardware=slurm sends sweeps to the cluster: add -m, also for a single job")
    job = Job(settings.dump(), path, origin=origin)
    folder.admit(job.config)
    device, threads = machine.devices(settings.hardware)[0], checked.threads()

    ignore_output_errors()
    bar = Bar()
    for key in composed.ignored(overrides, job.config):
        bar.say(f"Note: {key} has no effect with head={settings.head.name}.")
    for key in sorted(SWEEP_KEYS & composed.typed(overrides).keys()):
        bar.say(f"Note: {key} has no effect without -m.")
    if caveat := settings.caveat():
        bar.say(caveat)
    if other := folder.other_user_code(job.config):
        bar.say(f"Note: this run was trained under {other}, and reports set it apart.")
    command = continuation(path, settings.name, "outputs", "hydra.run.dir")
    start = f"from step {done:,} " if (done := folder.steps_done()) else ""
    where = f"on {device} with {threads} thread(s)"
    bar.say(f"{settings.head.name} on {settings.env.name}, {start}to {settings.steps:,} steps, {where}")
    bar.say(f"To continue this run: {command}")

    with imports.lasting():
        from distq.training.pack import train  # Lightning is slow to import, and refusals should be quick

    display = Display(bar, settings.steps)
    with bar, display.listening():
        result = train([job], device, threads, display)[path]

    if result["status"] == "refused":
        raise BadInput(result["error"])
    for hint in sync_hints(path):
        bar.say(hint)
    if result["status"] == "failed":
        sys.exit(f"error: {result['error']}\nThe last checkpoint is untouched. Details: {shown(folder.log)}")
    if result["status"] == "interrupted":
        cause = "Stopped from wandb" if result["error"] else "Interrupted"
        bar.say(f"{cause}, and saved at step {result['steps']:,}. To continue: {command}")
        sys.exit(128 + (display.stopping or signal.SIGINT))
    if advice := result["support_advice"]:
        bar.say(f"{advice['message']} Try: {advice['overrides']}")
    cut = f", {share:.0%} of them cut at eval.max_steps" if (share := result["evaluation"]["eval/cut"]) else ""
    bar.say(f"Score: {result['eval_return_mean']:.4g}, the mean of {settings.eval.episodes} episode(s){cut}")
    if done > result["steps"]:
        bar.say(f"That was at step {result['steps']:,}. Its weights have since trained on to {done:,}.")
    bar.say(f"Folder: {shown(path)}")
    return result["eval_return_mean"]
