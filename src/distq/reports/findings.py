"""What a comparison shows, in sentences that claim no more than the seeds do."""

from collections import Counter

import numpy as np

from distq.reports import statistics
from distq.reports.comparison import Comparison
from distq.reports.key_findings import KeyFindings
from distq.reports.naming import describe, number
from distq.reports.records import SCORE, Variant

MOST_RANKINGS = 6  # that get sentences


def findings(comparison: Comparison, keys: KeyFindings) -> list[str]:
    sentences = []
    if (across := comparison.across_tasks) is not None:
        top = across.iloc[0]
        estimate = _estimate(statistics.Estimate(top["iqm"], top["iqm_low"], top["iqm_high"]))
        sentences.append(f"Over {top['tasks']} task(s), {top['setting']} has the highest normalised IQM, {estimate}.")
        for ranking, scale in zip(comparison.rankings, comparison.scales, strict=True):
            if scale is None:
                sentences.append(f"That leaves out {comparison.title(ranking[0])}, where every run has the same score.")
    for ranking in comparison.rankings[:MOST_RANKINGS]:
        sentences += _ranking(comparison, ranking, keys)
    if (more := len(comparison.rankings) - MOST_RANKINGS) > 0:
        sentences.append(f"The table has {more} more.")
    records = [record for one in comparison.settings for record in one.seeds.values()]
    failed = sum(record.status == "failed" for record in records)
    unfinished = sum(record.status != "finished" for record in records) - failed
    if failed or unfinished:
        sentences.append(
            f"Of {len(records)} runs, {failed} failed and {unfinished} have not finished; no mean has them."
        )
    return sentences


def problems(comparison: Comparison) -> list[str]:
    """Each failed seed, and each support that needs other bounds."""
    notes = []
    for one in comparison.settings:
        name = describe(one.config, comparison.keys)
        for seed, record in sorted(one.seeds.items()):
            if record.status == "failed":
                notes.append(f"Failed: {name} seed={seed}: {record.result['error']} ({record.path.name}/train.log)")
        if advice := one.advice:
            problem = _clipping(one) if advice["problem"] == "clipped" else advice["message"]
            notes.append(f"{name}: {problem} Try: {advice['overrides']}")
    return notes


def _clipping(one: Variant) -> str:
    """With the table's own figure, which is over all seeds."""
    bias = number(statistics.mean(one.figure("bias")).value)
    return "The support clips the targets" + (f", and the measured bias of the values is {bias}." if bias else ".")


def _ranking(comparison: Comparison, ranking: list[Variant], keys: KeyFindings) -> list[str]:
    """Which keys matter, and then which setting leads."""
    where, scored = comparison.title(ranking[0]), [one for one in ranking if one.finished]
    if comparison.metric != SCORE:
        where += f", by {comparison.metric}"
    if not scored:
        return [f"{where}: no run has finished."]
    first, *rest = [*keys.sentences(ranking), _leader(comparison, scored)]
    traded = [one for one in scored if comparison.verdict(one) == "trade-off"]
    if traded:
        one = max(traded, key=lambda one: abs(_tail(one) - _tail(comparison.standings[one].reference)))
        other = comparison.standings[one].reference
        rest.append(
            f"There is a trade-off: {comparison.label(one)} has a mean of {number(one.scores.mean())} and a worst "
            f"tenth of {number(_tail(one))}, where {comparison.label(other)} has {number(other.scores.mean())} and "
            f"{number(_tail(other))}."
        )
    if cut := np.mean([record.result["evaluation"].get("eval/cut", 0) for one in scored for record in one.finished]):
        rest.append(f"eval.max_steps cut {100 * cut:.3g}% of these episodes, and the scores lack their later rewards.")
    return [f"{where}: {first}", *rest]


def _leader(comparison: Comparison, scored: list[Variant]) -> str:
    best = comparison.best(scored)
    name, score = comparison.label(best), _estimate(statistics.mean(best.scores))
    if len(best.finished) < len(best.seeds):
        score += f" from {len(best.finished)} of its {len(best.seeds)} seeds"
    if len(scored) == 1:
        return f"{name} scores {score}."
    counts = Counter(comparison.verdict(one) for one in scored if comparison.standings[one].reference is not one)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
    tied = sum(one.scores.mean() == best.scores.mean() for one in scored) - 1
    lead = f"The {comparison.superlative} mean is {score}, with {name}{f' and {tied} more' if tied else ''}."
    if comparison.baseline:
        return f"{lead} Against the baseline: {tally or 'none'}."
    if counts.keys() == {"worse"}:
        return f"{name} is best, with {score}. Every other setting is worse."
    if counts.keys() == {"unresolved"}:
        return f"{lead} The seeds cannot tell any other setting from it."
    return f"{lead} The other settings: {tally}."


def _tail(one: Variant) -> float:
    return float(one.figure("cvar_10").mean())


def _estimate(estimate: statistics.Estimate) -> str:
    if not estimate.low <= estimate.high:
        return f"{number(estimate.value)} (one seed, so no interval)"
    return f"{number(estimate.value)} (95% interval {number(estimate.low)} to {number(estimate.high)})"
