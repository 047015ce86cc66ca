"""Copying one run's metrics, images and result to wandb."""

from pathlib import Path
from typing import Any

from distq.lightning_config import Logger
from distq.redaction import redact, without_values_of
from distq.storage.folder import Row, RunFolder
from distq.storage.identity import as_run, fingerprint, setting, versions
from distq.storage.job import Job
from distq.storage.wandb_folder import WandbFolder
from distq.training.wandb_session import WandbSession, finish_run


class RunLogger:
    """The interface of a run's logger. This base class logs nothing."""

    stop_requested = False

    def open(self, rows: list[Row]) -> None:
        """Start logging, with the rows that the run already has."""

    def log(self, row: Row) -> None: ...

    def picture(self, path: Path) -> None:
        """Keep an image, to be logged with the row of its step."""

    def close(self, result: dict[str, Any]) -> None: ...


def make_logger(job: Job, settings: Logger, session: WandbSession) -> RunLogger:
    return WandbLogger(job, settings, session) if settings.is_wandb else RunLogger()


def group_name(keys: dict[str, Any]) -> str:
    """Name a setting by its keys alone, so that it is one group in every launch. wandb takes 128 characters."""
    words = [f"{keys['head']} on {keys.get('env.game') or keys.get('env.id') or keys['env']}"]
    if "head.num_atoms" in keys:
        words.append(f"{keys['head.num_atoms']} atoms")
    if None not in (bounds := (keys.get("support.v_min"), keys.get("support.v_max"))):
        words.append("[{:g}, {:g}]".format(*bounds))
    return f"{', '.join(words)[:120]} #{fingerprint(keys)[:6]}"


class WandbLogger(RunLogger):
    """The public methods only queue work for the session's thread."""

    def __init__(self, job: Job, settings: Logger, session: WandbSession) -> None:
        self.job, self.settings, self.session, self.folder = job, settings, session, WandbFolder(job.path)
        self.rows: list[Row] = []
        self.saved_step = 0  # of the last row that the checkpoint has
        self.pictures: dict[int, Path] = {}
        self.fields: dict[str, Any] = {}  # for wandb.init
        self.run: Any = None

    def open(self, rows: list[Row]) -> None:
        self.saved_step = int(rows[-1]["step"]) if rows else 0
        config = as_run(self.job.config, RunFolder(self.job.path).result_or_empty())
        keys, sweep = setting(config), self.job.path.parent.name if self.job.title else None
        code = config["code"] | {"distq": versions()["distq"]}
        tags = [str(tag)[:64] for tag in (keys["head"], keys.get("env.game") or keys["env"], sweep) if tag]
        self.fields = {
            "name": f"{self.job.title} #{fingerprint(keys)[:6]}" if sweep else self.job.path.name,
            "group": group_name(keys),
            "job_type": "train",
            "tags": tags,
            "config": config | {"code": code, "sweep": sweep},
        }
        self.session.submit(self._start)
        for path in (self.job.path / "pictures").glob("z-*.png"):
            self.picture(path)
        for row in rows:
            self.log(row)

    def log(self, row: Row) -> None:
        self.session.submit(lambda: self._log(row))

    def picture(self, path: Path) -> None:
        self.pictures[int(path.stem.removeprefix("z-"))] = path

    def close(self, result: dict[str, Any]) -> None:
        self.session.submit(lambda: self._close(result))

    def _request_stop(self) -> None:
        self.stop_requested = True

    def _start(self) -> None:
        self.run = self.session.start(self.folder, self.settings, self._request_stop, **self.fields)
        self.run.define_metric("*", step_metric="step")
        if self.job.title and not self.run.disabled:
            self.folder.link_from_sweep(Path(self.run.sync_dir))
        self.first_step = self.run.step  # a resumed online run already has the steps before this one
        self.logged = self.folder.logged_rows()

    def _log(self, row: Row) -> None:
        self.rows.append(row)
        if self._contradicts_wandb(row):
            self._start_over()
        else:
            self._send(row)

    def _contradicts_wandb(self, row: Row) -> bool:
        step = int(row["step"])
        if step in self.logged:
            return self.logged[step] != fingerprint(row)
        return self.saved_step < step < self.first_step  # the server is past this step, and takes no row for it

    def _send(self, row: Row) -> None:
        import wandb

        step = int(row["step"])
        if step not in self.logged:
            self.folder.add_logged_row(row)
        if step >= self.first_step:
            media = {"distribution": wandb.Image(str(self.pictures[step]))} if step in self.pictures else {}
            self.run.log(row | media, step=step, commit=True)

    def _start_over(self) -> None:
        """Log all rows again under a new id, since wandb cannot take rows back."""
        finish_run(self.run)
        self.session.info("This resume did not repeat the rows that wandb had, so a new wandb run has the whole curve.")
        self.folder.renew_id()
        self._start()
        for row in self.rows:
            self._send(row)

    def _close(self, result: dict[str, Any]) -> None:
        if result["status"] == "finished" and max(self.logged, default=0) > result["steps"]:
            self._start_over()
        local_keys = ("versions", "user_code")
        result = result | {"error": result["error"] and without_values_of(self.job.config, result["error"])}
        self.run.summary.update(redact({key: value for key, value in result.items() if key not in local_keys}))
        if quantiles := RunFolder(self.job.path).distributions(result["steps"]):
            self.run.summary["z_quantiles"] = quantiles
        self.session.finish(self.run, self.folder, exit_code=int(result["status"] == "failed"))
