"""The saved workspace view of a report. wandb's own grouping has no intervals, so most charts draw our tables."""

import json
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlparse

import pandas as pd
import wandb
import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from distq.analysis.reports import charts
from distq.analysis.reports.comparison import Comparison, Setting
from distq.analysis.reports.frames import RUN
from distq.analysis.reports.labels import ATOMS, V_MAX, V_MIN
from distq.analysis.reports.report import Report
from distq.analysis.reports.tables import markdown, markdown_text
from distq.redaction import redact
from distq.storage.identity import fingerprint
from distq.storage.wandb_folder import WandbFolder

FIELDS = ["panel", "series", "detail", "x", "y", "low", "high", "x_low", "x_high"]
MAX_GROUPS, MAX_ROWS = 50, 10_000  # in a line plot, and in a table that wandb draws whole
Z_METRICS = {
    "coverage_90": "Share of returns in Z's 90% interval (true: 0.9)",
    "bias": "Z's mean less the return (true: 0)",
    "start_bias": "Z's mean less the return, at the start (true: 0)",
    "crps": "CRPS (lower is better)",
    "clipped": "Share of target mass outside the support",
}
TAILS = {"cvar_alpha": "Mean of the worst share α of the scores", "tail_bias": "Z's CVaR less the returns' (true: 0)"}
CHARTED = ("eval/return", "train/return")


class TablePanel(NamedTuple):
    """A chart of the rows of a logged table."""

    spec: str
    table: str
    strings: dict[str, str]


