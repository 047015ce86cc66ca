"""Writing a comparison's folder: tables, figures, and one page that holds them all."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader

from distq.errors import BadInput, nearest
from distq.reports import figures, tables
from distq.reports.canvas import Style
from distq.reports.cautions import cautions
from distq.reports.comparison import Comparison
from distq.reports.distributions import distributions
from distq.reports.findings import findings, problems
from distq.reports.frames import runs_table, summary_table
from distq.reports.heat_map import heat_map, usual_pairs
from distq.reports.key_findings import KeyFindings
from distq.reports.naming import brief
from distq.reports.paper_table import paper_table
from distq.reports.question import Question
from distq.reports.records import gather
from distq.reports.risk import risk
from distq.reports.words import METRICS
from distq.storage.files import folder_name, write_text

DRAWINGS: dict[str, Callable[[Comparison, Path, Style], str | None]] = {
    "distributions": distributions,
    "atoms": figures.score_against_atoms,
    "error": figures.error_against_atoms,
    "curves": figures.learning_curves,
    "risk": risk,
}
USUAL_FILES = ("summary.csv", "summary.md", "summary.tex", "runs.csv", "effects.csv", "index.html")
OPTIONAL_FILES = (
    *(f"{name}.p[nd][gf]" for name in DRAWINGS),
    *("heat-map-*", "across-tasks.csv", "other-keys.csv", "interactions.csv"),
)


@dataclass(frozen=True)
class Report:
    folder: Path
    table: pd.DataFrame
    figures: list[Path]
    findings: list[str]
    notes: list[str]  # failures and advice
    printable: str  # the findings, the tables and the cautions, for a terminal


def write_report(
    directories: Sequence[Path],
    folder: Path,
    pairs: Sequence[Sequence[str]] = (),
    ignore_edits: bool = False,
    question: Question | None = None,
    style: Style | None = None,
) -> Report:
    """Compare the runs under `directories`. `pairs` of keys choose the heat maps."""
    settings, reading_notes = gather(directories, ignore_edits)
    comparison, style = Comparison(settings, question), style or Style()
    _check_names(comparison, pairs, style)
    summary, keys = summary_table(comparison), KeyFindings(comparison, style.words)
    files = {
        "summary.csv": summary,
        "runs.csv": runs_table(comparison),
        "effects.csv": keys.table(pairs=False),
        "interactions.csv": interactions if len(interactions := keys.table(pairs=True)) else None,
        "across-tasks.csv": comparison.across_tasks,
        "other-keys.csv": comparison.other_differences,
    }

    _clear(folder)
    for name, table in files.items():
        if table is not None:
            write_text(folder / name, tables.csv(table))
    shown = tables.readable(summary, comparison.keys)
    across = None if comparison.across_tasks is None else tables.readable(comparison.across_tasks)
    write_text(folder / "summary.md", tables.markdown(shown))
    write_text(folder / "summary.tex", paper_table(comparison, style.words))

    captions, found = _draw(comparison, folder, pairs, style), findings(comparison, keys)
    notes, warnings = problems(comparison), cautions(comparison) + reading_notes
    about_z = tables.only(shown, [*comparison.keys, *tables.ABOUT_Z])
    templates = Environment(loader=PackageLoader("distq.reports", "data"), autoescape=True, trim_blocks=True)
    page = templates.get_template("index.html.jinja").render(
        title=", ".join(directory.resolve().name for directory in directories),
        findings=found,
        cautions=warnings,
        notes=notes,
        others=comparison.other_differences,
        scores=shown.drop(columns=tables.ABOUT_Z, errors="ignore"),
        about_z=about_z if {*about_z} - {*comparison.keys} else None,
        across=across,
        figures=[(b64encode(path.read_bytes()).decode(), path.stem, caption) for path, caption in captions.items()],
    )
    write_text(folder / "index.html", page)
    short = tables.only(shown, [*comparison.keys, *tables.IN_A_TERMINAL, "wasserstein"])
    printed = ["\n".join(found), *(tables.terminal(table) for table in (short, across) if table is not None)]
    printable = "\n\n".join([*printed, "\n".join(_few(warnings))])
    return Report(folder, summary, list(captions), found, notes, printable)


def _clear(folder: Path) -> None:
    """Make the folder, or remove the files of an earlier report that this one may not have. Others' files are safe."""
    folder.mkdir(parents=True, exist_ok=True)
    summary = folder / "summary.csv"
    if summary.exists() and b"seeds_planned" in summary.read_bytes():
        for stale in [path for pattern in OPTIONAL_FILES for path in folder.glob(pattern)]:
            stale.unlink()
    elif foreign := [path for pattern in (*USUAL_FILES, *OPTIONAL_FILES) for path in folder.glob(pattern)]:
        raise BadInput(f"{foreign[0]} is no file of a report, and would be overwritten. Choose another --out")


def _check_names(comparison: Comparison, pairs: Sequence[Sequence[str]], style: Style) -> None:
    for key in (key for pair in pairs for key in pair if key not in comparison.rival_keys):
        hint = nearest(key, comparison.rival_keys, 0)
        raise BadInput(f"--heat-map: {key} does not vary among runs that are ranked together.{hint}")
    known = {comparison.metric, "support", *METRICS, *map(comparison.env_name, comparison.settings)}
    for key, value in (item for one in comparison.settings if style.words.own for item in one.values.items()):
        known |= {key, brief(value)} if isinstance(value, str) else {key}
    for name in style.words.own.keys() - known:
        raise BadInput(f"--label: {name} is no key, value or metric of these runs.{nearest(name, known)}")


def _few(lines: list[str], most: int = 30) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"… and {len(lines) - most} more notes in index.html"]


def _draw(comparison: Comparison, folder: Path, pairs: Sequence[Sequence[str]], style: Style) -> dict[Path, str]:
    """Each figure's PNG file and caption."""
    drawings = dict(DRAWINGS)
    for across, up in pairs or usual_pairs(comparison):
        drawings[folder_name(f"heat-map-{across}-{up}")] = partial(heat_map, across=across, up=up)
    captions = {folder / f"{name}.png": draw(comparison, folder / name, style) for name, draw in drawings.items()}
    return {path: caption for path, caption in captions.items() if caption}
