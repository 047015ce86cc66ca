"""A table for the terminal, a spreadsheet, Markdown and LaTeX. Users' text stays text in each."""

import re
from collections.abc import Callable, Sequence

import pandas as pd

from distq.evaluation.closing_lines import NEARLY_CERTAIN
from distq.evaluation.intervals import number
from distq.reports.records import CALIBRATION

INTERVALS = {
    "mean": "ci",
    "auc": "auc",
    "gap": "gap",
    "iqm": "iqm",
    "effect": "effect",
}  # a column, and the prefix of its bounds
LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "},
    **{"−": "$-$", "→": r"$\to$", "…": r"\dots{}", "α": r"$\alpha$", "γ": r"$\gamma$", "κ": r"$\kappa$"},
    **{"τ": r"$\tau$"},
}
ABOUT_Z = ["clipped", *(name for name in CALIBRATION if name != "uncertainty")]
IN_A_TERMINAL = ["seeds", "mean", "sd", "cvar_10", "gap", "verdict", "bias", "coverage_90", "relative_crps"]


def readable(table: pd.DataFrame, keys: Sequence[str] = ()) -> pd.DataFrame:
    """Strings, with each interval beside its figure, and without the columns that say nothing."""
    shown = table.apply(lambda column: column.map(number if column.dtype.kind == "f" else str))
    for column, prefix in INTERVALS.items():
        if f"{prefix}_low" in shown:
            low, high = shown.pop(f"{prefix}_low"), shown.pop(f"{prefix}_high")
            shown[column] += (" [" + low + ", " + high + "]").where(low != "", "")
    if "uncertainty" in shown:
        shown.loc[table["uncertainty"] < NEARLY_CERTAIN, ["coverage_50", "coverage_90"]] = "certain"
        del shown["uncertainty"]
    if "seeds" in shown:
        failed = shown.pop("seeds_failed")
        shown["seeds"] += "/" + shown.pop("seeds_planned") + (", " + failed + " failed").where(failed != "0", "")
        shown = shown.drop(columns=["advice"] if "steps" in keys else ["advice", "steps"])
    return shown.loc[:, (shown != "").any()]


def csv(table: pd.DataFrame) -> str:
    def inert(cell: object) -> object:
        """A spreadsheet would run text that starts like a formula."""
        formula = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r"))
        return f"'{cell}" if formula and not re.fullmatch(r"-[\d.]+(e[+-]\d+)?", str(cell)) else cell

    return table.map(inert).rename(columns=inert).to_csv(index=False, float_format="%.10g")


def markdown(shown: pd.DataFrame) -> str:
    def escape(cell: str) -> str:
        return re.sub(r"[\\`*|<>&~$!]|\](?=[(\[])|\b_|_\b", r"\\\g<0>", cell).replace("\n", " ")

    header, *rows = _lines(shown, escape, " | ")
    return "".join(f"| {line} |\n" for line in [header, " | ".join(["---"] * shown.shape[1]), *rows])


def latex(shown: pd.DataFrame, alignment: str) -> str:
    """Needs the booktabs package."""
    # The braces keep a row that starts with [ or * from being read as part of the line break before it.
    header, *rows = (
        f"{{}}{line} \\\\" for line in _lines(shown, lambda cell: cell.translate(str.maketrans(LATEX)), " & ")
    )
    lines = [rf"{{\footnotesize\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}", ""])


def terminal(shown: pd.DataFrame, most_rows: int = 40) -> str:
    """The rows past `most_rows` are left to the files."""
    more = f"\n… and {len(shown) - most_rows} more rows in summary.csv" if len(shown) > most_rows else ""
    return shown.head(most_rows).to_string(index=False) + more


def only(shown: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    return shown[[name for name in shown if name in columns]]


def _lines(shown: pd.DataFrame, escape: Callable[[str], str], separator: str) -> list[str]:
    return [separator.join(map(escape, row)) for row in [shown.columns, *shown.to_numpy()]]
