"""Hashes of a user's files, folders, modules and objects, which are equal in every process."""

import ast
import inspect
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import file_digest, sha256
from importlib import metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from itertools import islice
from numbers import Number
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from distq.storage.identity import fingerprint

# The version of these packages is recorded by `identity.versions`.
KNOWN_PACKAGES = {"distq", "torch", "pytorch_lightning", "numpy", "gymnasium", "ale_py", *sys.stdlib_module_names}
MAX_FILES = 1000  # in a folder
SMALL_BYTES = 1_000_000


def as_file(text: str) -> Path | None:
    """Return the file that a string names. An empty file, such as a lock, holds no data and does not count."""
    with suppress(OSError, RuntimeError):  # not every string can be a path
        if (path := Path(text).expanduser().absolute()).is_file() and path.stat().st_size:
            return path
    return None


def hash_file(path: Path) -> str:
    return _cached_file_hash(path, path.stat().st_ctime_ns)


@cache
def _cached_file_hash(path: Path, changed_at: int) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()[:12]


def hash_folder(text: str) -> str | None:
    """Hash the relative path of each file in a folder, with the content of a small one and the size of a large one."""
    entries = []
    for path, stat in _files_in(text).items():
        content = hash_file(path) if stat.st_size < SMALL_BYTES else stat.st_size
        entries.append((path.relative_to(Path(text).expanduser().resolve()).as_posix(), content))
    return sha256(repr(entries).encode()).hexdigest()[:12] if entries else None


def file_stamps(text: str) -> list[tuple[int, int]] | None:
    """Return the modification times and sizes of a file or of a folder's files, or None if there is no such path."""
    with suppress(OSError, RuntimeError, ValueError):
        stats = [Path(text).expanduser().stat(), *_files_in(text).values()]
        return [(stat.st_mtime_ns, stat.st_size) for stat in stats]
    return None


def _files_in(text: str) -> dict[Path, os.stat_result]:
    """Return a folder's first files, in a fixed order. The working directory and its parents count as empty."""

    def walk(folder: Path) -> Iterator[Path]:
        for parent, folders, names in os.walk(folder):
            folders.sort()
            yield from (Path(parent, name) for name in sorted(names) if not name.endswith(".pyc"))

    with suppress(OSError, RuntimeError, ValueError):
        if not Path.cwd().is_relative_to(folder := Path(text).expanduser().resolve()):
            return {path: path.stat() for path in islice(filter(Path.is_file, walk(folder)), MAX_FILES)}
    return {}


def hash_imports(names: Iterable[str]) -> dict[str, str]:
    """Hash the modules that these dotted names load, and those that they load in turn."""
    hashes: dict[str, str] = {}
    pending = list(names)
    while pending:
        dotted = pending.pop()
        if dotted.partition(".")[0] in KNOWN_PACKAGES:
            continue
        if dotted.startswith("__main__.") and dotted not in hashes:
            hashes[dotted], bases = _hash_definition(getattr(sys.modules["__main__"], dotted.split(".")[1], None))
            pending += bases
        for name, path in module_files(dotted):
            is_installed = "site-packages" in path.parts or "dist-packages" in path.parts
            if is_installed and (release := _package_version(name.partition(".")[0])):
                hashes[name] = release
                break
            if name not in hashes:
                hashes[name], imports = _hash_module(name, path)
                pending += imports
    return dict(sorted(hashes.items()))


def module_files(dotted: str) -> Iterator[tuple[str, Path]]:
    """Yield the files that importing `a.b.Class` would run, without running them."""
    name, *rest = dotted.split(".")
    if name == "__main__" and (script := getattr(sys.modules[name], "__file__", None)) and as_file(script):
        yield name, Path(script)
        return
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):  # no module can have this name
        return
    for part in [*rest, None]:
        if spec is None:
            return
        if spec.origin and spec.has_location and Path(spec.origin).is_file():
            yield name, Path(spec.origin)
        name = f"{name}.{part}"
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations or [])) if part else None


