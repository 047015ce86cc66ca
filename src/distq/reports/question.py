"""What a user may ask of a report: which runs, by which measure, and against which setting."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from distq.config.overrides import with_plain_minus
from distq.errors import BadInput, nearest
from distq.reports.naming import HEAD_KEYS, text
from distq.reports.records import SCORE, Variant

ALIASES = {"mean": SCORE, "eval/return": SCORE, "eval_return_mean": SCORE, "support/clipped": "clipped"}
ERRORS = {"sd", "clipped", "crps", "relative_crps", "wasserstein", "floor", "to_fixed_point", "seconds"}
ERRORS |= {"train/loss", "eval/cut"}
IDEALS = {"bias": 0.0, "coverage_50": 0.5, "coverage_90": 0.9, "support/lost_mean": 0.0}  # nearer is better


@dataclass(frozen=True)
class Condition:
    """`KEY=VALUE`, `KEY=VALUE,VALUE` or `KEY!=VALUE`."""

    key: str
    values: str
    negated: bool

    @classmethod
    def parse(cls, flag: str, typed: str, settings: Sequence[Variant]) -> "Condition":
        key, equals, values = with_plain_minus(typed).partition("=")
        if not equals:
            raise BadInput(f"{flag} {typed}: write KEY=VALUE, as in {flag} head=qr")
        known = {"seed", *(name for one in settings for name in one.values)}
        if (name := key.removesuffix("!").strip()) not in known:
            ending = [each for each in known if each.endswith(f".{name}")]
            raise BadInput(
                f"{flag} {typed}: no run has the key {name}.{nearest(name, ending, 0) or nearest(name, known)}"
            )
        return cls(name, values, key.endswith("!"))

    def holds(self, values: dict[str, Any]) -> bool:
        """A head that ignores the key stands for all its values."""
        if self.key not in values:
            return self.negated or self.key.startswith(HEAD_KEYS)
        wanted = [self.values, *self.values.split(",")]
        return any(_equal(values[self.key], each.strip()) for each in wanted) != self.negated


@dataclass(frozen=True)
class Question:
    metric: str = SCORE
    minimize: bool = False
    where: Sequence[str] = ()
    baseline: Sequence[str] = ()

    @property
    def measure(self) -> str:
        """The metric under its name in the tables."""
        return ALIASES.get(self.metric, self.metric.removeprefix("calibration/"))

    @property
    def sign(self) -> int:
        """−1 if lower is better."""
        return -1 if self.minimize or self.measure in ERRORS else 1

    def select(self, settings: list[Variant]) -> list[Variant]:
        """The runs that meet every condition, to be compared by the metric."""
        conditions = [Condition.parse("--where", typed, settings) for typed in self.where]
        for typed, condition in zip(self.where, conditions, strict=True):
            having = [one.values for one in settings if condition.key in one.values]
            if having and not any(map(condition.holds, having)):
                found = ", ".join(sorted({text(values[condition.key]) for values in having}))
                raise BadInput(f"--where {typed}: no run fits. {condition.key} is {found}")
        selected = []
        for one in settings:
            fit = [seed for seed in one.seeds if all(each.holds(one.values | {"seed": seed}) for each in conditions)]
            if fit:
                selected.append(replace(one, seeds={seed: one.seeds[seed] for seed in fit}, metric=self.measure))
        if not selected:
            raise BadInput(f"--where {' '.join(self.where)}: no run fits")
        if self.measure != SCORE and not any(one.finished for one in selected):
            records = [record for one in selected for record in one.seeds.values()]
            names = {name for record in records for name in [*record.figures, *record.columns]}
            valued = sorted(name for name in names if any(run.measure(name) == run.measure(name) for run in records))
            raise BadInput(f"--metric {self.metric}: no finished run has it. They have {', '.join(valued) or 'none'}")
        return selected


def _equal(value: Any, typed: str) -> bool:
    if isinstance(value, int | float) and not isinstance(value, bool):
        with suppress(ValueError):
            return float(typed) == value
    return text(value).replace(" ", "").lower() == typed.replace(" ", "").lower()
