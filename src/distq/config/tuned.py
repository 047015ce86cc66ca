"""The `tuned` table, in which an environment's file gives values that may differ by head."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from distq.errors import BadInput, nearest


def entries_read(formula: str) -> list[str]:
    """The entries that an interpolation looks up. A part that is itself interpolated is `*`."""
    return re.findall(r"\$\{tuned:\s*([\w.*]+)", re.sub(r"\$\{(oc\.select:)?[\w.,]+\}", "*", formula))


def is_read(entry: str, wanted: Iterable[str], heads: Iterable[str]) -> bool:
    """Whether `entry` is one of `wanted`, for all heads or for one of `heads`."""
    head, _, rest = entry.partition(".")
    return any(fnmatchcase(entry, name) or (head in heads and fnmatchcase(rest, name)) for name in wanted)


def check_entry(entry: str, wanted: set[str], heads: set[str], keys: Iterable[str]) -> None:
    """Refuse an entry that nothing would ever read. `keys` are the config's own."""
    if is_read(entry, wanted, heads):
        return
    scope, _, name = entry.rpartition(".")
    names = sorted(one for one in wanted if "." not in one)
    if name in names:
        raise BadInput(f"tuned.{entry}: no head has the name {scope}. The heads are {', '.join(sorted(heads))}.")
    key = next((key for key in keys if key.endswith(f".{name}") or key == name), None)
    hint = f" Set {key} itself, for all heads." if key else nearest(name, names)
    raise BadInput(f"tuned.{entry}: `tuned` holds only {', '.join(names)}.{hint}")
