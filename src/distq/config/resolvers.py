"""Where the config files are, and the resolvers that they use."""

from datetime import datetime
from pathlib import Path
from secrets import token_hex
from typing import Any

from omegaconf import DictConfig, OmegaConf

from distq.storage.files import folder_name

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the configs inside the package. A checkout has them at its top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


def register() -> None:
    fresh = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{token_hex(2)}"
    resolvers: dict[str, Any] = {
        "tuned": _tuned,
        "folder": lambda name: fresh if name is None else folder_name(str(name)),
        "negative": lambda value: -value if isinstance(value, int | float) else value,
        "widest": lambda *bounds: max((abs(bound) for bound in bounds if bound is not None), default="???"),
    }
    for name, resolver in resolvers.items():
        OmegaConf.register_new_resolver(name, resolver, replace=True)


def _tuned(key: str, default: Any = None, *, _root_: DictConfig) -> Any:
    """The environment's value for this head, or else its value for all heads, or else `default`."""
    shared = OmegaConf.select(_root_, f"tuned.{key}", default=default)
    return OmegaConf.select(_root_, f"tuned.{_root_.head.get('name')}.{key}", default=shared)
