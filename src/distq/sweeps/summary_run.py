"""One more wandb run for a sweep, with its table and figures."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from distq.lightning_config import Logger
from distq.redaction import redact
from distq.reports.report import Report
from distq.storage.wandb_folder import WandbFolder
from distq.training.wandb_session import WandbSession


def log_summary(report: Report, sweep: Path, logger: Logger, say: Callable[[str], None]) -> None:
    def log() -> None:
        import wandb

        folder, name = WandbFolder(report.folder), f"{sweep.name} summary"
        run = session.start(folder, logger, on_stop=lambda: None, name=name, group=sweep.name, job_type="summary")
        try:
            run.summary["finding"] = redact(" ".join(report.findings))
            run.log({f"figures/{path.stem}": wandb.Image(str(path)) for path in report.figures}, commit=False)
            # A table is an artifact, which a server may turn away, so it comes last.
            run.log({"table": wandb.Table(dataframe=pd.DataFrame(redact(report.table.to_dict("records"))))})
        finally:
            session.finish(run, folder)

    if logger.is_wandb:
        with WandbSession(say) as session:
            session.submit(log)
