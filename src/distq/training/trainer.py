"""Lightning's Trainer, set up to leave the clock, the signals and the checkpoints to distq."""

import signal
import threading
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger, TensorBoardLogger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.profilers import AdvancedProfiler, PyTorchProfiler, SimpleProfiler
from pytorch_lightning.utilities.exceptions import SIGTERMException

from distq.component import find_class
from distq.errors import ConfigError
from distq.maths.randomness import restoring_globals, seed_globals
from distq.redaction import redact
from distq.settings import Settings
from distq.training.module import AgentModule
from distq.training.record import RunRecord
from distq.training.recorder import Recorder

PROFILERS: dict[str, Any] = {"simple": SimpleProfiler, "advanced": AdvancedProfiler, "pytorch": PyTorchProfiler}


def build_callbacks(settings: Settings, given: Sequence[Callback] = ()) -> list[Callback]:
    """Return the config's callbacks, then those `given` from Python."""
    for callback in given:
        if not isinstance(callback, Callback):
            raise ConfigError(f"callbacks: {callback!r} is not an instance of pytorch_lightning.Callback")
    if given and settings.hardware.capture is True:
        raise ConfigError("hardware.capture=true would replay updates without a callback's hooks")
    return [*(spec.build(Callback, f"callbacks.{name}") for name, spec in settings.callbacks.items()), *given]


def check_plugins(settings: Settings) -> None:
    """Build the callbacks and find the logger's class. Making a logger might start a run on its server."""
    build_callbacks(settings)
    if settings.logger.target is not None:
        try:
            kind = find_class(settings.logger.target, Logger)  # type: ignore[type-abstract]
        except ConfigError as error:
            raise ConfigError(str(error), "logger") from error
        if issubclass(kind, TensorBoardLogger) and not any(map(find_spec, ("tensorboard", "tensorboardX"))):
            raise ConfigError("logger: TensorBoard is an optional extra: run `pip install tensorboard`")


def run_trainer(recorder: Recorder) -> None:
    run, keys, folder = recorder.run, recorder.settings.trainer, recorder.record.folder.path
    module, device = AgentModule(recorder), run.algorithm.parts.device
    trainer = Trainer(
        accelerator=device.type,
        devices=[device.index or 0] if device.type == "cuda" else 1,
        callbacks=[KeepSigterm()] if threading.current_thread() is threading.main_thread() else [],
        plugins=[LightningEnvironment()],  # one process, also inside a Slurm allocation
        max_epochs=-1,
        logger=_build_logger(run.record) or recorder.metrics.memory,
        default_root_dir=folder,
        enable_checkpointing=False,  # these three only keep Lightning from adding callbacks of its own
        enable_progress_bar=False,
        enable_model_summary=False,
        profiler=keys.profiler and PROFILERS[keys.profiler](folder, "profile"),
        detect_anomaly=keys.detect_anomaly,
        log_every_n_steps=keys.log_every_n_steps,
    )
    with suppress(SIGTERMException), restoring_globals(device):
        seed_globals(module.callback_seed, device)
        trainer.fit(module, datamodule=run.data)
    module.to(device)  # Lightning has moved it to the CPU
    if keys.profiler and (report := folder / "fit-profile.txt").exists():
        run.progress.info(report.read_text())


class KeepSigterm(Callback):
    """Restores distq's SIGTERM handler. Lightning's would exit with code 0 and no checkpoint."""

    def __init__(self) -> None:
        self.handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, *args: Any) -> None:
        signal.signal(signal.SIGTERM, self.handler)


def _build_logger(record: RunRecord) -> Logger | None:
    if (config := record.settings.logger).target is None:
        return None
    names = config.model_dump(include={"name", "project", "entity"})
    logger = config.build(Logger, "logger", save_dir=str(record.folder.path), version="", **names)
    logger.log_hyperparams(redact(record.job.config))
    return logger
