"""From format 1 to format 2.

Format 1 had other names and layouts for weights, Adam's moments in one row, and fewer config keys.
"""

import re
from copy import deepcopy
from hashlib import sha256
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # a report reads configs, and does not wait for PyTorch
    from torch import Tensor

# What format 1 always did.
ADDED_KEYS: dict[str, Any] = {
    "init": None,
    "optimizer": {"_target_": "torch.optim.Adam", "name": "adam"},
    "exploration": {"_target_": "distq.exploration.epsilon_greedy.EpsilonGreedy", "name": "epsilon_greedy"},
    "recipe": {"name": None, "kind": None},
    "env": {"wrappers": [], "action_mask": False, "channels": None, "finite_horizon": False},
    "agent": {"target_tau": None, "act_averaged": False, "cut_traces": False, "weight_decay": 0.0},
    "actor": {"hidden": [128, 128], "target_entropy": -1.0, "critics": 1, "entropy_bonus": False, "drop": 0.0},
    "network": {
        "encoder_kwargs": {},
        "norm": "none",
        "activation": "relu",
        "noisy_sigma": 0.5,
        "zero_output": False,
        "normalize": False,
    },
    "hardware": {"capture": "auto"},
    "logger": {"_target_": None},
    "callbacks": {},
    "trainer": {"profiler": None, "detect_anomaly": False, "log_every_n_steps": 50},
}
RENAMED_WEIGHTS = [
    (r"^(hidden\.\d+|.*\.net\.convs\.\d+|.*\.net\.filters)\.", r"\1.layer."),
    (r"\.entry\.", ".0."),
    (r"\.(inner|outer)\.0\.", r".2.\1."),
    (r"\.(inner|outer)\.1\.", r".3.\1."),
    (r"^top\.widen\.0\.", "output.widen.layer."),
    (r"^top\.top\.", "output.values."),
    (r"^top\.", "output."),
]
PADDING = 16  # floats, to a multiple of which each parameter's moments were filled


def config(stored: dict[str, Any]) -> dict[str, Any]:
    migrated = dict(stored)
    for key, added in deepcopy(ADDED_KEYS).items():
        migrated[key] = added | stored[key] if key in stored else added
    if isinstance(stored["head"], dict) and stored["head"].get("_target_") == "distq.heads.implicit.Implicit":
        migrated["head"] = {"gate_width": None} | stored["head"]
    if "beta" in stored.get("replay", {}):
        migrated["replay"] = {"priority": "error"} | stored["replay"]
    return migrated


def agent(saved: dict[str, Any]) -> dict[str, Any]:
    """Migrate `last.pt` or `best.pt`. It keeps its hash, by which runs under `policy=saved` know it."""
    weights, policy = saved["weights"], saved["policy"]
    return saved | {
        "config": config(saved["config"]),
        "weights": _weights(weights),
        "sha256": sha256(b"".join(weights[name].numpy().tobytes() for name in sorted(weights))).hexdigest(),
        "returns": [0.0, 0.0],
        "policy": agent(policy) if isinstance(policy, dict) else policy,
    }


def resume(saved: dict[str, Any]) -> dict[str, Any]:
    learner, data, history = saved["learner"], saved["data"], saved["history"]
    tally, actor = learner["tally"], data["actor"]
    sums = learner["grid"].double().new_tensor([tally["count"], *tally["sums"].values()])[:, None]
    return {
        "algorithm": {
            **{key: learner[key] for key in ("grid", "updates", "syncs")},
            **{key: _weights(learner[key]) for key in ("online", "target")},
            "optimizer": _adam(learner["optimizer"], learner["online"]),
            "head": {},
            "metrics": {tuple(tally["sums"]): sums},
        },
        "gradients": [],
        "buffer": data["memory"],
        "sampler": data["sampler"],
        "collector": {
            "envs": actor["games"],
            "exploration": {"rng": actor["exploration"], "state": {"draws": actor["draws"]}},
            "rewards": actor["rewards"],
            "returns": actor["seen"],
            "scores": actor["scores"],
            "lengths": [],
            "is_torn": False,
        },
        "callbacks": {},
        "history": history | {"best": history["best"] and agent(history["best"])},
    }


def _adam(saved: dict[str, "Tensor"], weights: dict[str, "Tensor"]) -> dict[str, Any]:
    lengths = [weight.numel() + -weight.numel() % PADDING for weight in weights.values()]
    moments = {}
    for key in ("exp_avg", "exp_avg_sq"):
        pieces = zip(weights.items(), saved[key].split(lengths), strict=True)
        moments[key] = _weights({name: row[: weight.numel()].view_as(weight) for (name, weight), row in pieces})
    state = {
        name: {"step": saved["step"].clone(), **{key: moment[name] for key, moment in moments.items()}}
        for name in moments["exp_avg"]
    }
    return {"state": state, "groups": []}


def _weights(weights: dict[str, "Tensor"]) -> dict[str, "Tensor"]:
    return {_name(name, weights): _layout(name, weight) for name, weight in weights.items()}


def _name(name: str, weights: dict[str, "Tensor"]) -> str:
    if match := re.fullmatch(r"(.*)\.layers\.(\d+)\.(\w+)", name):
        stream, depth, leaf = match.groups()
        is_last = f"{stream}.layers.{int(depth) + 1}.weight" not in weights
        name = f"{stream}.output.{leaf}" if is_last else f"{stream}.hidden.{depth}.layer.{leaf}"
    for old, new in RENAMED_WEIGHTS:
        name = re.sub(old, new, name)
    return name


def _layout(name: str, weight: "Tensor") -> "Tensor":
    if name.rpartition(".")[2].startswith("bias"):
        return weight.flatten()
    return weight.permute(0, 3, 1, 2) if weight.dim() == 4 else weight.t().contiguous()
