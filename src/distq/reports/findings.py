"""What a comparison shows, in sentences that claim no more than the seeds do."""

from distq.reports import statistics
from distq.reports.comparison import Comparison
from distq.reports.naming import describe, number
from distq.reports.records import Variant

MOST_RANKINGS = 6  # that get a sentence each


def findings(comparison: Comparison) -> list[str]:
    sentences = []
    if (across := comparison.across_tasks) is not None:
        top = across.iloc[0]
        estimate = _estimate(statistics.Estimate(top["iqm"], top["iqm_low"], top["iqm_high"]))
        sentences.append(f"Over {top['tasks']} task(s), {top['setting']} has the highest normalised IQM, {estimate}.")
        for ranking, scale in zip(comparison.rankings, comparison.scales, strict=True):
            if scale is None:
                sentences.append(f"That leaves out {comparison.title(ranking[0])}, where every run has the same score.")
    sentences += [_finding(comparison, ranking) for ranking in comparison.rankings[:MOST_RANKINGS]]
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
    bias = number(statistics.mean(one.calibration("bias")).value)
    return "The support clips the targets" + (f", and the measured bias of the values is {bias}." if bias else ".")


def _finding(comparison: Comparison, ranking: list[Variant]) -> str:
    where, scored = comparison.title(ranking[0]), [one for one in ranking if one.finished]
    if not scored:
        return f"{where}: no run has finished."
    best = max(scored, key=lambda one: one.scores.mean())
    name, others = comparison.label(best), len(scored) - 1
    score = _estimate(statistics.mean(best.scores))
    if len(best.finished) < len(best.seeds):
        score += f" from {len(best.finished)} of its {len(best.seeds)} seeds"
    worse = sum(comparison.verdict(one) == "worse" for one in scored)
    if not others:
        return f"{where}: {name} scores {score}."
    if worse == others:
        return f"{where}: {name} is best, with {score}. Every other setting is worse."
    rest = f"Of the {others} others, {worse} are worse and {others - worse} unresolved."
    if not worse:
        rest = "The seeds cannot tell any other setting from it."
    return f"{where}: no clear winner. The highest mean is {score}, with {name}. {rest}"


def _estimate(estimate: statistics.Estimate) -> str:
    if not estimate.low <= estimate.high:
        return f"{number(estimate.value)} (one seed, so no interval)"
    return f"{number(estimate.value)} (95% interval {number(estimate.low)} to {number(estimate.high)})"
