"""Writing a comparison's folder: tables, figures, and one page that holds them all."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from distq.analysis.evaluation.closing_lines import BIASED_Z, MOST_UNCOVERED
from distq.analysis.evaluation.intervals import number, with_interval
from distq.analysis.naming import brief, describe, differently_set, varying_keys
from distq.analysis.reports import charts, tables
from distq.analysis.reports.across_tasks import AcrossTasks
from distq.analysis.reports.comparison import Comparison, ReportOptions, Setting, group, keys_of
from distq.analysis.reports.figures import draw_chart, draw_distributions
from distq.analysis.reports.frames import CALIBRATION, RUN, public_columns, read_runs
from distq.analysis.reports.heat_map import draw_heat_map, usual_pairs
from distq.analysis.reports.labels import ATOMS, NAMES
from distq.errors import ConfigError, nearest
from distq.redaction import without_values_of
from distq.storage import provenance
from distq.storage.files import folder_name, write_text

USUAL_FILES = ("summary.csv", "summary.md", "summary.tex", "methods.md", "methods.tex", "runs.csv", "index.html")
OPTIONAL_FILES = (
    *("effects.csv", "interactions.csv", "across-tasks.csv", "improvement.csv", "other-keys.csv", "heat-map-*"),
    *(f"{name}.p[nd][gf]" for name in ("distributions", "atoms", "error", "curves", "risk", "profiles")),
)
IN_A_TERMINAL = ["seeds", "mean", "cvar_10", "cvar_alpha", "gap", "verdict", "coverage_90", "relative_crps"]
MOST_ROWS, MOST_CAUTIONS = 40, 30  # in a terminal

TEMPLATES = Environment(
    loader=PackageLoader("distq.analysis.reports", "data"),
    autoescape=lambda name: name == "index.html.jinja",
    undefined=StrictUndefined,
)
TEMPLATES.tests["class_key"] = lambda key: key.endswith(("._target_", ".encoder"))


class Report:
    """A report that has been written to `folder`.

    `table` is `summary.csv`, and `figures` are the PNG files. `findings`, `cautions` and `notes` are sentences.
    """

    def __init__(self, directories: Sequence[str | Path], folder: Path, options: ReportOptions | None = None) -> None:
        options = options or ReportOptions()
        reading_notes: list[str] = []
        self.folder = folder
        self.title = ", ".join(Path(directory).expanduser().resolve().name for directory in directories)
        self.comparison = Comparison(read_runs(directories, reading_notes.append, options.ignore_edits), options)
        _check_names(self.comparison)
        self.across, self.table = AcrossTasks(self.comparison), tables.summary(self.comparison)
        self.findings, self.notes = self._sentences("findings"), self._sentences("problems")
        self.cautions = self._sentences("cautions") + reading_notes
        _clear(folder)
        self.shown = self._write_tables()
        self.captions = self._draw()
        self.figures = list(self.captions)
        self._write_page()

    @property
    def printable(self) -> str:
        """Return the findings, the main tables and the cautions, for a terminal."""
        summary, across = self.shown["summary"], self.shown["across-tasks"]
        columns = [name for name in summary if name in [*self.comparison.columns, *IN_A_TERMINAL, "wasserstein"]]
        parts = ["\n".join(self.findings)]
        for table in (table for table in (summary[columns], across) if len(table)):
            parts.append(self._titled(table).head(MOST_ROWS).to_string(index=False))
        parts.append("\n".join(self.cautions[:MOST_CAUTIONS]))
        if len(summary) > MOST_ROWS or len(self.cautions) > MOST_CAUTIONS:
            parts.append("index.html has more.")
        return "\n\n".join(filter(None, parts)) + "\n"

    def __repr__(self) -> str:
        return self.printable

    def _repr_html_(self) -> str:
        """Return the page in an iframe, which keeps its styles out of the notebook."""
        return f'<iframe srcdoc="{escape(self.page)}" style="width: 100%; height: 800px; border: 0"></iframe>'

    def _titled(self, table: pd.DataFrame) -> pd.DataFrame:
        given = self.comparison.options.label
        return table.rename(columns={"mean": given.get(self.comparison.metric, "mean"), **given})

    def _sentences(self, name: str) -> list[str]:
        """Render a template in which an empty line ends a sentence."""
        helpers: list[Callable] = [describe, differently_set, edited, group, keys_of, varying_keys]
        helpers += [number, with_interval, without_values_of]
        rendered = TEMPLATES.get_template(f"{name}.jinja").render(
            {helper.__name__: helper for helper in helpers},
            comparison=self.comparison,
            labels=self.comparison.labels,
            across=self.across,
            biased_z=BIASED_Z,
            most_uncovered=MOST_UNCOVERED,
        )
        return [" ".join(sentence.split()) for sentence in rendered.split("\n\n") if sentence.strip()]

    def _write_tables(self) -> dict[str, pd.DataFrame]:
        """Write the tables, and return the readable form of those that the page shows."""
        comparison = self.comparison
        files = {
            "summary": self.table,
            "runs": public_columns(comparison.runs, comparison.columns),
            "effects": tables.effects(comparison, pairs=False),
            "interactions": tables.effects(comparison, pairs=True),
            "across-tasks": self.across.table(),
            "improvement": self.across.improvements(),
            "other-keys": tables.other_keys(comparison),
        }
        for name, table in files.items():
            if len(table) or name == "effects":
                write_text(self.folder / f"{name}.csv", tables.csv(table))
        names = ("summary", "across-tasks", "improvement", "other-keys")
        shown = {name: tables.readable(files[name], comparison) for name in names}
        shown["methods"] = tables.methods(comparison)
        write_text(self.folder / "summary.md", tables.markdown(self._titled(shown["summary"])))
        write_text(self.folder / "summary.tex", tables.latex(tables.paper_summary(comparison)))
        write_text(self.folder / "methods.md", tables.markdown(shown["methods"]))
        write_text(self.folder / "methods.tex", tables.latex(shown["methods"]))
        return shown

    def _draw(self) -> dict[Path, str]:
        """Draw the plots, and return each one's PNG file and caption."""
        comparison, options = self.comparison, self.comparison.options
        error = "wasserstein" if comparison.runs["wasserstein"].notna().any() else "crps"
        captions = {"distributions": draw_distributions(comparison, self.folder / "distributions")}
        for name, chart in {
            "atoms": charts.against(comparison, ATOMS),
            "error": charts.against(comparison, ATOMS, error),
            "curves": charts.learning_curves(comparison),
            "profiles": charts.profiles(self.across),
            "risk": charts.risk(comparison),
        }.items():
            captions[name] = draw_chart(chart, self.folder / name, options)
        for across, up in options.heat_map or usual_pairs(comparison):
            name = folder_name(f"heat-map-{across}-{up}")
            captions[name] = draw_heat_map(comparison, self.folder / name, (across, up))
        return {self.folder / f"{name}.png": caption for name, caption in captions.items() if caption}

    def _write_page(self) -> None:
        summary, about_z = self.shown["summary"], ["clipped", *CALIBRATION]
        shown = self.shown | {"summary": summary.drop(columns=about_z, errors="ignore")}
        shown["about_z"] = summary[[name for name in summary if name in [*self.comparison.columns, *about_z]]]
        self.page = TEMPLATES.get_template("index.html.jinja").render(
            report=self,
            tables={name: self._titled(table) for name, table in shown.items()},
            images={path: b64encode(path.read_bytes()).decode() for path in self.figures},
            is_bold=lambda cell: isinstance(cell, tables.Bold),
        )
        write_text(self.folder / "index.html", self.page)


