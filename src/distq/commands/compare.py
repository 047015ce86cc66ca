"""`distq-compare`: the report over any sweeps and runs."""

from argparse import ArgumentParser
from pathlib import Path

from distq.commands.refusals import refusing
from distq.errors import BadInput


def main() -> None:
    parser = ArgumentParser("distq-compare", description="Compare the runs under these folders, finished or not.")
    parser.add_argument("folders", metavar="DIR", nargs="+", type=Path, help="a sweep, a run, or a folder of them")
    parser.add_argument("--out", type=Path, help="where to write (default: DIR/report, or for several DIRs ./report)")
    parser.add_argument("--heat-map", nargs=2, action="append", default=[], metavar="KEY", help="two keys that vary")
    parser.add_argument("--ignore-edits", action="store_true", help="treat all versions of your own code as one")
    arguments = parser.parse_args()
    folders = arguments.folders
    with refusing():
        from distq.reports.report import write_report  # SciPy and Matplotlib are slow to import

        out = arguments.out or (folders[0] if len(folders) == 1 else Path()) / "report"
        try:
            report = write_report(folders, out, arguments.heat_map, arguments.ignore_edits)
        except OSError as error:
            raise BadInput(f"cannot write the report to {out}: {error.strerror}") from error
        print(report.printable, *report.notes, f"Report: {out / 'index.html'}", sep="\n")
