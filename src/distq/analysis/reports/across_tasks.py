"""Methods over several environments, by the measures of Agarwal et al. (2021). `data/README.md` credits the data."""

from functools import cache
from itertools import combinations
from math import isclose
from pathlib import Path

import numpy as np
import pandas as pd

from distq.analysis.naming import Keys, describe
from distq.analysis.reports import statistics
from distq.analysis.reports.comparison import Comparison, Setting, group
from distq.analysis.reports.frames import SCORE

MOST_PAIRED = 10  # of the best methods, which are compared two by two


class AcrossTasks:
    """`scores` has the normalised scores (task, seed) of each method that has a score on every task, the best first.

    It is empty unless there are several environments, each with one task and something to take its scale from.
    """

    def __init__(self, comparison: Comparison) -> None:
        self.comparison, tasks = comparison, comparison.tasks
        self.scores: dict[Setting, list[np.ndarray]] = {}  # by the method's setting on the first task
        scales = {task[0].task: _scale(task) for task in tasks}
        self.left_out = [task[0] for task in tasks if scales[task[0].task] is None]
        protocols = group(comparison.settings, *(key for key in comparison.task_keys if key.startswith("env")))
        # Scaled by its own seeds alone, a method would score about a half however good it is.
        is_scaled = all(len(task) > 1 or _random_and_human(task[0].keys) for task in tasks)
        if comparison.metric != SCORE or len(protocols) < max(2, len(tasks)) or not is_scaled:
            return
        for method in group(comparison.settings, *comparison.varied):
            if len(method) == len(tasks) > len(self.left_out) and all(setting.results for setting in method):
                self.scores[method[0]] = [
                    (setting.scores - scale[0]) / (scale[1] - scale[0])
                    for setting in sorted(method, key=lambda setting: setting.task)
                    if (scale := scales[setting.task])
                ]
        self.scores = dict(sorted(self.scores.items(), key=lambda item: -statistics.pooled_iqm(*item[1])))
        self.iqms = {method: statistics.stratified(scores) for method, scores in self.scores.items()}

    def table(self) -> pd.DataFrame:
        rows = [
            (self._name(method), len(scores), *self.iqms[method], np.mean([task.mean() for task in scores]))
            for method, scores in self.scores.items()
        ]
        table = pd.DataFrame(rows, columns=["setting", "tasks", "iqm", "iqm_low", "iqm_high", "mean"])
        return table.assign(label=list(map(self.comparison.label, self.scores)))

    def improvements(self) -> pd.DataFrame:
        """Return the probability that a run of one method beats a run of another, on a task drawn at random."""
        rows = [
            (
                *map(self._name, pair),
                *statistics.improvement(*map(self.scores.__getitem__, pair)),
                *map(self.comparison.label, pair),
            )
            for pair in combinations(list(self.scores)[:MOST_PAIRED], 2)
        ]
        estimate = ["probability", "probability_low", "probability_high"]
        return pd.DataFrame(rows, columns=["setting", "against", *estimate, "label", "against_label"])

    def _name(self, method: Setting) -> str:
        return describe(method.keys, self.comparison.varied)


def published_curve(keys: Keys) -> pd.DataFrame:
    """Return nnabla-rl's curve for this game and head, if the protocol is theirs, to a little past our last step."""
    table = _atari_table("published")
    is_same_protocol = keys["env"] == "atari" and keys["env.protocol"] == "classic"
    same = (table.index == keys.get("env.game")) & (table["head"] == keys["head"]) & is_same_protocol
    return table[same & (table["step"] <= 1.5 * keys["steps"])]


def _scale(task: list[Setting]) -> tuple[float, float] | None:
    """Return the scores that become 0 and 1. If all runs score the same, which tells nothing, there are none."""
    scores = np.concatenate([setting.scores for setting in task])
    seen = (scores.min(), scores.max()) if len(scores) and not isclose(scores.min(), scores.max()) else None
    return _random_and_human(task[0].keys) or seen


def _random_and_human(keys: Keys) -> tuple[float, float] | None:
    table = _atari_table("human_random")
    if keys["env"] != "atari" or keys["env.game"] not in table.index:
        return None
    return table.at[keys["env.game"], "random"], table.at[keys["env.game"], "human"]


@cache
def _atari_table(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(__file__).parent / "data" / f"atari_{name}.csv").set_index("game")
