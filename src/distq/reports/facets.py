"""Sharing a comparison's settings out among the panels of a figure."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from distq.reports.comparison import Comparison, grouped
from distq.reports.records import Variant
from distq.reports.words import Words

MOST_LINES, MOST_PANELS = 6, 12


class Panel(NamedTuple):
    title: str
    settings: list[Variant]

    def settings_by(self, keys: Sequence[str]) -> list[list[Variant]]:
        return grouped(self.settings, lambda one: tuple(one.values.get(key, ...) for key in keys))


class Facets(NamedTuple):
    title: str  # of the whole figure
    panels: list[Panel]
    note: str  # for the caption, if panels were left out


def facets(
    comparison: Comparison, words: Words, settings: Sequence[Variant], keys: Sequence[str], most: int = MOST_PANELS
) -> Facets:
    """A panel for each ranking and each value of `keys`. A head that ignores a key is in the panels of all values."""
    rankings, found = grouped(settings, lambda one: (one.task, one.config["steps"])), []
    for ranking in rankings:
        marks = {one: {(key, one.values[key]) for key in keys if key in one.values} for one in ranking}
        distinct = {frozenset(mark): one for one, mark in marks.items()}
        for mark, example in distinct.items():
            if not any(mark < other for other in distinct):
                lines = [
                    task_title(comparison, words, example) * (len(rankings) > 1),
                    words.setting(example.values, keys),
                ]
                found.append(Panel("\n".join(filter(None, lines)), [one for one in ranking if marks[one] <= mark]))
    title, most = task_title(comparison, words, settings[0]) * (len(rankings) == 1), max(most, len(rankings))
    if len(found) <= most:
        return Facets(title, found, "")
    kept = sorted(np.argsort([_behind(comparison, panel) for panel in found], kind="stable")[:most])
    note = f" These are the {most} panels of {len(found)} with the best settings."
    return Facets(title, [found[index] for index in kept], note)


def line_facets(
    comparison: Comparison, words: Words, settings: Sequence[Variant], keys: Sequence[str]
) -> tuple[Facets, list[str]]:
    """Also the keys that pick a line within a panel. Those are as many as fit, with the head first among them."""
    keys = sorted(keys, key=lambda key: (key == "head", -sum(key in one.values for one in settings)))
    for cut in range(len(keys) + 1):
        found = facets(comparison, words, settings, keys[:cut])
        if max(len(panel.settings_by(keys[cut:])) for panel in found.panels) <= MOST_LINES + 3 * (cut + 1 == len(keys)):
            break
    return found, keys[cut:]


def task_title(comparison: Comparison, words: Words, one: Variant) -> str:
    name = comparison.env_name(one)
    usual = name.replace("_", " ").title().replace("Minatar", "MinAtar") if "game" in one.config["env"] else name
    keys = [key for key in comparison.task_keys(one) if key not in ("env.id", "env.game")]
    details = words.setting(one.values, keys)
    return ", ".join(filter(None, [words.own.get(name, usual), details, f"{one.config['steps']:,} steps"]))


def _behind(comparison: Comparison, panel: Panel) -> float:
    gaps = [-comparison.sign * comparison.standings[one].gap.value for one in panel.settings if one.finished]
    return min(gaps, default=np.inf)
