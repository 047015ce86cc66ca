"""`distq-compare`: the report over any sweeps and runs."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from distq.commands.refusals import refusing
from distq.errors import BadInput

MOST_INCHES = 30


def main() -> None:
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
    arguments = parser.parse_args()
    folders = arguments.folders
    with refusing():
        for flag in ("width", "height"):
            if (inches := getattr(arguments, flag)) is not None and not 1 <= inches <= MOST_INCHES:
                raise BadInput(f"--{flag} is in inches, from 1 to {MOST_INCHES}, got {inches:g}")
        from distq.reports.canvas import Style  # SciPy and Matplotlib are slow to import
        from distq.reports.question import Question
        from distq.reports.report import write_report
        from distq.reports.words import Words

        question = Question(arguments.metric, arguments.minimize, arguments.where, arguments.baseline)
        style = Style(arguments.width, arguments.height, Words(dict(map(_label, arguments.label))))
        out = arguments.out or (folders[0] if len(folders) == 1 else Path()) / "report"
        try:
            report = write_report(folders, out, arguments.heat_map, arguments.ignore_edits, question, style)
        except OSError as error:
            raise BadInput(f"cannot write the report to {out}: {error.strerror}") from error
        print(report.printable, *report.notes, f"Report: {out / 'index.html'}", sep="\n")


def _label(typed: str) -> tuple[str, str]:
    name, _, words = typed.partition("=")
    if not words:
        raise BadInput(f"--label {typed}: write NAME=TEXT, as in --label head.num_atoms=N or --label c51=Categorical")
    return name, words
