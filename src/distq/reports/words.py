"""Keys and values as a paper would print them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from distq.reports.naming import SELF_EXPLAINING, brief, number
from distq.reports.statistics import Estimate

ATOMS, V_MIN, V_MAX = "head.num_atoms", "support.v_min", "support.v_max"
KEYS = {
    ATOMS: "Atoms",
    V_MIN: "Vmin",
    V_MAX: "Vmax",
    "support.spacing": "Spacing",
    "head.kappa": "κ",
    "policy.alpha": "CVaR α",
    "agent.gamma": "γ",
    "agent.lr": "Learning rate",
    "agent.n_step": "n-step",
    "agent.double": "Double Q",
    "agent.target_every": "Target period",
    "agent.target_tau": "Polyak τ",
    "agent.train_every": "Update period",
    "network.hidden": "Hidden layers",
    "replay.capacity": "Replay capacity",
    "env": "Environment",
    "env.id": "Environment",
    "code.agent": "Code",
    "code.env": "Environment's code",
}
METRICS = {
    "score": "Final score",
    "auc": "Mean score while learning",
    "sd": "Deviation of scores",
    "cvar_10": "Worst tenth of scores",
    "crps": "CRPS",
    "relative_crps": "CRPS / mean return",
    "wasserstein": "Wasserstein distance to the true Z",
    "eval/return": "Evaluation score",
    "train/return": "Training score",
}
HEADS = {"c51": "C51", "qr": "QR-DQN", "iqn": "IQN", "fqf": "FQF", "dqn": "DQN"}

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Words:
    own: Mapping[str, str] = field(default_factory=dict)  # the user's words for keys, metrics and values

    def key(self, key: str) -> str:
        section, *rest = key.split(".")
        usual = " ".join(rest[1:] if rest[:1] == ["kwargs"] else rest) or section
        return self.own.get(key) or KEYS.get(key) or usual.replace("_", " ").capitalize()

    def metric(self, name: str) -> str:
        return self.own.get(name) or METRICS.get(name, name)

    def value(self, key: str, value: Any) -> str:
        typed = brief(value)
        if isinstance(value, str) and typed in self.own:
            return self.own[typed]
        if value is None and key in (V_MIN, V_MAX):
            return "auto"
        if isinstance(value, int | float) and not isinstance(value, bool):
            return minus(f"{value:,}" if isinstance(value, int) and abs(value) >= 10_000 else f"{value:g}")
        return HEADS.get(typed, typed) if key == "head" else typed

    def bounds(self, values: Values) -> str:
        if values[V_MIN] is None and values[V_MAX] is None:
            return "auto"
        return f"[{self.value(V_MIN, values[V_MIN])}, {self.value(V_MAX, values[V_MAX])}]"

    def setting(self, values: Values, keys: Iterable[str]) -> str:
        """Such as "C51, 51 atoms, Support [−10, 10]". Nothing, if the setting has none of the keys."""
        return ", ".join(self.phrases(values, keys))

    def phrases(self, values: Values, keys: Iterable[str]) -> list[str]:
        phrases = []
        for key in sorted((key for key in keys if key in values), key=lambda key: key not in SELF_EXPLAINING):
            value = self.value(key, values[key])
            if key in (V_MIN, V_MAX) and key not in self.own:
                phrases.append(f"{self.key('support')} {self.bounds(values)}")
            elif key == ATOMS and key not in self.own:
                phrases.append(f"{value} atoms")
            else:
                phrases.append(value if key in SELF_EXPLAINING else f"{self.key(key)} {value}")
        return list(dict.fromkeys(phrases))


def minus(figure: str) -> str:
    return f"−{figure[1:]}" if figure.startswith("-") else figure


def with_interval(estimate: Estimate) -> str:
    value, low, high = (minus(number(each)) for each in estimate)
    return f"{value} [{low}, {high}]" if low else value
