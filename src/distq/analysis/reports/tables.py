"""A comparison's tables, for a spreadsheet, the terminal, Markdown and LaTeX. Users' text stays text in each."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from distq.analysis.evaluation.closing_lines import NEARLY_CERTAIN
from distq.analysis.evaluation.intervals import Estimate, number, with_interval
from distq.analysis.naming import text, varying_keys
from distq.analysis.reports import statistics
from distq.analysis.reports.comparison import Comparison, Setting, group, keys_of
from distq.analysis.reports.frames import CALIBRATION, KEYS, SCORE, metric_columns

WITH_INTERVALS = ("cvar_10", "cvar_alpha", "auc", "bias", "start_bias", "tail_bias")
EFFECTS = ["key", "share", "verdict", "value", "against", "effect", "effect_low", "effect_high", "bound", "task"]
MOST_LINES, SETTING_WIDTH = 50, 36  # of a LaTeX page, and the characters in a line of its first column
MOST_COLUMNS = 4  # of scores, across a page
LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ", "…": r"\dots{}"},
    **{"−": "$-$", "±": r"$\pm$", "→": r"$\to$", "α": r"$\alpha$", "γ": r"$\gamma$", "ε": r"$\epsilon$"},
    **{"κ": r"$\kappa$", "λ": r"$\lambda$", "τ": r"$\tau$"},
}


class Bold(str):
    """A cell that is printed in bold."""


def ranked(comparison: Comparison) -> list[Setting]:
    return [setting for task in comparison.tasks for setting in comparison.ranked(task)]


def summary(comparison: Comparison) -> pd.DataFrame:
    """Return a row for each setting: task by task, from the best mean down."""
    table = pd.DataFrame([_summary_row(comparison, setting) for setting in ranked(comparison)])
    unknown = [name for name in (*CALIBRATION, "cvar_alpha") if table[name].isna().all()]
    return table.drop(columns=[name + end for name in unknown for end in ("", "_low", "_high")], errors="ignore")


def _summary_row(comparison: Comparison, setting: Setting) -> dict[str, Any]:
    def metrics(*names: str) -> Iterator[tuple[str, float]]:
        for name in names:
            columns = [name, f"{name}_low", f"{name}_high"] if name in WITH_INTERVALS else [name]
            yield from zip(columns, setting.mean(name), strict=False)

    row = {
        **{key: text(setting.keys.get(key, "")) for key in comparison.columns},
        **({} if comparison.metric == SCORE else {"metric": comparison.metric}),
        "seeds": len(setting.scores),
        "seeds_planned": len(setting.runs),
        "seeds_failed": sum(setting.runs["status"] == "failed"),
        **dict(zip(("mean", "ci_low", "ci_high"), setting.mean(), strict=True)),
        "iqm": statistics.pooled_iqm(setting.scores) if setting.results else np.nan,
        "worst": (min if comparison.sign > 0 else max)(setting.scores, default=np.nan),
        **dict(metrics("sd", "cvar_10", "cvar_alpha", "auc")),
        **dict(zip(("gap", "gap_low", "gap_high"), setting.gap, strict=True)),
        "verdict": setting.verdict,
        **dict(metrics("clipped", *CALIBRATION, "seconds")),
        "steps": setting.keys["steps"],
        "advice": setting.advice["overrides"] if setting.advice else "",
        "label": comparison.label(setting),
    }
    logged = [name for name in metric_columns(comparison.runs) if name not in row and name != SCORE]
    return row | dict(metrics(*logged))


def other_keys(comparison: Comparison) -> pd.DataFrame:
    """Return every key that differs and has no column, such as what comes with a preset or a head."""
    varying = [key for key in varying_keys(keys_of(comparison.settings)) if not key.endswith("._target_")]
    columns = dict.fromkeys([*comparison.columns, *varying])
    rows = [{key: text(setting.keys.get(key, "")) for key in columns} for setting in comparison.settings]
    return pd.DataFrame(rows if len(columns) > len(comparison.columns) else [])


def effects(comparison: Comparison, pairs: bool) -> pd.DataFrame:
    """Return a row for each key, or with `pairs` for each two that interact. Paired bounds get equal rows."""
    rows = []
    for first, *_ in comparison.tasks:
        for effect in comparison.effects.get(first.task, ()):
            if (len(effect.factors) == 2) == pairs:
                levels, estimate = effect.largest or ((), Estimate())
                sides = [" × ".join(" ".join(map(text, pair[side])) for pair in levels) for side in (0, 1)]
                verdict, task = "matters" if effect.matters else "unresolved", comparison.title(first)
                names = [" × ".join(factor[0] for factor in effect.factors)] if pairs else effect.factors[0]
                rows += [[name, effect.share, verdict, *sides, *estimate, effect.bound, task] for name in names]
    for key in [] if pairs else comparison.task_keys:
        rows.append([key, np.nan, "unresolved", *[None] * 6, "its values are different tasks"])
    return pd.DataFrame(rows, columns=EFFECTS)


def methods(comparison: Comparison) -> pd.DataFrame:
    """Return methods by environments, with all in bold that are not worse than the best. Many tasks become rows."""
    cells: dict[str, dict[str, str]] = {}
    short = len(group(comparison.settings, by="environment")) == len(comparison.tasks)
    for first, *others in group(comparison.settings, *comparison.varied):
        for setting in (setting for setting in (first, *others) if setting.results):
            value, low, high = setting.mean()
            cell = with_interval(Estimate(value)) + (f" ± {number((high - low) / 2)}" if low <= high else "")
            task = comparison.labels.environment(setting.environment) if short else comparison.title(setting)
            is_marked = setting.is_among_best and setting.verdict != "not compared"
            cells.setdefault(task, {})[comparison.label(first)] = Bold(cell) if is_marked else cell
    table = pd.DataFrame(cells, dtype=object).fillna("")
    if table.shape[1] > max(MOST_COLUMNS, table.shape[0]):
        return table.T.reset_index(names="Environment")
    return table.reset_index(names="Method", allow_duplicates=True)


def paper_summary(comparison: Comparison) -> pd.DataFrame:
    """Return the summary's main columns, and the rows that fit a page."""
    rows: list[dict[str, str]] = []
    lines = 0
    for setting in ranked(comparison):
        keys = [key for key in comparison.task_keys if len(comparison.tasks) > 1]
        name = ", ".join([*comparison.labels.phrases(setting.keys, keys), comparison.label(setting)])
        if (lines := lines + 1 + len(name) // SETTING_WIDTH) > MOST_LINES:
            rows.append({"Setting": f"and {len(comparison.settings) - len(rows)} more"})
            break
        row = {"Setting": name, "Seeds": str(len(setting.scores))}
        row[comparison.labels.metric(comparison.metric)] = with_interval(setting.mean())
        if comparison.metric == SCORE and (tail := with_interval(setting.mean("cvar_10"))):
            row["Worst tenth"] = tail
        rows.append(row | {"Verdict": setting.verdict})
    table = pd.DataFrame(rows).fillna("")
    return table[sorted(table, key=lambda name: name == "Verdict")]


def readable(table: pd.DataFrame, comparison: Comparison) -> pd.DataFrame:
    """Return strings, with each interval beside its value, and without the columns that say nothing."""
    shown = table.apply(lambda column: column.map(number if column.dtype.kind == "f" else str))
    for prefix in [name.removesuffix("_low") for name in shown if name.endswith("_low")]:
        if (column := "mean" if prefix == "ci" else prefix) in shown and f"{prefix}_high" in shown:
            low, high = shown.pop(f"{prefix}_low"), shown.pop(f"{prefix}_high")
            shown[column] += (" [" + low + ", " + high + "]").where(low != "", "")
    if "uncertainty" in shown:
        shown.loc[table["uncertainty"] < NEARLY_CERTAIN, ["coverage_50", "coverage_90"]] = "certain"
    if "seeds" in shown:
        failed = shown.pop("seeds_failed")
        shown["seeds"] += "/" + shown.pop("seeds_planned") + (", " + failed + " failed").where(failed != "0", "")
    for name, label in [("setting", "label"), ("against", "against_label")]:
        if name in shown and label in shown:
            shown[name] = shown[label]
    for key in {*shown} & {"seed"}.union(*comparison.runs[KEYS]):
        shown[key] = shown[key].replace(dict(comparison.options.label))
    hidden = ["uncertainty", "advice", "label", "against_label", *({"steps"} - {*comparison.columns})]
    return shown.loc[:, (shown != "").any()].drop(columns=hidden, errors="ignore")


def csv(table: pd.DataFrame) -> str:
    def escape_formula(cell: object) -> object:
        """Quote text that a spreadsheet would run as a formula."""
        is_formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r"))
        return f"'{cell}" if is_formula and not re.fullmatch(r"-[\d.]+(e[+-]\d+)?", str(cell)) else cell

    return table.map(escape_formula).rename(columns=escape_formula).to_csv(index=False, float_format="%.10g")


def markdown_text(cell: str) -> str:
    escaped = re.sub(r"[\\`*|<>&~$!]|\](?=[(\[])|\b_|_\b", r"\\\g<0>", cell).replace("\n", " ")
    return f"**{escaped}**" if isinstance(cell, Bold) else escaped


def markdown(table: pd.DataFrame) -> str:
    rows = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "".join(f"| {' | '.join(map(markdown_text, row))} |\n" for row in rows)


def latex(table: pd.DataFrame) -> str:
    """Return the table as LaTeX, which needs the booktabs package."""

    def escape(cell: str) -> str:
        escaped = cell.translate(str.maketrans(LATEX))
        return rf"\textbf{{\boldmath {escaped}}}" if isinstance(cell, Bold) else escaped

    wraps = any(len(name) > SETTING_WIDTH for name in table.iloc[:, 0])
    alignment = ("p{4.4cm}" if wraps else "l") + "r" * (table.shape[1] - 1)
    # The braces keep a row that starts with [ or * from being read as part of the line break before it.
    header, *rows = (rf"{{}}{' & '.join(map(escape, row))} \\" for row in [table.columns, *table.to_numpy()])
    lines = [rf"{{\footnotesize\begin{{tabular}}{{@{{}}{alignment}@{{}}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}", ""])
