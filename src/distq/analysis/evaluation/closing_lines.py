"""What a run and `distq-evaluate` print about an evaluation. A metric that has no interval is left out."""

from collections.abc import Callable, Mapping
from math import ceil
from typing import Any

import numpy as np

from distq.analysis.evaluation import intervals
from distq.analysis.evaluation.intervals import Estimate, number

NEARLY_CERTAIN = 0.02  # `uncertainty`, below which a Z that misses by a hair covers nothing
USUAL_ALPHA = 0.1
BIASED_Z = "the target is shaped, so Z is biased and is not the distribution of the real return"
MOST_UNCOVERED = 0.05  # the share of a log's episodes in which a policy may take an action that the log hardly has


def closing_lines(result: Mapping[str, Any]) -> list[str]:
    """Return the lines to print for a finished run's result, or for a `Summary.result`."""
    if "estimate" in result:
        return [*_log_coverage(result), *_held_out(result), *_log_estimate(result)]
    return [*_log_coverage(result), *_calibration(result), *_exact_tail(result), *_tail(result), _score(result)]


def _log_coverage(result: Mapping[str, Any]) -> list[str]:
    row = result["evaluation"]
    if "data/uncovered" not in row:
        return []
    share = f"in {row['data/rare_actions']:.1%} of the logged states, and {row['data/uncovered']:.0%} of the episodes"
    doubt = " Do not trust its Z." if row["data/uncovered"] > MOST_UNCOVERED else ""
    return [f"The policy takes an action that the log hardly has {share}.{doubt}"]


def _held_out(result: Mapping[str, Any]) -> list[str]:
    estimates = _estimates(result, "held_out/")
    if "bias" not in estimates:
        return []
    lines = [f"On {result['estimate']['held_out']:,} held-out episodes:"]
    lines.append(f"  Z's mean less its target's, summed over an episode, is {_with_interval(estimates['bias'])}.")
    if coverage := estimates.get("coverage_90"):
        lines.append(f"  Z's 90% interval holds {_with_interval(coverage, '{:.0%}'.format)} of the targets.")
    return lines


def _log_estimate(result: Mapping[str, Any]) -> list[str]:
    estimate, lines = result["estimate"], []
    if estimate["logged"] is not None:
        lines.append(f"The logged episodes have a mean discounted return of {number(estimate['logged'])}.")
    if estimate["unsound"]:
        return [*lines, f"No estimate: {estimate['unsound']}."]
    tail = f", and {number(estimate['cvar'])} in the worst {100 * estimate['alpha']:g}%" if "cvar" in estimate else ""
    mean = f"Estimate: a mean discounted return of {number(result['eval_return_mean'])}{tail}"
    return [*lines, f"{mean}. Several seeds give its interval: -m seed=0,1,2,3,4"]


def _score(result: Mapping[str, Any]) -> str:
    scores = np.array(result.get("eval_scores", ()))
    line = f"Score: {_precise(result['eval_return_mean'])}"
    if len(scores) == 1:
        line += ", from one episode, which gives no interval"
    elif len(scores) and not np.ptp(scores):
        line += f" in each of {len(scores):,} episodes"
    elif len(scores):
        line += f" {_interval(intervals.mean(scores))}, the mean of {len(scores):,} episodes"
    if cut := result["evaluation"].get("eval/cut"):
        line += f". {cut:.0%} of the episodes were cut at eval.max_steps, and their later rewards are missing"
    return line


def _tail(result: Mapping[str, Any]) -> list[str]:
    scores, alpha = np.array(result.get("eval_scores", ())), result.get("alpha") or USUAL_ALPHA
    if alpha == 1 or len(scores) < 2 or not np.ptp(scores):
        return []
    name, tail = f"The worst {100 * alpha:g}% of the episodes", intervals.cvar(scores, alpha)
    if tail.has_interval:
        return [f"{name} score {_with_interval(tail)}."]
    if result.get("alpha"):
        return [f"{name} have no figure: that takes eval.episodes={ceil(intervals.FEWEST_IN_TAIL / alpha)} or more."]
    return []


def _exact_tail(result: Mapping[str, Any]) -> list[str]:
    row = result["evaluation"]
    if "risk/best_cvar" not in row:
        return []
    best = _precise(row["risk/best_cvar"])
    line = f"No policy's discounted return has a CVaR above {best} at α = {result['alpha']:g}."
    return [f"{line} This agent's is exactly {_precise(row['risk/cvar'])}." if "risk/cvar" in row else line]


def _calibration(result: Mapping[str, Any]) -> list[str]:
    row = result["evaluation"]
    if "calibration/bias" not in row:
        cause = result.get("uncalibrated") or "no episode was long enough for its returns to be known"
        return [f"No calibration: {cause}."]
    estimates = _estimates(result, "calibration/")
    if "bias" not in estimates:
        return ["No calibration: it has no interval. distq-evaluate gives one, from two episodes or more."]
    if "relative_crps" in estimates and row["calibration/uncertainty"] < NEARLY_CERTAIN:
        error = _with_interval(estimates["relative_crps"], lambda share: f"{number(100 * share)}%")
        fit = f"the return is nearly certain, and Z is off by {error} of the return's size"
    elif "coverage_90" in estimates:
        fit = f"Z's 90% interval holds {_with_interval(estimates['coverage_90'], '{:.0%}'.format)} of the returns"
    else:
        fit = "the agent learns no distribution"
    predicted = f"where Z's mean is {number(row['calibration/start_mean'])}"
    lines = [
        f"Calibration: {fit}.",
        f"  Z's mean less the return is {_with_interval(estimates['bias'])} over all states.",
        f"  At the start it is {_with_interval(estimates['start_bias'])}, {predicted}.",
    ]
    if "tail_bias" in estimates:
        predicted = f"where Z's is {number(row['calibration/start_cvar'])}"
        bias = _with_interval(estimates["tail_bias"])
        lines.append(f"  For the start's CVaR at α = {result['alpha']:g} it is {bias}, {predicted}.")
    return lines


def _estimates(result: Mapping[str, Any], prefix: str) -> dict[str, Estimate]:
    """Return the metrics that have an interval, by their names without `prefix`."""
    row = result["evaluation"]
    return {name.removeprefix(prefix): Estimate(row[name], *ends) for name, ends in result.get("intervals", {}).items()}


def _precise(value: float) -> str:
    """Format to four significant figures, or with the whole integer part."""
    return number(value) if abs(value) >= 1000 else f"{value:.4g}"


def _with_interval(estimate: Estimate, write: Callable[[float], str] = number) -> str:
    return f"{write(estimate.value)} {_interval(estimate, write)}"


def _interval(estimate: Estimate, write: Callable[[float], str] = number) -> str:
    return f"(95% interval {write(estimate.low)} to {write(estimate.high)})"
