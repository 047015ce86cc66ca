"""`distq-exact`: return distributions on a finite MDP, by dynamic programming."""

from pathlib import Path
from typing import Any

from distq.commands import application
from distq.commands.exits import exiting_on_error
from distq.errors import ConfigError
from distq.launch.config.compose import Request
from distq.launch.config.invocation import shown


def main() -> None:
    with exiting_on_error():
        application.main(run, "exact")


def run(request: Request, folder: Path) -> None:
    _answer(dict(request.config), folder)
    print(f"Folder: {shown(folder)}")


def _answer(config: dict[str, Any], folder: Path) -> None:
    # PyTorch is slow to import, and --help does not need it.
    from distq.analysis.exact import theory_figures
    from distq.analysis.exact.answer import Limits, answer
    from distq.launch.config.preflight import Preflight
    from distq.settings import parse_section
    from distq.storage.folder import RunFolder

    stored = RunFolder(folder).config()
    if (stored and "exact" not in stored) or RunFolder(folder).has_training() or any(folder.glob("*/result.json")):
        raise ConfigError(f"{shown(folder)} holds a training run. Use another name.")
    limits = parse_section(Limits, config.pop("exact", {}), "exact")
    if limits.theory:
        print("Figures:", *(path.name for path in theory_figures.draw_all(folder)))
        return
    if config["env"].get("finite_horizon") or config["env"].get("action_mask") is True:
        raise ConfigError("distq-exact solves the table `P`, which knows no env.finite_horizon and no env.action_mask")
    config["env"] = config["env"] | {"action_mask": False}
    checked = Preflight(local=False, training=False).check(config)
    lines = answer(checked.settings, checked.spaces, limits, folder)
    RunFolder(folder).write_config(checked.settings.dump() | {"exact": limits.model_dump()})
    print(*lines, sep="\n")
