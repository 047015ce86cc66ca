"""The effects of a comparison's keys, as sentences and as a table."""

import numpy as np
import pandas as pd

from distq.reports.comparison import Comparison
from distq.reports.effects import Cell, Effect, Factor, Level, effects
from distq.reports.naming import number, text
from distq.reports.records import SCORE, Variant
from distq.reports.statistics import Estimate
from distq.reports.words import ATOMS, V_MAX, V_MIN, Words, with_interval

COLUMNS = ["key", "share", "verdict", "value", "against", "effect", "effect_low", "effect_high", "bound", "task"]


class KeyFindings:
    def __init__(self, comparison: Comparison, words: Words) -> None:
        self.comparison, self.words = comparison, words
        rankings = [ranking for ranking in comparison.rankings if len(ranking) > 1]
        keys, sign = comparison.agent_keys, comparison.sign
        seeds = sorted({seed for one in comparison.settings for seed in one.seeds})

        def cell(one: Variant) -> Cell:
            scores = [one.seeds[seed].measure(one.metric) if seed in one.seeds else np.nan for seed in seeds]
            return Cell(one.values, np.array(scores))

        self.effects = {  # by the first setting of each ranking
            ranking[0]: effects(list(map(cell, ranking)), keys, sign, len(rankings)) for ranking in rankings
        }

    def sentences(self, ranking: list[Variant]) -> list[str]:
        return [self._sentence(effect) for effect in self.effects.get(ranking[0], ())]

    def table(self, pairs: bool) -> pd.DataFrame:
        """A row for each key, or with `pairs` for each two that interact. Paired bounds get equal rows."""
        rows = []
        for first, found in self.effects.items():
            for effect in (effect for effect in found if (len(effect.factors) == 2) == pairs):
                levels, estimate = effect.largest or ((), Estimate())
                sides = [" × ".join(" ".join(map(text, pair[side])) for pair in levels) for side in (0, 1)]
                verdict, task = "matters" if effect.matters else "unresolved", self.comparison.title(first)
                names = [" × ".join(factor[0] for factor in effect.factors)] if pairs else effect.factors[0]
                rows += [[name, effect.share, verdict, *sides, *estimate, effect.bound, task] for name in names]
        apart = [] if pairs else [key for key in self.comparison.axes if key not in self.comparison.agent_keys]
        rows += [[key, np.nan, "unresolved", *[None] * 6, "its values are different tasks"] for key in apart]
        return pd.DataFrame(rows, columns=COLUMNS)

    def _sentence(self, effect: Effect) -> str:
        names, largest = [self._name(factor) for factor in effect.factors], effect.largest
        subject = " and ".join(names)
        subject = subject.replace("the", "The", 1) if subject.startswith("the ") else subject
        if largest is None:
            return f"{subject}: its effect is unknown, since that takes a grid of settings with scores."
        held = f", with the best choice of {' and '.join(map(self._name, effect.held))}" if effect.held else ""
        if not effect.matters:
            if np.isnan(effect.bound):
                return f"{subject}: too few seeds to tell."
            return f"{subject}: no effect larger than {number(effect.bound)}{held}."
        (worse, better), *second = (
            [self._level(factor, level) for level in pair]
            for factor, pair in zip(effect.factors, largest.levels, strict=True)
        )
        value, low, high = largest.estimate
        size = with_interval(Estimate(value, low, high) if value > 0 else Estimate(-value, -high, -low))
        verb = "loses" if self.comparison.metric == SCORE else "is higher by" if value > 0 else "is lower by"
        share = "" if np.isnan(effect.share) else f" That is {effect.share:.0%} of the variance."
        if not second:
            return f"{subject} matters: {worse} {verb} {size} against {better}{held}.{share}"
        where = f"with {names[1]} at {second[0][0]} than at {second[0][1]}"
        return f"{subject} interact: against {better}, {worse} {verb} {size} more {where}{held}.{share}"

    def _name(self, factor: Factor) -> str:
        if {*factor} == {V_MIN, V_MAX}:
            return "the support"
        nouns = {ATOMS: "the atom count", "head": "the head"}
        return " with ".join(self.words.own.get(key) or nouns.get(key) or self.words.key(key) for key in factor)

    def _level(self, factor: Factor, level: Level) -> str:
        if {*factor} == {V_MIN, V_MAX}:
            return self.words.bounds(dict(zip(factor, level, strict=True)))
        return " with ".join(self.words.value(key, value) for key, value in zip(factor, level, strict=True))
