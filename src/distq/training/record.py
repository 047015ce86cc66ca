"""A run's record: its folder, its history and its result."""

import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import torch

from distq.envs.spaces import Spaces
from distq.errors import ConfigError, NotFinite, WorkerDied
from distq.settings import Settings
from distq.storage import checkpoint, provenance
from distq.storage.folder import MetricsCsv, Row, RunFolder, already_taken
from distq.storage.identity import versions
from distq.storage.job import Job
from distq.training.wandb_logger import RunLogger

FAILURES = (Exception, SystemExit)  # an environment may call sys.exit()


@dataclass
class History:
    """What a checkpoint remembers of the run beyond the algorithm and its data."""

    rows: list[Row] = field(default_factory=list)
    best: dict[str, Any] | None = None  # the saved agent with the best periodic evaluation
    seconds: float = 0.0
    learning_seconds: float = 0.0
    learning_steps: int = 0
    arithmetic: list[str] = field(default_factory=list)  # each processor, thread count and release that trained it
    user_code: list[provenance.Provenance] = field(default_factory=list)  # each version of it that trained the run
    conditions: provenance.Conditions = field(default_factory=dict)  # they are part of the run's setting
    is_altered: bool = False  # whether a resume began new episodes, or had other callbacks
    init: dict[str, Any] | None = None  # what it took from the run that `init` names
    callback_metrics: Row = field(default_factory=dict)  # the latest value of all that callbacks have logged

    @property
    def is_exact(self) -> bool:
        return not (self.is_altered or len(self.arithmetic) > 1 or len(self.user_code) > 1)


