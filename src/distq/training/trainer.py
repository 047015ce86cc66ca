"""Lightning's Trainer, set up to leave the clock, the signals and the checkpoints to distq."""

import signal
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import LambdaCallback, ModelCheckpoint, ProgressBar
from pytorch_lightning.loggers import Logger, TensorBoardLogger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.profilers import AdvancedProfiler, PyTorchProfiler, SimpleProfiler
from pytorch_lightning.utilities.exceptions import SIGTERMException

from distq.component import find_class
from distq.errors import BadInput
from distq.maths.randomness import restoring_globals, seed_globals
from distq.redaction import redact
from distq.settings import Settings
from distq.training.datamodule import ReplayDataModule
from distq.training.member import Member
from distq.training.module import AgentModule
from distq.training.monitor import Monitor
from distq.training.run import Run

PROFILERS: dict[str, Any] = {"simple": SimpleProfiler, "advanced": AdvancedProfiler, "pytorch": PyTorchProfiler}


def build_callbacks(settings: Settings, given: Sequence[Callback] = ()) -> list[Callback]:
    """The config's callbacks, then those `given` from Python."""
    for callback in given:
        if not isinstance(callback, Callback):
            raise BadInput(f"callbacks: {callback!r} is not an instance of pytorch_lightning.Callback")
    if given and settings.hardware.capture is True:
        raise BadInput("hardware.capture=true would replay updates without a callback's hooks")
    return [*(each.build(Callback, f"callbacks.{name}") for name, each in settings.callbacks.items()), *given]


def check_plugins(settings: Settings) -> None:
    """A logger is only looked for, since making one may start a run on its server."""
    build_callbacks(settings)
    if settings.logger.target is not None:
        try:
            kind = find_class(settings.logger.target, Logger)  # type: ignore[type-abstract]
        except BadInput as error:
            raise BadInput(f"logger: {error}") from error
        if issubclass(kind, TensorBoardLogger) and not any(map(find_spec, ("tensorboard", "tensorboardX"))):
            raise BadInput("logger: TensorBoard is an optional extra: run `pip install tensorboard`")


def build_logger(run: Run) -> Logger | None:
    if (config := run.settings.logger).target is None:
        return None
    given = config.model_dump(include={"name", "project", "entity"})
    logger = config.build(Logger, "logger", save_dir=str(run.folder.path), version="", **given)
    logger.log_hyperparams(redact(run.job.config))
    return logger


def run_trainer(members: list[Member], device: torch.device, logger: Logger | None, monitor: Monitor) -> None:
    run, callbacks = members[0].run, list(members[0].callbacks)
    keys = run.settings.trainer
    data = ReplayDataModule([member.sampler for member in members], run.settings, members[0].algorithm.updates)
    module = AgentModule(members, data, monitor, stepwise=bool(callbacks) or run.settings.is_stepwise)
    if threading.current_thread() is threading.main_thread():
        # Lightning answers SIGTERM by leaving with code 0 and no checkpoint, so the signal is taken back.
        ours = signal.getsignal(signal.SIGTERM)
        callbacks.append(LambdaCallback(on_train_start=lambda *_: signal.signal(signal.SIGTERM, ours)))
    trainer = Trainer(
        accelerator=device.type,
        devices=[device.index or 0] if device.type == "cuda" else 1,
        callbacks=callbacks,
        plugins=[LightningEnvironment()],  # one process, also inside a Slurm allocation
        max_epochs=-1,
        benchmark=device.type == "cuda",
        logger=logger or module.exchange,
        default_root_dir=run.folder.path,
        enable_checkpointing=any(isinstance(callback, ModelCheckpoint) for callback in callbacks),
        enable_progress_bar=any(isinstance(callback, ProgressBar) for callback in callbacks),
        enable_model_summary=False,
        profiler=keys.profiler and PROFILERS[keys.profiler](run.folder.path, "profile"),
        detect_anomaly=keys.detect_anomaly,
        log_every_n_steps=keys.log_every_n_steps,
    )
    with suppress(SIGTERMException), restoring_globals(device):
        seed_globals(module.callback_seed, device)
        trainer.fit(module, datamodule=data)
    if keys.profiler:
        monitor.say((run.folder.path / "fit-profile.txt").read_text())
