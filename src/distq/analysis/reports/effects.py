"""Which swept keys matter: each one's effect on the score, pooled over the other keys.

A block is a group of settings that differ only in the key under study. Two of its values are compared in the blocks
that have both, and each block counts equally. So neither a head that ignores the key nor a failed seed can pass for
an effect.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, product
from math import comb, nan, prod
from typing import Any, NamedTuple

import numpy as np

from distq.analysis.evaluation.intervals import Estimate
from distq.analysis.reports.labels import V_MAX, V_MIN
from distq.analysis.reports.statistics import contrast

# The chance of a false finding in a whole report, which Bonferroni's rule shares out among all comparisons.
KEYS_ERROR_RATE, PAIRS_ERROR_RATE = 0.04, 0.01
MOST_COMPARISONS = 5000  # of a key's values, or a pair's

Factor = tuple[str, ...]  # a key, or both bounds
Level = tuple[Any, ...]  # their values
Block = dict[Any, "Cell"]  # by the levels of what is studied


class Cell(NamedTuple):
    """One setting. `values` lacks the keys that it ignores."""

    values: dict[str, Any]
    by_seed: np.ndarray  # a score for each of the comparison's seeds, or NaN

    @property
    def scores(self) -> np.ndarray:
        return self.by_seed[~np.isnan(self.by_seed)]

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
    held: Sequence[Factor] = ()  # factors that only some of its levels have, each at its best

    @property
    def matters(self) -> bool:
        return any(difference.estimate.excludes_zero for difference in self.differences)

    @property
    def largest(self) -> Difference | None:
        """Return the largest difference, among the significant ones if there are any."""
        resolved = [difference for difference in self.differences if difference.estimate.excludes_zero]
        return max(resolved or self.differences, key=lambda difference: abs(difference.estimate.value), default=None)

    @property
    def bound(self) -> float:
        """Return the size that no difference's interval exceeds, or NaN if the seeds give no interval."""
        return float(np.abs([difference.estimate[1:] for difference in self.differences] or [(nan, nan)]).max())


def effects(cells: Sequence[Cell], keys: Sequence[str], sign: int = 1, tasks: int = 1) -> list[Effect]:
    """Return the effects of the varied keys and of interacting pairs, by share. `sign` is −1 if lower is better."""
    factors = _factors(cells, keys)
    cells, pairs = [cell for cell in cells if len(cell.scores)], list(combinations(factors, 2))
    estimated = [_effect(cells, factors, (key,), sign, KEYS_ERROR_RATE / tasks / len(factors)) for key in factors]
    interactions = [_effect(cells, factors, pair, sign, PAIRS_ERROR_RATE / tasks / len(pairs)) for pair in pairs]
    estimated += [effect for effect in interactions if effect.matters]
    return sorted(estimated, key=lambda effect: (not effect.matters, -np.nan_to_num(effect.share)))


def _factors(cells: Sequence[Cell], keys: Sequence[str]) -> list[Factor]:
    """Return a factor for each varied key. Bounds that are swept in pairs form one factor."""

    def count(*some: str) -> int:
        return len({tuple(cell.values[key] for key in some) for cell in cells if {*some} <= cell.values.keys()})

    varying = [key for key in keys if count(key) > 1]
    bounds = sorted((key for key in varying if key in (V_MIN, V_MAX)), key=lambda key: -count(key))
    if len(bounds) == 2 and count(*bounds) == count(bounds[0]):
        return [tuple(bounds), *((key,) for key in varying if key not in bounds)]
    return [(key,) for key in varying]


