"""Other people's Atari scores. `data/README.md` gives the sources."""

from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd


@cache
def _table(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(__file__).parent / "data" / f"atari_{name}.csv").set_index("game")


def random_and_human(env: dict[str, Any]) -> tuple[float, float] | None:
    table = _table("human_random")
    if env["name"] != "atari" or env["game"] not in table.index:
        return None
    return table.at[env["game"], "random"], table.at[env["game"], "human"]


def curve(config: dict[str, Any]) -> pd.DataFrame | None:
    """nnabla-rl's curve for this game and head, if the protocol is theirs, up to a little past our last step."""
    table, env = _table("published"), config["env"]
    if env["name"] != "atari" or env["protocol"] != "classic":
        return None
    same = (table.index == env["game"]) & (table["head"] == config["head"]["name"])
    found = table[same & (table["step"] <= 1.5 * config["steps"])]
    return found if len(found) else None
