"""One more wandb run for a sweep, with its table and figures."""

from collections.abc import Callable
from pathlib import Path

from distq.reports.report import Report
from distq.settings import Logger
from distq.training.mirror import Mirrors


def log_summary(report: Report, sweep: Path, logger: Logger, say: Callable[[str], None]) -> None:
    def log() -> None:
        import wandb

        run = mirrors.start(report.folder, logger, name=f"{sweep.name} summary", group=sweep.name, job_type="summary")
        table = wandb.Table(dataframe=report.table)
        run.log({"table": table} | {f"figures/{path.stem}": wandb.Image(str(path)) for path in report.figures})
        run.summary["finding"] = " ".join(report.findings)
        run.finish()

    if logger.name == "wandb":
        with Mirrors(say) as mirrors:
            mirrors.queue.put(log)
