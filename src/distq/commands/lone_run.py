"""One run in this process, with its progress bar and its last lines."""

import signal
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from distq.analysis.bars import Bar, EvaluationProgress
from distq.analysis.evaluation.closing_lines import BIASED_Z, closing_lines
from distq.errors import ConfigError, Interrupted, ignore_output_errors
from distq.launch.config import continuing, machine, options
from distq.launch.config.compose import Request
from distq.launch.config.invocation import continuation, shown, sync_hints
from distq.launch.config.preflight import Preflight, idle_keys
from distq.launch.config.process import lasting_imports
from distq.storage.folder import Row, RunFolder, locked
from distq.storage.job import Job
from distq.training.progress import Progress

SWEEP_KEYS = {"hardware.jobs", "hardware.pack", "hardware.retries", "hardware.stall_seconds"}


class Display(Progress):
    """Shows a run's steps, latest return and speed on a bar."""

    def __init__(self, bar: Bar, steps: int, episodes: int | str) -> None:
        super().__init__()
        self.bar, self.steps, self.score = bar, steps, ""
        self.show_evaluation = EvaluationProgress(bar, episodes)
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

    def evaluating(self, finished: int, steps: int) -> None:
        if self.stopping:
            raise Interrupted
        self.show_evaluation(finished, steps)

    def on_row(self, row: Row) -> None:
        if "train/return" in row:
            self.score = f" | return {row['train/return']:.4g}"

    def info(self, text: str) -> None:
        self.bar.info(text)


class LoneRun:
    def __init__(self, request: Request, path: Path) -> None:
        """Check the config against the machine and the folder."""
        self.request, self.folder = request, RunFolder(path)
        stored = continuing.stored_jobs([path] if self.folder.has_training() else [])
        self.continued = continuing.continue_from(request, stored)
        checked = Preflight().check(self.continued.config)
        self.settings = settings = checked.settings
        self.spaces = checked.spaces
        if settings.hardware.slurm is not None:
            raise ConfigError("hardware=slurm sends sweeps to the cluster: add -m, also for a single job")
        self.device, self.threads = machine.devices(settings.hardware, checked.small)[0], checked.threads()
        on_gpu = checked.gpu_replay_bytes < machine.gpu_replay_room([self.device])
        self.job = Job(settings.dump(), path, replay_on_gpu=on_gpu, settings=settings)
        self.folder.check_resumable(self.job.config)
        self.bar, self.steps_before = Bar(), self.folder.steps_done()
        self.display = Display(self.bar, settings.steps, settings.eval.episodes)

    def train(self, callbacks: Sequence[Any] = (), command: str | None = None) -> dict[str, Any]:
        """Train, and return the result. `command` is the one that would continue the run."""
        for note in self._notes():
            self.bar.info(note)
        settings, start = self.settings, f"from step {self.steps_before:,} " if self.steps_before else ""
        where = f"on {self.device} with {self.threads} thread(s)"
        self.bar.info(f"{settings.head.name} on {settings.env.name}, {start}to {settings.steps:,} steps, {where}")
        if command:
            self.bar.info(f"To continue this run: {command}")
        from distq.training.fit import train  # Lightning is slow to import, and config errors should be quick

        with locked(self.job.path):
            continuing.remember(self.job.path, [self.request], self.job.config)
        with self.bar, self.display.listening():
            result = train([self.job], self.device, self.threads, self.display, callbacks=callbacks)[self.job.path]
        if result["status"] == "refused":
            raise self.display.errors[0] if self.display.errors else ConfigError(result["error"])
        for hint in sync_hints(self.job.path):
            self.bar.info(hint)
        return result

    def print_summary(self, result: dict[str, Any]) -> None:
        info = self.bar.info
        if result.get("out_of_time"):
            info(f"The time ran out at step {result['steps']:,}. The same command goes on from there.")
        elif result.get("stopped_early"):
            info(f"A callback stopped the training at step {result['steps']:,}.")
        if advice := result["support_advice"]:
            info(f"{advice['message']} Try: {advice['overrides']}")
        info("\n".join(closing_lines(result)))
        if self.steps_before > result["steps"]:
            info(f"That was at step {result['steps']:,}. Its weights have since trained on to {self.steps_before:,}.")
        info(f"Folder: {shown(self.job.path)}")

    def _notes(self) -> Iterator[str]:
        typed, settings = self.request.typed, self.settings
        if note := continuing.kept_note([self.continued]):
            yield note
        yield from self.request.notes
        for key in typed:
            if options.is_within(key, self.request.ignored):
                yield f"Note: {key} has no effect with head={settings.head.name}."
        for key in sorted(SWEEP_KEYS & typed.keys()):
            yield f"Note: {key} has no effect without -m."
        for key, cause in idle_keys(settings, self.spaces).items():
            if key in typed:
                yield f"Note: {key} has no effect, since {cause}."
        if settings.biases_z:
            yield f"Note: {BIASED_Z}."
        if caveat := settings.caveat():
            yield caveat
        if changes := self.folder.describe_code_changes(self.job.config):
            yield f"Note: this run was trained under {changes}, and reports set it apart."


def train_alone(request: Request, path: Path) -> float:
    """Train one run, and return its score. Exit with a non-zero code if it fails or is interrupted."""
    ignore_output_errors()
    with lasting_imports():
        run = LoneRun(request, path)
        import_module("distq.training.fit")
    command = continuation(path, run.settings.name, "outputs", "hydra.run.dir")
    result = run.train(command=command)
    if result["status"] == "failed":
        saved = f"It is saved at step {result['steps']:,}" if result["steps"] else "Nothing was saved"
        sys.exit(f"error: {result['error']}\n{saved}. Details: {shown(run.folder.log)}")
    if result["status"] == "interrupted":
        cause = "Stopped from wandb" if result["error"] else "Interrupted"
        run.bar.info(f"{cause}, and saved at step {result['steps']:,}. To continue: {command}")
        sys.exit(128 + (run.display.stopping or signal.SIGINT))
    run.print_summary(result)
    return result["eval_return_mean"]
