"""Finding the keys that tell settings apart, and naming a setting by them."""

from collections.abc import Iterable, Sequence
from typing import Any

from distq.storage.identity import identity

GROUPS = ("env", "head", "policy", "target", "replay", "projection")


def setting(config: dict[str, Any]) -> dict[str, Any]:
    """The keys that all seeds of a setting share, as a user types them: `head`, not `head.name`."""
    keys = {key.removesuffix(".name"): value for key, value in identity(config).items() if key != "seed"}
    if "path" in config["policy"]:
        keys["policy.path"] = config["policy"]["path"]
    return {key: str(value) if isinstance(value, list) else value for key, value in keys.items()} | {
        "steps": config["steps"]
    }


def telling_keys(configs: Sequence[dict[str, Any]], swept: Iterable[str] = ()) -> list[str]:
    """The `swept` keys that vary, and then only such others as it takes to tell the settings apart.

    So a learning rate that merely comes with the head, or a Vmin that mirrors Vmax, is left out.
    """
    settings = [setting(config) for config in configs]
    known = dict.fromkeys(key for one in settings for key in one)

    def distinct(keys: list[str]) -> int:
        return len({tuple(one.get(key) for key in keys) for one in settings})

    chosen = [key for key in dict.fromkeys(swept) if distinct([key]) > 1]
    for key in [*GROUPS, "env.game", "env.id", "support.spacing", "support.v_max", "policy.path", *known]:
        if distinct([*chosen, key]) > distinct(chosen):
            chosen.append(key)
    return chosen or ["env", "head"]


def describe(config: dict[str, Any], keys: Iterable[str]) -> str:
    values = setting(config)
    return " ".join(f"{key}={text(values[key])}" for key in keys if key in values) or str(values["head"])


def text(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def number(value: float) -> str:
    """Three significant figures, or all of the whole part. Nothing for NaN."""
    return "" if value != value else f"{value:.0f}" if 100 <= abs(value) < 1e7 else f"{value + 0:.3g}"