class View:
    """`tables` are for the summary run to log. `sections` refer to them by their keys."""

    def __init__(self, report: Report) -> None:
        self.report, self.tables = report, dict[str, pd.DataFrame]()
        comparison = report.comparison
        bounds = [(key, charts.against(comparison, key)) for key in (ATOMS, V_MIN, V_MAX)]
        logged = {column for run in comparison.runs[RUN] for column in run.columns if len(run.curve(column))}
        sentences = [markdown_text(sentence) for sentence in [*report.findings, *report.cautions]]
        self.sections: dict[str, list[Any]] = {
            "Findings": [
                panels.MarkdownPanel(redact("\n\n".join([*sentences, markdown(report.shown["methods"])]))),
                panels.WeavePanelSummaryTable(table_name="table"),
            ],
            "Learning curves": [
                *self._lines("curves", charts.learning_curves(comparison)),
                *(_grouped_curves(column) for column in CHARTED if column in logged),
                *self._lines("profiles", charts.profiles(report.across)),
            ],
            "Atoms and bounds": [panel for key, chart in bounds for panel in self._lines(key.partition(".")[2], chart)],
            "Learned Z": self._lines("distributions", _cumulative_distributions(comparison)),
            "Calibration and clipping": self._dots("calibration", Z_METRICS),
            "Risk": [*self._lines("risk", charts.risk(comparison)), *self._dots("tails", TAILS)],
        }
        self.collapsed = {
            "Figures": [panels.MediaBrowser(media_keys=[f"figures/{path.stem}"]) for path in report.figures],
            "Everything else": [
                *map(_grouped_curves, sorted(logged - {*CHARTED})),
                panels.MediaBrowser(media_keys=["distribution"]),
            ],
        }

    def save(self, entity: str, project: str, run_ids: list[str], folder: WandbFolder) -> str:
        """Update the folder's view, or make one, and return its URL. It shows these runs alone."""
        chart_ids = {name: _upload_chart(entity, name) for name in ("lines", "dots")}

        def build(panel: Any) -> Any:
            if not isinstance(panel, TablePanel):
                return panel
            query = {"summaryTable": {"tableKey": panel.table}, "id": None, "name": None}
            return panels.CustomChart(query, chart_ids[panel.spec], {name: name for name in FIELDS}, panel.strings)

        workspace = _existing_view(folder.view_url(), entity, project) or workspaces.Workspace(entity, project)
        workspace.name = re.sub(r"[^\w .,-]", " ", self.report.title)  # wandb takes no symbols
        workspace.sections = [
            workspaces.Section(name, list(map(build, content)), is_open=name in self.sections)
            for name, content in (self.sections | self.collapsed).items()
            if content
        ]
        workspace.settings = workspaces.WorkspaceSettings(x_axis="step", max_runs=MAX_GROUPS)
        workspace.runset_settings = workspaces.RunsetSettings(
            filters=workspaces.And(workspaces.Metric("ID").isin(run_ids)), groupby=[workspaces.Metric("Group")]
        )
        folder.remember_view(workspace.save().url)
        return workspace.url

    def _lines(self, name: str, chart: charts.Chart) -> list[TablePanel]:
        shared = {"xlabel": chart.xlabel, "ylabel": chart.ylabel, "scale": "log" if chart.log_x else "linear"}
        shared |= {"style": chart.style}
        parts = [(title or chart.title or chart.ylabel, points) for title, points in chart.panels]
        return self._panels("lines", name, [(shared | {"title": title}, points) for title, points in parts])

    def _dots(self, name: str, metrics: dict[str, str]) -> list[TablePanel]:
        comparison, parts = self.report.comparison, []
        for column, label in metrics.items():
            for task in comparison.tasks[: charts.MOST_PANELS]:
                rows = [(comparison.label(setting), *setting.mean(column)) for setting in task]
                points = pd.DataFrame(rows, columns=["series", "x", "x_low", "x_high"]).dropna(subset="x")
                parts += [({"title": comparison.title(task[0]), "xlabel": label}, points)] if len(points) else []
        return self._panels("dots", name, parts)

    def _panels(self, spec: str, name: str, parts: list[tuple[dict[str, str], pd.DataFrame]]) -> list[TablePanel]:
        """Put the points of all panels into one table. Each panel picks its own rows."""
        if not parts:
            return []
        table = pd.concat([points.assign(panel=f"p{index}") for index, (_, points) in enumerate(parts)])
        table = table.reindex(columns=FIELDS)
        from_the_end = table.groupby(["panel", "series", "detail"], dropna=False).cumcount(ascending=False)
        self.tables[f"charts/{name}"] = table[from_the_end.to_numpy() % (1 + len(table) // MAX_ROWS) == 0]
        return [
            TablePanel(spec, f"charts/{name}", redact(strings) | {"panel": f"p{index}"})
            for index, (strings, _) in enumerate(parts)
        ]


def _cumulative_distributions(comparison: Comparison) -> charts.Chart:
    """Chart the settings' learned Zs side by side, each with the returns that followed it as its detail."""

    def points(line: list[Setting]) -> pd.DataFrame:
        learned, observed = (charts.quantiles(line[0], name)[::4] for name in ("learned", "observed"))
        parts = [pd.DataFrame({"x": learned, "y": charts.LEVELS[::4]})]
        parts.append(pd.DataFrame({"x": observed, "y": charts.LEVELS[::4][: len(observed)], "detail": "observed"}))
        return pd.concat(parts, ignore_index=True)

    settings = [setting for setting in comparison.settings if len(charts.quantiles(setting, "learned"))]
    chart = charts.Chart("band", "Discounted return (solid: learned Z, dashed: observed)", "Cumulative probability", "")
    return charts.with_panels(chart, comparison, settings, comparison.varied, points)


def _grouped_curves(column: str) -> Any:
    """Return wandb's own plot of each setting's mean, which also follows a run that is still training."""
    return panels.LinePlot(
        title=f"{column}: mean, lowest and highest seed",
        x="step",
        y=[column],
        aggregate=True,
        groupby=panels.Metric("Group"),
        groupby_aggfunc="mean",
        groupby_rangefunc="minmax",
        max_runs_to_show=MAX_GROUPS,
    )


@cache
def chart_specs() -> dict[str, Any]:
    """Return the Vega-Lite specifications, in which wandb fills in `${field:…}` and `${string:…}`."""
    return json.loads(Path(__file__).with_name("wandb_charts.json").read_text(encoding="utf-8"))


def _upload_chart(entity: str, kind: str) -> str:
    """Upload a chart and return its id. The name has the content's hash, so one that exists is the same."""
    name = f"distq-{kind}-{fingerprint(chart_specs()[kind])}"
    with suppress(Exception):  # wandb has no public error for a name that is taken
        wandb.Api().create_custom_chart(entity, name, f"distq {kind}", "vega2", "private", chart_specs()[kind])
    return f"{entity}/{name}"


def _existing_view(url: str | None, entity: str, project: str) -> Any:
    """Return the view at this URL, unless it is another project's or has been deleted."""
    if url and urlparse(url).path.endswith(f"/{entity}/{project}"):
        try:
            return workspaces.Workspace.from_url(url)
        except ValueError as error:
            if "not found" not in str(error):
                raise
    return None
