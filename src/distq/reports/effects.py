"""Which swept keys matter: each one's effect on the score, pooled over the other keys.

A block is a group of settings that differ only in the key under study. Only blocks that have all its values count,
and each counts equally. So neither a head that ignores the key nor a failed seed can pass for an effect.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, product
from math import comb, nan, prod
from typing import Any, NamedTuple

import numpy as np

from distq.reports.statistics import Estimate, contrast

# The chance of a false finding in a whole report, which Bonferroni's rule shares out among all comparisons.
KEYS_ERROR_RATE, PAIRS_ERROR_RATE = 0.04, 0.01
MOST_COMPARISONS = 2000  # of a pair's values

Factor = tuple[str, ...]  # a key, and any that move with it
Level = tuple[Any, ...]  # their values


class Cell(NamedTuple):
    """One setting. `values` lacks the keys that it ignores."""

    values: dict[str, Any]
    scores: np.ndarray

    def level(self, factor: Factor) -> Level | None:
        return tuple(self.values.get(key) for key in factor) if factor[0] in self.values else None


class Difference(NamedTuple):
    """For one factor, the mean at its first level less that at its second. For two, a difference of those."""

    levels: tuple[tuple[Level, Level], ...]  # for each factor
    estimate: Estimate


class Effect(NamedTuple):
    factors: tuple[Factor, ...]  # one, or two that may interact
    share: float = nan  # of the variance of all scores
    differences: Sequence[Difference] = ()
    held: Sequence[tuple[Factor, Level]] = ()  # factors that only some of its levels have, each at its best

    @property
    def matters(self) -> bool:
        return any(each.estimate.excludes_zero for each in self.differences)

    @property
    def largest(self) -> Difference | None:
        """Among those that the seeds resolve, if they resolve any."""
        candidates = [each for each in self.differences if each.estimate.excludes_zero] or self.differences
        return max(candidates, key=lambda each: abs(each.estimate.value), default=None)

    @property
    def bound(self) -> float:
        """What no difference exceeds. NaN if the seeds give no interval."""
        return float(np.abs([each.estimate[1:] for each in self.differences] or [(nan, nan)]).max())


def effects(cells: Sequence[Cell], keys: Sequence[str], sign: int = 1, rankings: int = 1) -> list[Effect]:
    """Of each key that varies and each pair that interacts, by falling share. `sign` is −1 if lower is better."""
    factors = _factors(cells, keys)
    cells, pairs = [cell for cell in cells if len(cell.scores)], list(combinations(factors, 2))
    found = [_effect(cells, factors, (one,), sign, KEYS_ERROR_RATE / rankings / len(factors)) for one in factors]
    interactions = [_effect(cells, factors, pair, sign, PAIRS_ERROR_RATE / rankings / len(pairs)) for pair in pairs]
    found += [effect for effect in interactions if effect.matters]
    return sorted(found, key=lambda effect: (not effect.matters, -np.nan_to_num(effect.share)))


def _factors(cells: Sequence[Cell], keys: Sequence[str]) -> list[Factor]:
    """A key whose value follows from another's, as when bounds are swept in pairs, joins that one."""

    def count(*some: str, having: Sequence[str]) -> int:
        present = [cell.values for cell in cells if all(key in cell.values for key in having)]
        return len({tuple(values[key] for key in some) for values in present})

    def follows(key: str, leader: str) -> bool:
        both = (key, leader)
        return count(key, having=both) > 1 and count(*both, having=both) == count(leader, having=both)

    factors: list[Factor] = []
    for key in sorted((key for key in keys if count(key, having=[key]) > 1), key=lambda key: -count(key, having=[key])):
        if leaders := [index for index, factor in enumerate(factors) if follows(key, factor[0])]:
            factors[leaders[0]] += (key,)
        else:
            factors.append((key,))
    return factors


def _effect(
    everything: Sequence[Cell], factors: list[Factor], studied: tuple[Factor, ...], sign: int, error_rate: float
) -> Effect:
    cells = [cell for cell in everything if all(cell.level(factor) is not None for factor in studied)]
    others, held = [factor for factor in factors if factor not in studied], []
    for other in [factor for factor in others if any(_comes_and_goes(cells, factor, each) for each in studied)]:
        # Else a head would be blamed for the worst values of a key that its rival does not have.
        means = _pooled_means(cells, other)
        best = max(means, key=lambda level: sign * means[level])
        cells, error_rate = [cell for cell in cells if cell.level(other) in (best, None)], error_rate / len(means)
        others.remove(other)
        held.append((other, best))

    levels = [list(dict.fromkeys(cell.level(factor) for cell in cells)) for factor in studied]
    blocks: dict[Any, dict[Any, np.ndarray]] = defaultdict(dict)
    for cell in cells:
        blocks[tuple(map(cell.level, others))][tuple(map(cell.level, studied))] = cell.scores
    whole = [block for block in blocks.values() if len(block) == prod(map(len, levels))]
    comparisons = prod(comb(len(each), 2) for each in levels)
    if not whole or not 0 < comparisons <= MOST_COMPARISONS:
        return Effect(studied)

    means = np.array([[block[corner].mean() for corner in product(*levels)] for block in whole]).mean(0)
    table = dict(zip(product(*levels), means, strict=True))
    differences = []
    for chosen in product(*(combinations(each, 2) for each in levels)):
        pairs: list[Any] = list(chosen)
        if sign * sum(weight * table[corner] for weight, corner in _corners(pairs)) > 0:  # the worse level goes first
            pairs[0] = pairs[0][::-1]
        terms = [(weight / len(whole), block[corner]) for weight, corner in _corners(pairs) for block in whole]
        differences.append(Difference(tuple(pairs), contrast(terms, error_rate / comparisons)))

    explained = means.reshape([len(each) for each in levels])
    for axis in range(len(levels)):
        explained = explained - explained.mean(axis, keepdims=True)
    total = np.var([cell.scores.mean() for cell in everything]) + np.mean([cell.scores.var() for cell in everything])
    share = len(whole) * np.square(explained).sum() / len(everything) / total if total else 0.0
    return Effect(studied, float(share), differences, held)


def _corners(pairs: Sequence[tuple[Level, Level]]) -> list[tuple[int, tuple[Level, ...]]]:
    """The signs and the levels of a difference's terms."""
    signed = product(*(zip((1, -1), pair, strict=True) for pair in pairs))
    return [(prod(sign for sign, _ in corner), tuple(level for _, level in corner)) for corner in signed]


def _comes_and_goes(cells: Sequence[Cell], factor: Factor, studied: Factor) -> bool:
    """Whether some levels of `studied` have the factor, and others never do."""
    having = {cell.level(studied) for cell in cells if cell.level(factor) is not None}
    return bool(having) and any(cell.level(studied) not in having for cell in cells)


def _pooled_means(cells: Sequence[Cell], factor: Factor) -> dict[Level, float]:
    means = defaultdict(list)
    for cell in cells:
        if (level := cell.level(factor)) is not None:
            means[level].append(cell.scores.mean())
    return {level: float(np.mean(each)) for level, each in means.items()}