class RunRecord:
    def __init__(self, job: Job) -> None:
        """Open the job's folder, which is already locked and checked, and read its checkpoint if it has one."""
        self.job, self.folder = job, RunFolder(job.path)
        self.settings: Settings = job.settings or Settings.parse(job.config)
        self.saved = checkpoint.load(self.folder.checkpoint) if self.folder.checkpoint.exists() else None
        self.history = History(**self.saved["history"]) if self.saved else History()
        earlier = provenance.stored_versions(self.saved["history"]) if self.saved else []
        self.saved_step = self.saved["data"]["buffer"]["steps"] if self.saved else 0
        self.spaces = self._stored_spaces()
        self.history.user_code = provenance.with_current_version(earlier, self.job.config)
        if self.saved_step >= self.settings.steps + self.settings.env.num_envs:  # a kill can leave result.json behind
            raise already_taken(self.settings.steps, job.path, self.saved_step)
        self.result: dict[str, Any] = {
            "status": "interrupted",  # until something else is written, which a kill would prevent
            "error": None,
            "steps": self.saved_step,
            "updates": self.saved["data"]["samples_drawn"] if self.saved else 0,
            **dict.fromkeys(["seconds", "steps_per_second", "eval_return_mean", "weights_sha256"]),
        }
        self.error: BaseException | None = None
        self.logger = RunLogger()
        self.has_begun = False  # until then, a folder that has a checkpoint is only read
        self.has_ended = False

    @property
    def should_train(self) -> bool:
        return self.error is None and self.result["status"] != "finished" and not self.has_ended

    def note_launch(self, device: torch.device, callbacks: Sequence[object]) -> None:
        """Record this launch's conditions, and all that affects its rounding. `callbacks` are those from Python."""
        hardware, history, libraries = self.settings.hardware, self.history, versions()
        if device.type == "cuda":  # a GPU adds in no fixed order, so each launch on one counts as different
            arithmetic = f"cuda from {self.saved_step}"
        else:
            processor = f"{torch.cpu.get_capabilities().get('cpu_name')} × {torch.get_num_threads()}"
            kernels = ", plain kernels" if hardware.capture is False else ""
            arithmetic = f"{processor}, distq {libraries['distq']}, torch {libraries['torch']}{kernels}"
        history.arithmetic = list(dict.fromkeys([*history.arithmetic, arithmetic]))
        history.conditions = provenance.with_launch(history.conditions, hardware.uses_bf16(device), callbacks)

    def begin(self, logger: RunLogger) -> None:
        """Reset the folder's files to the restored checkpoint, from which training continues."""
        self.clock = time.perf_counter()
        self.has_begun = True
        self.write_result()  # first, while config.yaml has the steps that an earlier score belongs to
        self.folder.write_config(self.job.config)
        self.metrics_csv = MetricsCsv(self.folder, self.history.rows)
        self.logger = logger
        logger.open(self.history.rows)

    def end(self) -> None:
        if self.has_ended:
            return
        self.has_ended = True
        if self.logger.stop_requested and self.result["status"] == "interrupted":
            with suppress(OSError):
                self.write_result(error="stopped from wandb")
        self.logger.close(self.result)

    def has_row(self, step: int) -> bool:
        return bool(self.history.rows) and self.history.rows[-1]["step"] == step

    def add_row(self, row: Row) -> None:
        self.metrics_csv.append(row)
        self.logger.log(row)

    def update_history(self) -> None:
        """Bring the history's seconds and its record of the user's code up to now."""
        self.clock, before = time.perf_counter(), self.clock
        self.history.seconds += self.clock - before
        self.history.user_code = provenance.with_current_version(
            self.history.user_code, self.job.config, same_launch=True
        )

    def count_checkpoint_time(self) -> None:
        """Count the time since `update_history` as learning. A pack's members wait for each other's checkpoints."""
        if self.history.learning_steps:
            self.history.learning_seconds += (time.perf_counter() - self.clock) * self.result["pack"]

    def write_result(self, **changes: Any) -> None:
        """Update the result with `changes` and the history, and write `result.json`."""
        history = self.history
        speed = history.learning_steps / history.learning_seconds if history.learning_steps else None
        self.result |= {
            **changes,
            "seconds": history.seconds,
            "steps_per_second": speed,
            "exact_resume": history.is_exact,
            "biased_z": self.settings.biases_z,
            "swept": list(self.job.swept),
            "versions": versions(),
            "user_code": history.user_code,
            "init": history.init,
            "conditions": history.conditions,
        }
        self.folder.write_result(self.result)

    def fail(self, error: BaseException, step: int) -> None:
        """Mark this run as failed, and no other run of its pack. Its last checkpoint stays as it is."""
        explained = isinstance(error, NotFinite | ConfigError | WorkerDied)
        cause = str(error) if explained else f"{type(error).__name__}: {error}"
        self.error, text = error, f"{cause} (at step {step})"
        untouched = self.saved is not None and not self.has_begun
        if isinstance(error, WorkerDied) or isinstance(error.__cause__, WorkerDied):
            self.result["worker_died"] = True  # a sweep then tries again
        if not self.has_begun and isinstance(error, ConfigError):
            self.result |= {"status": "refused", "error": str(error)}
            return
        self.result |= {"status": "failed", "error": text, "out_of_memory": is_out_of_memory(error)}
        with suppress(OSError):  # the failure may be a full disk
            if not untouched:
                self.write_result()
                self.folder.write_config(self.job.config)
            self.folder.note("".join(traceback.format_exception(error)))

    @contextmanager
    def guard(self, step: int) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            self.fail(error, step)

    def _stored_spaces(self) -> Spaces | None:
        """Return the checkpoint's spaces. In formats 1 and 2, only the weights beside it have them."""
        if self.saved is None:
            return None
        last = self.folder.weights("last")
        stored = self.saved["spaces"] or (checkpoint.load(last)["spaces"] if last.exists() else None)
        return stored and Spaces.model_validate(stored)


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether the GPU ran out of memory, as PyTorch's allocator, CUDA or cuBLAS reports it."""
    texts = ("CUDA error: out of memory", "CUBLAS_STATUS_ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(text in str(error) for text in texts)
