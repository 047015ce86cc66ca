"""Training compatible jobs together, from their folders to their results."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback
from threadpoolctl import threadpool_limits

from distq.envs.spaces import Spaces
from distq.errors import ConfigError, Interrupted
from distq.policies.base import FilePolicy, Policy
from distq.storage.folder import RunFolder, locked
from distq.storage.job import Job
from distq.training.evaluation import ExactAnswersCache
from distq.training.progress import Progress
from distq.training.record import FAILURES, RunRecord
from distq.training.recorder import Recorder
from distq.training.run import Run
from distq.training.trainer import build_callbacks, run_trainer
from distq.training.wandb_logger import make_logger
from distq.training.wandb_session import WandbSession

Results = dict[Path, dict[str, Any]]


def train(
    jobs: Sequence[Job],
    device: torch.device,
    threads: int,
    progress: Progress,
    wait: float = 0,
    callbacks: Sequence[Callback] = (),
) -> Results:
    """Start or continue each job. One that its folder refuses has the status `refused`, and is left as it is.

    `wait` is how long to wait for a folder that another process holds.
    """
    results: Results = {}
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
        stack.enter_context(threadpool_limits(1, "blas"))  # NumPy's matmuls are small, and jobs share the cores
        for logger in map(logging.getLogger, ("pytorch_lightning", "lightning_fabric")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric|gymnasium|pygame")
        if device.type == "cuda":
            stack.enter_context(_convolutions_in_float32())
        records = []
        for job in jobs:
            try:
                stack.enter_context(locked(job.path, wait))
                folder = RunFolder(job.path)
                folder.check_resumable(job.config)
                if folder.is_finished(job.config["steps"]):
                    results[job.path] = folder.last_finished() or {}
                else:
                    records.append(RunRecord(job))
            except ConfigError as error:
                results[job.path] = {"status": "refused", "error": str(error)}
        session = stack.enter_context(WandbSession(progress.info))
        for (step, *_), group in groupby(sorted(records, key=_position), _position):
            progress.advance(step)
            with suppress(Interrupted):
                _train_together(list(group), device, session, progress, callbacks)
    progress.errors += [record.error for record in records if record.error]
    return results | {record.job.path: record.result for record in records}


def _position(record: RunRecord) -> tuple[int, int, str]:
    """Return what the members of a pack must share: the step, the updates and the layout of frames."""
    return record.saved_step, record.result["updates"], repr(record.spaces and record.spaces.parts)


def _train_together(
    records: list[RunRecord], device: torch.device, session: WandbSession, progress: Progress, given: Sequence[Callback]
) -> None:
    try:
        with ExitStack() as stack:
            progress.heartbeat()
            runs = _start(records, device, progress, given, stack)
            for record in (run.record for run in runs):
                if record.saved_step < record.settings.steps:  # otherwise it is only scored again
                    record.note_launch(device, given)
                record.result["pack"] = len(runs)
                with record.guard(record.saved_step):
                    record.begin(make_logger(record.job, record.settings.logger, session))
            exact_answers: ExactAnswersCache = {}
            recorders = [Recorder(run, exact_answers) for run in runs if run.record.should_train]
            _drive(recorders)
            for recorder in (recorder for recorder in recorders if recorder.record.should_train):
                with recorder.record.guard(recorder.step):
                    recorder.finish()
    except FAILURES as error:
        for record in (record for record in records if record.should_train):
            record.fail(error, progress.step)
    finally:
        for record in records:
            record.end()


def _drive(recorders: list[Recorder]) -> None:
    if not recorders:
        return
    if _needs_trainer(recorders[0].run):
        for recorder in recorders:
            run_trainer(recorder)
    else:
        from distq.training.pack import PackTrainer

        PackTrainer(recorders).fit()


def _needs_trainer(run: Run) -> bool:
    """Return True unless nothing of the user's needs Lightning and its overhead would be over 5% of the time."""
    settings = run.settings
    if run.callbacks or settings.is_stepwise or settings.logger.target or settings.hardware.capture is False:
        return True
    return not run.algorithm.online.is_small and run.algorithm.parts.device.type == "cpu"


def _start(
    records: list[RunRecord], device: torch.device, progress: Progress, given: Sequence[Callback], stack: ExitStack
) -> list[Run]:
    """Start each run, or continue it. One that cannot start fails alone."""
    spaces = records[0].settings.env.spaces()
    policy_data = _read_policy(records[0].settings.policy, spaces)
    runs = []
    for record in records:
        with record.guard(record.saved_step):
            run = Run(record, spaces, policy_data, device, progress, build_callbacks(record.settings, given))
            stack.callback(run.data.collector.close)
            run.start()
            runs.append(run)
    return runs


def _read_policy(policy: Policy, spaces: Spaces) -> Any:
    data = policy.read(spaces)
    if isinstance(policy, FilePolicy) and policy.digest(data) != policy.sha256:
        raise ConfigError(f"{policy.path} has changed since the launch", "policy.path")
    return data


@contextmanager
def _convolutions_in_float32() -> Iterator[None]:
    """Keep cuDNN from rounding a float32 convolution's inputs to TF32, and let it benchmark its kernels."""
    with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False):
        yield