def edited(settings: list[Setting], part: str) -> list[str]:
    """Return the user's modules and files, of the `env` or the `agent`, in which these settings differ."""
    versions = [
        version
        for setting in settings
        for run in setting.runs[RUN]
        for version in provenance.stored_versions(run.result)
    ]
    return provenance.differing([version for version in versions if version[part]], [part])


def _clear(folder: Path) -> None:
    """Make the folder, or remove the files of an earlier report that this one may not have. Others' files are safe."""
    folder.mkdir(parents=True, exist_ok=True)
    if (summary := folder / "summary.csv").exists() and b"seeds_planned" in summary.read_bytes():
        for stale in [path for pattern in OPTIONAL_FILES for path in folder.glob(pattern)]:
            stale.unlink()
    elif foreign := [path for pattern in (*USUAL_FILES, *OPTIONAL_FILES) for path in folder.glob(pattern)]:
        raise ConfigError(f"{foreign[0]} is no file of a report, and would be overwritten. Choose another --out")


def _check_names(comparison: Comparison) -> None:
    varying = {key for task in comparison.tasks for key in varying_keys(keys_of(task))}
    if constant := {key for pair in comparison.options.heat_map for key in pair} - varying:
        key = min(constant)
        raise ConfigError(
            f"--heat-map: {key} does not vary among runs that are ranked together.{nearest(key, varying, 0)}"
        )
    names = {comparison.metric, "support", *NAMES, *comparison.runs}
    for setting in comparison.settings:
        names |= {setting.environment, *(brief(value) for value in setting.keys.values() if isinstance(value, str))}
    if unknown := comparison.options.label.keys() - names:
        name = min(unknown)
        raise ConfigError(f"--label: {name} is no key, value or metric of these runs.{nearest(name, names)}")
