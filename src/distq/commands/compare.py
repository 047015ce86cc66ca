"""`distq-compare` and `distq.report`: the report over any sweeps and runs."""

from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from distq.errors import ConfigError

if TYPE_CHECKING:  # SciPy and Matplotlib are slow to import, and --help does not need them
    from distq.analysis.reports.report import Report

MOST_INCHES = 30


def report(
    *folders: str | Path,
    out: str | Path | None = None,
    metric: str = "score",
    minimize: bool = False,
    where: str | Sequence[str] = (),
    baseline: str | Sequence[str] = (),
    label: Mapping[str, str] | None = None,
    heat_map: Sequence[Sequence[str]] = (),
    width: float | None = None,
    height: float | None = None,
    seed_lines: bool = False,
    ignore_edits: bool = False,
    wandb: bool = False,
) -> "Report":
    """Write the report on the runs under these folders. The arguments are the options of `distq-compare`."""
    for name, inches in [("width", width), ("height", height)]:
        if inches is not None and not 1 <= inches <= MOST_INCHES:
            raise ConfigError(f"--{name} is in inches, from 1 to {MOST_INCHES}, got {inches:g}")
    if any(isinstance(pair, str) or len(set(pair)) != 2 for pair in heat_map):
        raise ConfigError('--heat-map takes two different keys. In Python, write heat_map=[("agent.lr", "head")]')
    from distq.analysis.reports.comparison import ReportOptions
    from distq.analysis.reports.report import Report

    where, baseline = ([given] if isinstance(given, str) else given for given in (where, baseline))
    options = ReportOptions(
        metric, minimize, where, baseline, label or {}, heat_map, width, height, seed_lines, ignore_edits
    )
    folder = Path(out or Path(folders[0] if len(folders) == 1 else "", "report")).expanduser()
    try:
        written = Report(folders, folder, options)
    except OSError as error:
        raise ConfigError(f"cannot write the report to {folder}: {error.strerror}") from error
    if wandb:
        _save_view(written)
    return written


def main() -> None:
    from distq.commands.exits import exiting_on_error  # it imports Hydra, which `distq.report` does not need

    parser = ArgumentParser("distq-compare", description="Compare the runs under these folders, finished or not.")
    parser.add_argument("folders", metavar="DIR", nargs="+", type=Path, help="a sweep, a run, or a folder of them")
    parser.add_argument("--out", type=Path, help="where to write (default: DIR/report, or for several DIRs ./report)")
    parser.add_argument("--heat-map", nargs=2, action="append", default=[], metavar="KEY", help="two keys that vary")
    parser.add_argument("--ignore-edits", action="store_true", help="treat all versions of your own code as one")
    parser.add_argument("--metric", default="score", help="a column of runs.csv or metrics.csv (default: score)")
    parser.add_argument("--minimize", action="store_true", help="lower is better, for a metric of your own")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument("--baseline", metavar="KEY=VALUE", help="the setting to measure gaps to", **repeated)
    parser.add_argument("--where", metavar="KEY=VALUE", help="only these runs; also KEY=A,B and KEY!=A", **repeated)
    parser.add_argument("--label", metavar="NAME=TEXT", help="your word for a key, a value or a metric", **repeated)
    parser.add_argument("--width", type=float, metavar="INCHES", help="of each figure; a paper's column is 3.3")
    parser.add_argument("--height", type=float, metavar="INCHES", help="of each row of panels")
    parser.add_argument("--seed-lines", action="store_true", help="draw each seed's learning curve too")
    parser.add_argument("--wandb", action="store_true", help="save the wandb view, as after `wandb sync`")
    arguments = vars(parser.parse_args())
    folders, to_wandb = arguments.pop("folders"), arguments.pop("wandb")
    with exiting_on_error():
        arguments["label"] = dict(map(_label, arguments["label"]))
        written = report(*folders, **arguments)
        print(written.printable, *written.notes, f"Report: {written.folder / 'index.html'}", sep="\n")
        if to_wandb:
            _save_view(written)


def _save_view(written: "Report") -> None:
    from distq.analysis.reports.frames import RUN
    from distq.launch.sweeps.summary_run import log_summary
    from distq.lightning_config import Logger

    loggers = [Logger.model_validate(run.config["logger"]) for run in written.comparison.runs[RUN]]
    projects = {logger.project: logger for logger in loggers if logger.is_wandb}
    if len(projects) != 1:
        cause = f"are in several projects ({', '.join(projects)})" if projects else "did not log to wandb"
        raise ConfigError(f"--wandb: these runs {cause}")
    if log_summary(written, projects.popitem()[1], print) is None:
        raise ConfigError("--wandb: no view was saved. That takes wandb's server, and a key from `wandb login`")


def _label(argument: str) -> tuple[str, str]:
    name, _, text = argument.partition("=")
    if not text:
        raise ConfigError(
            f"--label {argument}: write NAME=TEXT, as in --label head.num_atoms=N or --label c51=Categorical"
        )
    return name, text
