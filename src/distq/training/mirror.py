"""Copying a run's record to wandb, from a thread of its own, so that no run fails or waits because of it."""

import os
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from secrets import token_hex
from typing import Any, Self

from distq.settings import Logger
from distq.storage.folder import Row
from distq.storage.job import Job

CONNECT_SECONDS = 10
UPLOAD_SECONDS = 15
PATIENCE_SECONDS = 40  # with any one call, once training has ended


class Mirror:
    """Mirrors nothing."""

    def open(self, rows: list[Row]) -> None:
        """Start, with the rows that the run already has."""

    def log(self, row: Row) -> None: ...

    def picture(self, path: Path) -> None: ...

    def close(self, result: dict[str, Any]) -> None: ...


class Mirrors:
    """The thread that a process's wandb calls go through. Leaving the context waits while it makes progress."""

    def __init__(self, say: Callable[[str], None]) -> None:
        self.say, self.online = say, True
        self.queue: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self.thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        self.thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.queue.put(None)
        while self.thread.is_alive():
            waiting = self.queue.qsize()
            self.thread.join(PATIENCE_SECONDS)
            if self.thread.is_alive() and self.queue.qsize() == waiting:
                return self.say("wandb stopped answering, so its copy is incomplete. The run's folder has everything.")

    def make(self, job: Job, logger: Logger) -> Mirror:
        return _Wandb(job, logger, self) if logger.name == "wandb" else Mirror()

    def start(self, folder: Path, logger: Logger, **identity: Any) -> Any:
        """The folder's one wandb run: online if there is a key and the server answers, else offline."""
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        directory = folder / "wandb"
        directory.mkdir(exist_ok=True)
        if not (id_file := directory / "id").exists():
            id_file.write_text(token_hex(6))
        # The new run starts with the whole curve, so an earlier offline one would only repeat it.
        for earlier in directory.glob("offline-run-*"):
            shutil.rmtree(earlier)

        def init(mode: Any) -> Any:
            settings = wandb.Settings(
                console="off",
                silent=True,
                symlink=False,
                disable_git=True,
                init_timeout=CONNECT_SECONDS,
                finish_timeout=UPLOAD_SECONDS,
                x_disable_meta=True,  # it would record the command line
                x_disable_stats=True,
                x_disable_machine_info=True,
                x_save_requirements=False,
            )
            place: dict[str, Any] = {
                "project": logger.project,
                "entity": logger.entity,
                "id": id_file.read_text(),
            }
            resume: Any = "allow" if mode == "online" else None
            return wandb.init(
                dir=folder,
                mode=mode,
                resume=resume,
                reinit="create_new",
                settings=settings,
                **place,
                **identity,
            )

        if wandb.setup(wandb.Settings(silent=True)).settings.mode == "disabled":
            return init("disabled")
        if self.online and wandb.login(prompt=False, verify=False):
            with suppress(wandb.Error):
                return init("online")
            self.say("wandb's server did not answer, so it logs offline.")
        self.online = False
        return init("offline")

    def _work(self) -> None:
        complained = False
        while (call := self.queue.get()) is not None:
            try:
                call()
            except Exception as error:
                if not complained:  # only the kind of error: its text could hold a key
                    self.say(f"wandb failed ({type(error).__name__}). The run goes on, and its folder has everything.")
                complained = True


class _Wandb(Mirror):
    def __init__(self, job: Job, logger: Logger, mirrors: Mirrors) -> None:
        self.job, self.logger, self.mirrors = job, logger, mirrors
        self.pictures: dict[int, Path] = {}
        self.run: Any = None

    def open(self, rows: list[Row]) -> None:
        self.mirrors.queue.put(self._open)
        for path in (self.job.path / "pictures").glob("z-*.png"):
            self.picture(path)
        for row in rows:
            self.log(row)

    def picture(self, path: Path) -> None:
        """It goes out with the row of its step."""
        self.pictures[int(path.stem.removeprefix("z-"))] = path

    def log(self, row: Row) -> None:
        picture = self.pictures.get(int(row["step"]))
        self.mirrors.queue.put(lambda: self._log(row, picture))

    def close(self, result: dict[str, Any]) -> None:
        self.mirrors.queue.put(lambda: self._close(result))

    def _open(self) -> None:
        job = self.job
        self.run = self.mirrors.start(
            job.path, self.logger, name=job.title or job.path.name, group=job.group, config=job.config
        )
        self.run.define_metric("*", step_metric="step")
        self.first = self.run.step  # a resumed online run already has the steps before this one

    def _log(self, row: Row, picture: Path | None) -> None:
        import wandb

        if row["step"] >= self.first:
            media = {"distribution": wandb.Image(str(picture))} if picture else {}
            self.run.log(row | media, step=row["step"], commit=True)

    def _close(self, result: dict[str, Any]) -> None:
        self.run.summary.update({key: value for key, value in result.items() if key != "versions"})
        self.run.finish(exit_code=int(result["status"] != "finished"))
