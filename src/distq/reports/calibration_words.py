"""An evaluation's calibration in a sentence."""

from collections.abc import Mapping

from distq.reports.naming import number

NEARLY_CERTAIN = 0.02  # `uncertainty`, below which a Z that misses by a hair covers nothing


def calibration_line(row: Mapping[str, float], uncalibrated: str | None) -> str:
    if "calibration/bias" not in row:
        return f"No calibration: {uncalibrated or 'no episode was long enough for its returns to be known'}."
    figures = {name.removeprefix("calibration/"): value for name, value in row.items()}
    bias = f"Its mean is {number(abs(figures['bias']))} too {'high' if figures['bias'] > 0 else 'low'}."
    if "coverage_90" not in figures:
        return f"Calibration: the agent learns no distribution. {bias}"
    error = f"Z is off by {figures['relative_crps']:.1%} of the return's size" if "relative_crps" in figures else None
    if error and figures["uncertainty"] < NEARLY_CERTAIN:
        return f"Calibration: the return is nearly certain, and {error}. {bias}"
    return f"Calibration: Z's 90% interval holds {figures['coverage_90']:.0%} of the returns. {bias}"
