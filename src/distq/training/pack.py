"""Training compatible jobs together, from their folders to their results."""

import logging
import signal
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import LambdaCallback
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import SIGTERMException

from distq.envs.spaces import Spaces
from distq.errors import BadInput, Interrupted
from distq.policies.base import FilePolicy
from distq.storage import checkpoint
from distq.storage.folder import RunFolder, locked
from distq.storage.identity import versions
from distq.storage.job import Job
from distq.training.callbacks import Checkpointer, DivergenceCheck, Finisher, Recorder, Stopwatch
from distq.training.examiner import Examiner
from distq.training.experience import Experience
from distq.training.learner import Learner
from distq.training.monitor import Monitor
from distq.training.run import FAILURES, Run
from distq.training.wandb_logger import make_logger
from distq.training.wandb_session import WandbSession

Results = dict[Path, dict[str, Any]]


def train(jobs: Sequence[Job], device: torch.device, threads: int, monitor: Monitor, wait: float = 0) -> Results:
    """Start or continue each job. One that its folder refuses has the status `refused`, and is left as it is.

    `wait` is how long to wait for a folder that another process holds.
    """
    torch.set_num_threads(threads)
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    logging.getLogger("lightning_fabric").setLevel(logging.ERROR)
    results: Results = {}
    with ExitStack() as stack:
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
                _train_together(list(group), device, session, monitor)
    return results | {run.job.path: run.result for run in runs}


def _train_together(runs: list[Run], device: torch.device, session: WandbSession, monitor: Monitor) -> None:
    try:
        # A member that cannot start, or that is stopped from wandb, would leave a hole in the pack.
        # So the rest are assembled again, from their checkpoints.
        while live := [run for run in runs if run.should_train]:
            monitor.pulse()
            with ExitStack() as stack:
                examiner = _assemble(live, device, monitor, stack)
                if len(examiner.data.live()) == len(live):
                    for run in live:
                        with run.guard(run.saved_step):
                            run.begin(make_logger(run.job, run.settings.logger, session))
                    _fit(examiner, device)
                    if not (stopped := [run for run in live if run.logger.stop_requested]):
                        return
                    for run in stopped:
                        run.end()
    except FAILURES as error:
        for run in runs:
            if run.should_train:
                run.fail(error, monitor.step)
    finally:
        for run in runs:
            run.end()


def _assemble(runs: list[Run], device: torch.device, monitor: Monitor, stack: ExitStack) -> Examiner:
    for run in runs:
        if run.begun:
            run.read_checkpoint()
    spaces = runs[0].settings.env.spaces()
    policy_data = _read_policy(runs[0], spaces)
    learner = Learner([run.settings for run in runs], spaces, policy_data, device)
    data = Experience(runs, spaces, learner, monitor)
    stack.callback(data.close)
    for member, run in enumerate(runs):
        with run.guard(run.saved_step):
            _restore(member, run, data)
    return Examiner(data, policy_data)


def _read_policy(run: Run, spaces: Spaces) -> Any:
    policy = run.settings.policy
    data = policy.read(spaces)
    if isinstance(policy, FilePolicy) and policy.digest(data) != policy.sha256:
        raise BadInput(f"policy.path: {policy.path} has changed since the launch")
    return data


def _restore(member: int, run: Run, data: Experience) -> None:
    saved, history = run.saved, run.history
    history.restarts = saved["history"]["restarts"] if saved else 0
    if saved is not None:
        data.learner.load_member_state(member, saved["learner"])
        data.memory.load_state_dict(member, saved["data"]["memory"])
        checkpoint.load_rings(run.folder, data.memory.rings(member), history.restarts)
    checkpoint.prune(run.folder, data.memory.rings(member), history.restarts)
    if not data.join(member, saved["data"] if saved else None):
        history.restarts += 1
        data.monitor.say("The environment did not repeat itself, so a new episode starts: this resume is not exact.")
    history.arithmetic = list(dict.fromkeys([*history.arithmetic, _arithmetic(data.learner.grid.device, run)]))
    run.result["pack"] = len(data.runs)


def _arithmetic(device: torch.device, run: Run) -> str:
    """What decides how this launch rounds."""
    if device.type == "cuda":  # a GPU adds in no fixed order, so each launch on one counts as different
        return f"cuda from {run.saved_step}"
    processor, release = torch.cpu.get_capabilities().get("cpu_name"), versions()
    return f"{processor} × {torch.get_num_threads()}, distq {release['distq']}, torch {release['torch']}"


def _fit(examiner: Examiner, device: torch.device) -> None:
    data = examiner.data
    # Lightning answers SIGTERM by leaving with code 0 and no checkpoint, so the signal is taken back.
    ours = signal.getsignal(signal.SIGTERM)
    callbacks: list[Callback] = [
        LambdaCallback(on_train_start=lambda *_: signal.signal(signal.SIGTERM, ours)),
        Stopwatch(data),
        DivergenceCheck(data),
        Recorder(examiner),
        Checkpointer(examiner),
        Finisher(examiner),
    ]
    trainer = Trainer(
        accelerator=device.type,
        devices=[device.index or 0] if device.type == "cuda" else 1,
        callbacks=callbacks,
        plugins=[LightningEnvironment()],  # one process, also inside a Slurm allocation
        max_epochs=1,
        benchmark=device.type == "cuda",
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    with suppress(SIGTERMException):
        trainer.fit(data.learner, datamodule=data)
