"""Where the config files are, and the resolvers that they use."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from secrets import token_hex
from typing import Any

from omegaconf import DictConfig, OmegaConf

from distq.errors import BadInput
from distq.storage.files import folder_name

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the configs inside the package. A checkout has them at its top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


def register() -> None:
    resolvers: dict[str, Any] = {
        "tuned": _tuned,
        "negative": lambda value: -value if isinstance(value, int | float) else value,
        "widest": lambda *bounds: max((abs(bound) for bound in bounds if bound is not None), default="???"),
    }
    for name, resolver in resolvers.items():
        OmegaConf.register_new_resolver(name, resolver, replace=True)
    OmegaConf.register_new_resolver("folder", _folder, replace=True, use_cache=True)  # one fresh name for a launch


def head_class(target: Any) -> Any:
    """Return the class that a head's `_target_` names. If there is none, checking the settings says why."""
    from distq.heads.base import Head  # it imports PyTorch, for which `--help` should not wait

    with suppress(BadInput):
        return Head.locate({"_target_": target})
    return Head


def head_names(head: Any) -> list[str]:
    """Return the names under which a head finds its tuned values, in order."""
    if not isinstance(head, dict | DictConfig):
        return []
    return [str(head.get("name")), *head_class(head.get("_target_")).tuned_as]


def _folder(name: Any) -> str:
    return f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{token_hex(2)}" if name is None else folder_name(str(name))


def _tuned(key: str, default: Any = None, *, _root_: DictConfig) -> Any:
    """The environment's value for this head, or for the one that it derives from, or for all, or else `default`."""
    value = OmegaConf.select(_root_, f"tuned.{key}", default=default)
    for name in reversed(head_names(_root_.get("head"))):
        value = OmegaConf.select(_root_, f"tuned[{name}].{key}", default=value)
    return value