def _effect(
    all_cells: Sequence[Cell], factors: list[Factor], studied: tuple[Factor, ...], sign: int, error_rate: float
) -> Effect:
    cells = [cell for cell in all_cells if all(cell.level(factor) is not None for factor in studied)]
    others = [factor for factor in factors if factor not in studied]
    # A head must not be blamed for the worst values of a key that the other head does not have.
    held = [other for other in others if any(_is_only_in_some_levels(cells, other, factor) for factor in studied)]
    for other in held:
        error_rate /= len({cell.level(other) for cell in cells} - {None}) or 1  # any of them might have been the best
        cells = _at_best(cells, studied, other, sign)

    blocks: dict[Any, Block] = defaultdict(dict)
    for cell in cells:
        block = blocks[tuple(cell.level(other) for other in others if other not in held)]
        block[tuple(map(cell.level, studied))] = cell
    levels: list[list[Any]] = [list(dict.fromkeys(cell.level(factor) for cell in cells)) for factor in studied]
    if not 0 < prod(comb(len(values), 2) for values in levels) <= MOST_COMPARISONS:
        return Effect(studied)
    comparisons = {
        pairs: usable
        for pairs in product(*(combinations(values, 2) for values in levels))
        if (usable := [block for block in blocks.values() if all(corner in block for _, corner in _corners(pairs))])
    }
    usual = float(np.mean([cell.scores.var(ddof=1) for cell in all_cells if len(cell.scores) > 1] or [0]))
    differences = [_difference(*item, sign, error_rate / len(comparisons), usual) for item in comparisons.items()]
    return Effect(studied, _explained_variance(all_cells, list(blocks.values()), levels), differences, held)


def _difference(pairs: Any, blocks: list[Block], sign: int, error_rate: float, usual_variance: float) -> Difference:
    """Estimate the difference between these levels, with the worse level first."""
    signs, corners = zip(*_corners(pairs), strict=True)
    scores = np.array([[block[corner].by_seed for corner in corners] for block in blocks])
    estimate = contrast(np.array(signs), scores, error_rate, usual_variance)
    if sign * estimate.value > 0:
        return Difference((pairs[0][::-1], *pairs[1:]), -estimate)
    return Difference(pairs, estimate)


def _explained_variance(all_cells: Sequence[Cell], blocks: list[Block], levels: list[list[Any]]) -> float:
    """Return η², the fraction of variance explained, from the blocks that have every level."""
    corners = list(product(*levels))
    if not (complete := [block for block in blocks if len(block) == len(corners)]):
        return nan
    means = np.mean([[block[corner].scores.mean() for corner in corners] for block in complete], 0)
    explained = means.reshape([len(values) for values in levels])
    for axis in range(len(levels)):
        explained = explained - explained.mean(axis, keepdims=True)
    total = np.var([cell.scores.mean() for cell in all_cells]) + np.mean([cell.scores.var() for cell in all_cells])
    return float(len(complete) * np.square(explained).sum() / len(all_cells) / total) if total else 0.0


def _corners(pairs: Sequence[tuple[Level, Level]]) -> list[tuple[int, tuple[Level, ...]]]:
    """Return the signs and the levels of a difference's terms."""
    signed = product(*(zip((1, -1), pair, strict=True) for pair in pairs))
    return [(prod(sign for sign, _ in corner), tuple(level for _, level in corner)) for corner in signed]


def _is_only_in_some_levels(cells: Sequence[Cell], factor: Factor, studied: Factor) -> bool:
    """Return whether some levels of `studied` have the factor, and others never do."""
    having = {cell.level(studied) for cell in cells if cell.level(factor) is not None}
    return bool(having) and any(cell.level(studied) not in having for cell in cells)


def _at_best(cells: Sequence[Cell], studied: tuple[Factor, ...], factor: Factor, sign: int) -> list[Cell]:
    """Return, for each studied level, the cells at its best level of `factor`."""
    groups: dict[Any, dict[Level | None, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        groups[tuple(map(cell.level, studied))][cell.level(factor)].append(cell)
    best = [
        max(group.values(), key=lambda alike: sign * np.mean([cell.scores.mean() for cell in alike]))
        for group in groups.values()
    ]
    return [cell for alike in best for cell in alike]
