"""Keys and values as a paper would print them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from distq.analysis.evaluation.intervals import minus
from distq.analysis.naming import GROUPS, Keys, brief

ATOMS, V_MIN, V_MAX = "head.num_atoms", "support.v_min", "support.v_max"
NAMES = {  # of keys and metrics
    ATOMS: "Atoms",
    V_MIN: "Vmin",
    V_MAX: "Vmax",
    "head.kappa": "κ",
    "policy.alpha": "α",
    "agent.gamma": "γ",
    "agent.lr": "Learning rate",
    "agent.n_step": "n-step",
    "agent.double": "Double Q",
    "agent.target_every": "Target period",
    "agent.target_tau": "Polyak τ",
    "agent.train_every": "Update period",
    "network.hidden": "Hidden layers",
    "replay.capacity": "Replay capacity",
    "code.agent": "Code",
    "code.env": "Environment's code",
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
OPTIONS = {
    "head": {"c51": "C51", "qr": "QR-DQN", "iqn": "IQN", "fqf": "FQF", "dqn": "DQN"},
    "policy": {"greedy": "Greedy", "cvar": "CVaR", "step_cvar": "Stepwise CVaR", "uniform": "Uniform policy"},
    "replay": {"uniform": "Uniform replay", "prioritized": "Prioritized replay"},
    "target": {"bellman": "Bellman", "munchausen": "Munchausen"},
    "recipe": {"modern": "Modern recipe", "paper": "Paper's recipe", "null": "No recipe"},
    "exploration": {"epsilon_greedy": "ε-greedy"},
}


@dataclass(frozen=True)
class Labels:
    given: Mapping[str, str]  # the user's words for keys, metrics and values

    def key(self, key: str) -> str:
        section, _, rest = key.partition(".")
        words = (rest or section).replace("kwargs.", "").replace(".", " ").replace("_", " ")
        words = f"evaluation {words.removeprefix('env ')}" if section == "eval" else words
        return self.given.get(key) or NAMES.get(key) or words.capitalize()

    def metric(self, name: str) -> str:
        return self.given.get(name) or NAMES.get(name, name)

    def environment(self, name: str) -> str:
        """Return its label, which the user may give by id, game or preset: `CartPole-v1`, `pong` or `cartpole`."""
        is_game = name.startswith(("atari ", "minatar "))
        usual = name.replace("_", " ").title().replace("Minatar", "MinAtar") if is_game else name
        return self.given.get(name) or self.given.get(name.split()[-1].partition("-v")[0].lower()) or usual

    def value(self, key: str, value: Any) -> str:
        typed = brief(value)
        if value is None and key in (V_MIN, V_MAX):
            return "auto"
        if isinstance(value, int | float) and not isinstance(value, bool):
            return minus(f"{value:,}" if isinstance(value, int) and abs(value) >= 10_000 else f"{value:g}")
        return self.given.get(typed) or OPTIONS.get(key, {}).get(typed, typed)

    def bounds(self, keys: Keys) -> str:
        if keys[V_MIN] is None and keys[V_MAX] is None:
            return "auto"
        return f"[{self.value(V_MIN, keys[V_MIN])}, {self.value(V_MAX, keys[V_MAX])}]"

    def setting(self, keys: Keys, names: Iterable[str]) -> str:
        """Return words such as "C51, 51 atoms, Support [−10, 10]", for the keys with these names that it has."""
        return ", ".join(self.phrases(keys, names))

    def phrases(self, keys: Keys, names: Iterable[str]) -> list[str]:
        phrases = []
        present = [name for name in names if name in keys]
        for key in sorted(present, key=lambda name: (name != "head", name not in GROUPS)):
            value = self.value(key, keys[key])
            if key in GROUPS or brief(keys[key]) in self.given:  # a name needs no word before it
                phrases.append(value)
            elif key in (V_MIN, V_MAX) and key not in self.given:
                phrases.append(f"{self.key('support')} {self.bounds(keys)}")
            elif key == ATOMS and key not in self.given:
                phrases.append(f"{value} atoms")
            else:
                is_symbol = len(self.key(key)) == 1
                phrases.append(f"{self.key(key)}{' = ' if is_symbol else ' '}{value}")
        return list(dict.fromkeys(phrases))
