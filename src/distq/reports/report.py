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
from distq.reports.cautions import cautions
from distq.reports.comparison import Comparison
from distq.reports.findings import findings, problems
from distq.reports.heat_map import heat_map, usual_pairs
from distq.reports.records import gather
from distq.storage.files import folder_name, write_text

OWN_FILES = (
    "curves.p[nd][gf]",
    "atoms.p[nd][gf]",
    "error.p[nd][gf]",
    "heat-map-*",
    "across-tasks.csv",
    "other-keys.csv",
)


@dataclass(frozen=True)
class Report:
    folder: Path
    table: pd.DataFrame
    figures: list[Path]
    findings: list[str]
    notes: list[str]  # failures and advice
    printable: str  # the tables, the findings and the cautions, for a terminal


def write_report(
    directories: Sequence[Path], folder: Path, pairs: Sequence[Sequence[str]] = (), ignore_edits: bool = False
) -> Report:
    """Compare all runs under `directories`. `pairs` of keys choose the heat maps."""
    settings, reading_notes = gather(directories, ignore_edits)
    comparison = Comparison(settings)
    for key in (key for pair in pairs for key in pair if key not in comparison.rival_keys):
        hint = nearest(key, comparison.rival_keys, 0)
        raise BadInput(f"--heat-map: {key} does not vary among runs that are ranked together.{hint}")
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / "summary.csv").exists():  # an earlier report may have had figures that this one has not
        for stale in (path for pattern in OWN_FILES for path in folder.glob(pattern)):
            stale.unlink()

    shown, across = tables.readable(comparison.table, comparison.keys), None
    write_text(folder / "summary.csv", tables.csv(comparison.table))
    write_text(folder / "summary.md", tables.markdown(shown))
    write_text(folder / "summary.tex", tables.latex(shown))
    if comparison.across_tasks is not None:
        write_text(folder / "across-tasks.csv", tables.csv(comparison.across_tasks))
        across = tables.readable(comparison.across_tasks)
    if comparison.other_differences is not None:
        write_text(folder / "other-keys.csv", tables.csv(comparison.other_differences))
    captions, found = _draw(comparison, folder, pairs), findings(comparison)
    notes, warnings = problems(comparison), cautions(comparison) + reading_notes
    templates = Environment(loader=PackageLoader("distq.reports", "data"), autoescape=True, trim_blocks=True)
    page = templates.get_template("index.html.jinja").render(
        title=", ".join(directory.resolve().name for directory in directories),
        findings=found,
        cautions=warnings,
        notes=notes,
        others=comparison.other_differences,
        table=shown,
        across=across,
        figures=[(b64encode(path.read_bytes()).decode(), path.stem, caption) for path, caption in captions.items()],
    )
    write_text(folder / "index.html", page)
    printable = [tables.terminal(table) for table in (shown, across) if table is not None]
    return Report(
        folder,
        comparison.table,
        list(captions),
        found,
        notes,
        "\n\n".join([*printable, "\n".join([*found, *_few(warnings)])]),
    )


def _few(lines: list[str], most: int = 30) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"… and {len(lines) - most} more notes in index.html"]


def _draw(comparison: Comparison, folder: Path, pairs: Sequence[Sequence[str]]) -> dict[Path, str]:
    """Each figure's PNG file and caption."""
    drawings: dict[str, Callable[[Comparison, Path], str | None]] = {
        "curves": figures.learning_curves,
        "atoms": figures.score_against_atoms,
        "error": figures.error_against_atoms,
    }
    for across, up in pairs or usual_pairs(comparison):
        drawings[folder_name(f"heat-map-{across}-{up}")] = partial(heat_map, across=across, up=up)
    captions = {folder / f"{name}.png": draw(comparison, folder / name) for name, draw in drawings.items()}
    return {path: caption for path, caption in captions.items() if caption}
