"""A report in wandb: one more run with its tables and figures, and a saved view that lays them out."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from distq.analysis.reports.frames import RUN
from distq.analysis.reports.report import Report
from distq.analysis.reports.tables import ranked
from distq.lightning_config import Logger
from distq.redaction import redact
from distq.storage.wandb_folder import WandbFolder
from distq.training.wandb_logger import group_name
from distq.training.wandb_session import WandbSession


def log_summary(report: Report, logger: Logger, info: Callable[[str], None]) -> str | None:
    """Log the report, and return its view's URL. Offline there is no view, and the run waits for `wandb sync`."""
    url = None

    def log() -> None:
        nonlocal url
        import wandb

        from distq.launch.sweeps.wandb_view import View

        folder, name, view = WandbFolder(report.folder), f"{report.title} summary", View(report)
        run = session.start(folder, logger, lambda: None, name=name, group=name[-128:], job_type="summary")
        is_online, entity, ids = not (run.offline or run.disabled), run.entity, [run.id]
        try:
            run.summary["finding"] = redact(" ".join(report.findings))
            run.log({f"figures/{path.stem}": wandb.Image(str(path)) for path in report.figures}, commit=False)
            groups = [group_name(setting.keys) for setting in ranked(report.comparison)]
            tables = {"table": report.table.assign(group=groups), **view.tables}
            run.log({key: _table(table) for key, table in tables.items()})
        finally:
            session.finish(run, folder)
        if is_online:
            for job in (WandbFolder(stored.path) for stored in report.comparison.runs[RUN]):
                session.retire_superseded(job, f"{entity}/{logger.project}")
                ids += [job.run_id()] if job.has_run() else []
            url = view.save(entity, logger.project, ids, folder)
            info(f"wandb view: {url}")

    if logger.is_wandb:
        with WandbSession(info) as session:
            session.submit(log)
    return url


def _table(table: pd.DataFrame) -> Any:
    import wandb

    cells = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    return wandb.Table(list(table.columns), redact(cells))
