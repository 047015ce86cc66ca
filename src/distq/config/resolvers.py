"""Where the config files are, and the resolvers that they use."""

from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from secrets import token_hex
from typing import Any

from omegaconf import DictConfig, OmegaConf

from distq.config import files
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


def head_names(head: Any) -> list[str]:
    """The names under which a head finds its tuned values, in order."""
    if not isinstance(head, dict | DictConfig):
        return []
    return [str(name) for name in (head.get("name"), family(head.get("_target_"))) if name]


def family(target: Any) -> str | None:
    """The name of the shipped head whose class is `target`, or else is its nearest ancestor."""
    shipped = _shipped_heads(CONF)
    if str(target) in shipped:
        return shipped[target]
    with suppress(Exception):  # checking the settings says why it cannot be imported
        ancestors = (f"{kind.__module__}.{kind.__qualname__}" for kind in resolve_name(target).__mro__)
        return next(shipped[ancestor] for ancestor in ancestors if ancestor in shipped)
    return None


@cache
def _shipped_heads(folder: Path) -> dict[str, str]:
    paths = [path for path in folder.glob("head/*.yaml") if files.is_shipped(folder, f"head/{path.stem}")]
    return {head["_target_"]: path.stem for path in paths if "_target_" in (head := files.read(path)[0])}


def _folder(name: Any) -> str:
    return f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{token_hex(2)}" if name is None else folder_name(str(name))


def _tuned(key: str, default: Any = None, *, _root_: DictConfig) -> Any:
    """The environment's value for this head, or for the one that it derives from, or for all, or else `default`."""
    value = OmegaConf.select(_root_, f"tuned.{key}", default=default)
    for name in reversed(head_names(_root_.get("head"))):
        value = OmegaConf.select(_root_, f"tuned[{name}].{key}", default=value)
    return value
