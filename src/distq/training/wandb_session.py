"""A process's connection to wandb. All calls go through its thread, so that no run fails or waits because of them."""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from threading import Thread
from typing import Any, Self

from distq.lightning_config import Logger
from distq.redaction import redact
from distq.storage.wandb_folder import OFFLINE, WandbFolder

CONNECT_SECONDS = 10
UPLOAD_SECONDS = 30  # for all that a run has not sent when it ends
CONFIRM_SECONDS = 5  # for the server to show that a run has ended
CALL_SECONDS = 45  # for any one call, once training has ended

INCOMPLETE = "wandb's server did not confirm that it has the last rows and the result"


class WandbSession:
    """Leaving the context waits for the calls, for as long as they make progress."""

    def __init__(self, info: Callable[[str], None]) -> None:
        self.info, self.has_reported_error = info, False
        self.offline_because: str | None = None
        self.calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self.thread = Thread(target=self._work, daemon=True)
        self.uploads: list[Thread] = []

    def __enter__(self) -> Self:
        self.thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.calls.put(None)
        while self.thread.is_alive():
            waiting = self.calls.qsize()
            self.thread.join(CALL_SECONDS)
            if self.thread.is_alive() and self.calls.qsize() == waiting:
                return self.info("wandb stopped answering, so its copy is incomplete. The run's folder has everything.")

    def submit(self, call: Callable[[], None]) -> None:
        self.calls.put(call)

    def start(self, folder: WandbFolder, logger: Logger, on_stop: Callable[[], None], **fields: Any) -> Any:
        """Start the folder's wandb run: online if there is a key and the server takes it, else offline.

        `fields` go to `wandb.init`. `on_stop` is called, from another thread, for wandb's Stop button.
        """
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        def init(mode: Any) -> Any:
            location: dict[str, Any] = {"dir": folder.root, "project": logger.project, "entity": logger.entity}
            resume: Any = "allow" if mode == "online" else None
            options = {"mode": mode, "resume": resume, "reinit": "create_new", "settings": _settings(on_stop)}
            return wandb.init(id=folder.run_id(), **location, **options, **redact(fields))

        if wandb.setup(wandb.Settings(silent=True)).settings.mode == "disabled":
            return init("disabled")
        run, earlier = None, folder.launches(offline=True)
        if self.offline_because is None and wandb.login(prompt=False, verify=False):
            try:
                run = init("online")
            except wandb.Error as error:
                self.offline_because = _explain(error)
                self.info(f"{self.offline_because}, so it logs offline.")
                folder.renew_id()  # wandb's client keeps the id of a failed start for itself
        run = run or init("offline")
        for launch in earlier:  # the new one gets the whole curve
            shutil.rmtree(launch)
        offline = f"{self.offline_because}, so it logged offline" if self.offline_because else OFFLINE
        folder.mark_unsent(offline if run.offline else INCOMPLETE)
        if not run.offline:
            self.retire_superseded(folder, f"{run.entity}/{run.project}")
        return run

    def retire_superseded(self, folder: WandbFolder, project: str) -> None:
        """Take the folder's former runs out of their group, whose mean would count this seed twice."""
        import wandb

        with self._catching_errors():
            while ids := folder.superseded():
                for run in wandb.Api(timeout=CONNECT_SECONDS).runs(project, {"name": ids[0]}, lazy=False):
                    run.name, run.group, run.job_type = f"{run.name} (superseded)", "superseded", "superseded"
                    run.tags = ["superseded"]
                    run.update()
                folder.set_superseded(ids[1:])

    def finish(self, run: Any, folder: WandbFolder, exit_code: int = 0) -> None:
        """Finish the run in its own thread, so that a pack waits for a slow server only once."""

        def upload() -> None:
            with self._catching_errors():
                if finish_run(run, exit_code):
                    folder.mark_sent()

        self.uploads.append(Thread(target=upload, daemon=True))
        self.uploads[-1].start()

    def _work(self) -> None:
        while (call := self.calls.get()) is not None:
            with self._catching_errors():
                call()
        for upload in self.uploads:
            upload.join()

    @contextmanager
    def _catching_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self.has_reported_error:  # only the kind of error: its text could hold a key
                self.info(f"wandb failed ({type(error).__name__}). The run goes on, and its folder has everything.")
            self.has_reported_error = True


def finish_run(run: Any, exit_code: int = 0) -> bool:
    """Finish the run, and return whether the server has all of it.

    The run's end is sent last, and never after a rejected row, so its arrival confirms the rest.
    """
    import wandb

    is_online, path = not (run.offline or run.disabled), run.path
    with suppress(TimeoutError, wandb.Error):
        run.finish(exit_code)
        deadline = time.monotonic() + CONFIRM_SECONDS
        while is_online and time.monotonic() < deadline:
            if wandb.Api(timeout=CONFIRM_SECONDS).run(path).state in ("finished", "failed"):
                return True
            time.sleep(0.5)
    return False


def _settings(on_stop: Callable[[], None]) -> Any:
    import wandb

    return wandb.Settings(
        console="off",
        silent=True,
        symlink=False,
        init_timeout=CONNECT_SECONDS,
        finish_timeout=UPLOAD_SECONDS,
        finish_timeout_raises=True,
        stop_fn=on_stop,  # in place of a SIGINT, which would stop the whole pack
        # The rest keeps the command line, paths and facts about this machine from being uploaded.
        program="distq",
        disable_git=True,
        save_code=False,
        ignore_globs=("requirements.txt",),
        # wandb has no stable setting for these two, and without them it uploads the command line with any secret in
        # it. It raises on a setting that it does not know, so a release that drops one cannot leak in silence.
        x_disable_machine_info=True,
        x_disable_stats=True,
    )


def _explain(error: Exception) -> str:
    """Return why a run could not start online, without the error's own text, which could hold a key."""
    status = re.search(r"(?:error|HTTP|Error) ([45]\d\d)\b", str(error))
    if status is None:
        return "wandb's server did not answer"
    if status[1] in ("401", "403", "404"):
        return f"wandb's server refused the key, logger.entity or logger.project (HTTP {status[1]})"
    return f"wandb's server refused the run (HTTP {status[1]})"
