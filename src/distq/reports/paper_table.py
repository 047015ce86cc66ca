"""The summary in LaTeX, cut down to what fits a page."""

import pandas as pd

from distq.reports import statistics, tables
from distq.reports.comparison import Comparison
from distq.reports.frames import ranked
from distq.reports.naming import needed_keys, number
from distq.reports.records import SCORE
from distq.reports.words import Words, minus, with_interval

MOST_LINES = 50  # of a page, in a footnote's size
SETTING_WIDTH = 36  # characters in a line of the first column


def paper_table(comparison: Comparison, words: Words) -> str:
    """`summary.csv` has every row and column."""
    settings = ranked(comparison)
    keys = needed_keys([one.values for one in settings], comparison.keys) or ["head"]
    rows: list[dict[str, str]] = []
    lines = 0
    for one in settings:
        name = words.setting(one.values, keys)
        if (lines := lines + 1 + len(name) // SETTING_WIDTH) > MOST_LINES:
            rows.append({"Setting": f"and {len(settings) - len(rows)} more"})
            break
        row = {"Setting": name, "Seeds": str(len(one.finished))}
        row[words.metric(comparison.metric)] = with_interval(statistics.mean(one.scores))
        if comparison.metric == SCORE:
            row["Worst tenth"] = minus(number(statistics.mean(one.figure("cvar_10")).value))
        rows.append(row | {"Verdict": comparison.verdict(one)})
    table = pd.DataFrame(rows).fillna("")
    wraps = table["Setting"].str.len().max() > SETTING_WIDTH
    return tables.latex(table, f"@{{}}{'p{4.4cm}' if wraps else 'l'}{'r' * (table.shape[1] - 2)}l@{{}}")
