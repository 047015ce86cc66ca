"""Training compatible jobs together, from their folders to their results."""

import logging
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback
from threadpoolctl import threadpool_limits

from distq.envs.spaces import Spaces
from distq.errors import BadInput, Interrupted
from distq.policies.base import FilePolicy
from distq.replay.frames import CompressedFrames, DeviceFrames, Frames, HostFrames
from distq.storage.folder import RunFolder, locked
from distq.storage.identity import versions, with_launch
from distq.storage.job import Job
from distq.training.member import Member
from distq.training.monitor import Monitor
from distq.training.run import FAILURES, Run
from distq.training.trainer import build_callbacks, build_logger, run_trainer
from distq.training.wandb_logger import make_logger
from distq.training.wandb_session import WandbSession

Results = dict[Path, dict[str, Any]]


def train(
    jobs: Sequence[Job],
    device: torch.device,
    threads: int,
    monitor: Monitor,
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
        stack.enter_context(threadpool_limits(1, "blas"))  # NumPy's products are small, and jobs share the cores
        for logger in map(logging.getLogger, ("pytorch_lightning", "lightning_fabric")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric|gymnasium|pygame")
        runs = []
        for job in jobs:
            try:
                stack.enter_context(locked(job.path, wait))
                folder = RunFolder(job.path)
                folder.admit(job.config)
                if folder.is_finished(job.config["steps"]):
                    results[job.path] = folder.last_finished() or {}
                else:
                    runs.append(Run(job))
            except BadInput as error:
                results[job.path] = {"status": "refused", "error": str(error)}
        session = stack.enter_context(WandbSession(monitor.say))
        # Members keep one clock, so runs that were saved at different steps go one group after another.
        for step, group in groupby(sorted(runs, key=lambda run: run.saved_step), lambda run: run.saved_step):
            monitor.advance(step)
            with suppress(Interrupted):
                _train_together(list(group), device, session, monitor, callbacks)
    monitor.errors += [run.error for run in runs if run.error]
    return results | {run.job.path: run.result for run in runs}


def _train_together(
    runs: list[Run], device: torch.device, session: WandbSession, monitor: Monitor, given: Sequence[Callback]
) -> None:
    try:
        with ExitStack() as stack:
            monitor.heartbeat()
            members = _start(runs, device, monitor, given, stack)
            for run in (member.run for member in members):
                if run.saved_step < run.settings.steps:  # otherwise it is only scored again
                    run.history.arithmetic = list(dict.fromkeys([*run.history.arithmetic, _arithmetic(device, run)]))
                    bf16 = run.settings.hardware.uses_bf16(device)
                    run.history.conditions = with_launch(run.history.conditions, bf16, given)
                run.result["pack"] = len(members)
                with run.guard(run.saved_step):
                    run.begin(make_logger(run.job, run.settings.logger, session))
            if members := [member for member in members if member.run.should_train]:
                run_trainer(members, device, build_logger(members[0].run), monitor)
    except FAILURES as error:
        if not (unfinished := [run for run in runs if run.should_train]):
            monitor.say(f"After training had ended: {type(error).__name__}: {error}")
            monitor.errors.append(error)
        for run in unfinished:
            run.fail(error, monitor.step)
    finally:
        for run in runs:
            run.end()


def _start(
    runs: list[Run], device: torch.device, monitor: Monitor, given: Sequence[Callback], stack: ExitStack
) -> list[Member]:
    """A run that cannot start fails alone."""
    shared = runs[0].settings
    spaces = shared.env.spaces()
    policy_data = _read_policy(runs[0], spaces)
    frames = _place_for_frames(runs[0])
    members = []
    for run in runs:
        with run.guard(run.saved_step):
            member = Member(run, spaces, policy_data, device, frames, build_callbacks(run.settings, given))
            stack.callback(member.collector.close)
            member.start(monitor)
            members.append(member)
    return members


def _place_for_frames(run: Run) -> Callable[..., Frames]:
    settings = run.settings
    if run.job.replay_on_gpu:
        return partial(DeviceFrames, planned=settings.steps)
    return CompressedFrames if settings.env.compress_frames else HostFrames


def _read_policy(run: Run, spaces: Spaces) -> Any:
    policy = run.settings.policy
    data = policy.read(spaces)
    if isinstance(policy, FilePolicy) and policy.digest(data) != policy.sha256:
        raise BadInput(f"policy.path: {policy.path} has changed since the launch")
    return data


def _arithmetic(device: torch.device, run: Run) -> str:
    """What decides how this launch rounds."""
    if device.type == "cuda":  # a GPU adds in no fixed order, so each launch on one counts as different
        return f"cuda from {run.saved_step}"
    processor, release = torch.cpu.get_capabilities().get("cpu_name"), versions()
    kernels = ", plain kernels" if run.settings.hardware.capture is False else ""
    return f"{processor} × {torch.get_num_threads()}, distq {release['distq']}, torch {release['torch']}{kernels}"