@cache
def _hash_definition(definition: Any) -> tuple[str, list[str]]:
    """Hash a class or function of `__main__`, which in a notebook has no file. Also return its bases' modules."""
    classes = getattr(definition, "__mro__", ())
    members = [
        {name: value for name, value in vars(kind).items() if name[0] != "_" or isinstance(value, FunctionType)}
        for kind in classes
        if kind.__module__ == "__main__"
    ]
    return fingerprint({"members": _plain_content(members or definition)}), [kind.__module__ for kind in classes]


@cache
def _package_version(package: str) -> str | None:
    """Return a package's version. One installed from a folder or a repository has none, since edits would keep it."""
    distributions = [metadata.distribution(name) for name in _distributions().get(package, [])]
    return distributions[0].version if distributions and not distributions[0].read_text("direct_url.json") else None


_distributions = cache(metadata.packages_distributions)


def _hash_module(name: str, path: Path) -> tuple[str, list[str]]:
    """Return a module's hash and imports. They are cached on a loaded module's spec, which a reload replaces."""
    if (module := sys.modules.get(name)) is None:
        return _hash_source(name, path)
    cached = vars(module.__spec__ or module)
    if "_distq_source" not in cached:
        digest, imports = _hash_source(name, path)
        modules = [value.__name__ for value in vars(module).values() if isinstance(value, ModuleType)]
        # A package also holds whichever of its modules anyone else has loaded.
        outside = [imported for imported in modules if not imported.startswith(f"{name}.")]
        cached["_distq_source"] = digest, imports + outside
    return cached["_distq_source"]


def _hash_source(name: str, path: Path) -> tuple[str, list[str]]:
    """Hash a module's syntax tree without its docstrings. Also return its imports, including those in functions."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):  # a compiled module, or one in the middle of an edit
        return hash_file(path), []
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    imports = []
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                imports += [alias.name for alias in aliases]
            case ast.ImportFrom(module=module, names=aliases, level=level):
                with suppress(ImportError):  # a relative import with no package, as a fallback may have
                    base = resolve_name("." * level + (module or ""), package)
                    imports += [f"{base}.{alias.name}" for alias in aliases]
            case ast.Module() | ast.ClassDef() | ast.FunctionDef() if ast.get_docstring(node) is not None:
                del node.body[0]
    return sha256(ast.unparse(tree).encode()).hexdigest()[:12], imports


def describe_callback(callback: object) -> str:
    """Return a callback's class name and a hash of its methods and arguments.

    If it does not store its arguments under their own names, all its attributes are hashed instead.
    """
    kind, attributes = type(callback), vars(callback)
    parameters = inspect.signature(kind).parameters
    names = parameters if parameters.keys() <= attributes.keys() else attributes
    methods = [method for base in kind.__mro__ for method in vars(base).values() if isinstance(method, FunctionType)]
    content = {
        "methods": _plain_content(methods),
        "arguments": _plain_content({name: attributes[name] for name in names}),
    }
    return f"{kind.__name__}#{fingerprint(content)[:6]}"


def _plain_content(value: Any) -> Any:
    """Reduce `value` to plain data that is equal in every process. Other objects give only their class name."""
    match value:
        case FunctionType():
            captured = [cell.cell_contents for cell in value.__closure__ or () if cell != CellType()]
            numbers = [item for item in captured if isinstance(item, int | float | str)]
            return _plain_content([value.__code__, value.__defaults__, numbers])
        case CodeType():
            return [value.co_code.hex(), value.co_names, _plain_content(value.co_consts)]
        case dict():
            return {str(key): _plain_content(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain_content(item) for item in value]
        case set() | frozenset():
            return sorted(str(_plain_content(item)) for item in value)
        case _ if hasattr(value, "tolist") and not isinstance(value, type):  # an array or a tensor
            return _plain_content(value.tolist())
        case None | Number() | str() | Path():
            return str(value)
    return type(value).__name__
