"""Which version of a user's own code and data a run used. `identity.versions` covers distq and its libraries."""

import ast
import os
import re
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
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from distq.errors import BadInput
from distq.storage.identity import flatten

# Under `env` and `agent`, the hash of each local module and data file, and the version of each installed package.
Provenance = dict[str, dict[str, str]]

UNRECORDED: Provenance = {"env": {}, "agent": {}}  # also that of a run with no code but distq's
COVERED = {"distq", "torch", "pytorch_lightning", "numpy", "gymnasium", "ale_py", *sys.stdlib_module_names}
NOT_CODE = re.compile(r"(hardware|logger|code)\..*|(\w+\.)?name|policy\.path|env\.(game|protocol)")
DOTTED_NAME = re.compile(r"[^\W\d]\w*([.:]\w+)+")
MOST_FILES, SMALL_BYTES = 1000, 1_000_000
OUTPUT_WORD = re.compile(r"(log|out|output|save|cache|video|render|tmp|temp)(s|dir|file)?")


class Source(NamedTuple):
    digest: str
    imports: list[str]


def provenance(config: dict[str, Any], at_launch: Provenance | None = None) -> Provenance:
    """Call it as soon as the config is parsed: a module that is loaded keeps the hash that it first had.

    Folders keep the hashes that they had `at_launch`, since the run itself may write to them.
    """
    env, agent = _parts(config)
    modules, defaults = _registration(env.pop("env.id", ""))
    env = flatten(defaults, "env.kwargs.") | env
    return {"env": _code([*modules, *_dotted_names(env)]) | _data(env, at_launch), "agent": _code(_dotted_names(agent))}


def named_in(config: dict[str, Any]) -> dict[str, list[str]]:
    """The classes and the environment module of the user's that a config names, without looking for them."""
    env, agent = _parts(config)
    module = env.pop("env.id", "").rpartition(":")[0]
    names = {"env": [module, env.get("env._target_", "")], "agent": _dotted_names(agent)}
    return {
        part: [name for name in found if name and name.partition(".")[0] not in COVERED]
        for part, found in names.items()
    }


def extended(earlier: list[Provenance], config: dict[str, Any], same_launch: bool = False) -> list[Provenance]:
    """The versions that a run has trained under, in order, if it trains on now."""
    now = provenance(config, earlier[-1] if same_launch else None)
    return earlier if earlier[-1:] == [now] else [*earlier, now]


def recorded(stored: dict[str, Any]) -> list[Provenance]:
    """The versions in a result or in a checkpoint's history."""
    return stored.get("user_code") or [UNRECORDED]


def differing(versions: list[Provenance], parts: Iterable[str] = ("env", "agent")) -> list[str]:
    """The modules, packages and files in which these versions are not all the same."""
    entries = {(part, name) for version in versions for part in parts for name in version[part]}
    return sorted({name for part, name in entries if len({version[part].get(name) for version in versions}) > 1})


def refuse_modules_in(folder: Path, saved: Any) -> None:
    """Refuse saved data in which any text names a module inside `folder`, since importing that would run it.

    A module that the caller has already imported is one that they trust.
    """
    for key, text in _texts(saved):
        for name, file in _module_files(text.partition(":")[0]):
            places = (file.absolute(), file.parent.resolve(), file.resolve())
            if name not in sys.modules and any(place.is_relative_to(folder.resolve()) for place in places):
                raise BadInput(
                    f"{text} would run {file}, which came with the run. If you trust it, move it out of {folder}",
                    key.removeprefix("config."),
                )


def _module_files(dotted: str) -> Iterator[tuple[str, Path]]:
    """Yield the files that importing `a.b.Class` would run, without running them."""
    name, *rest = dotted.split(".")
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):  # no module has this name, or it is `__main__`
        return
    for part in [*rest, None]:
        if spec is None:
            return
        if spec.origin and spec.has_location:
            yield name, Path(spec.origin)
        name = f"{name}.{part}"
        spec = PathFinder.find_spec(part, list(spec.submodule_search_locations or [])) if part else None


def _parts(config: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The environment's keys, and the agent's."""
    values = {key: value for key, value in flatten(config).items() if not NOT_CODE.fullmatch(key)}
    env = {key: value for key, value in values.items() if key.startswith("env.")}
    return env, {key: value for key, value in values.items() if key not in env}


def _registration(env_id: str) -> tuple[list[str], dict[str, Any]]:
    """The modules behind a Gymnasium id, and the arguments that it was registered with.

    They are loaded now, so that the text that is hashed is the text that runs.
    """
    from distq.envs.registered import load_entry  # it imports PyTorch, for which `--help` should not wait

    try:
        spec, creator = load_entry(env_id)
    except Exception:  # there is no id, or making the environment meets the same error and explains it
        return [], {}
    entry = spec.entry_point if isinstance(spec.entry_point, str) else getattr(creator, "func", creator).__module__
    entries = [env_id.rpartition(":")[0], entry, *(wrapper.entry_point for wrapper in spec.additional_wrappers)]
    return [name.partition(":")[0] for name in entries], spec.kwargs


def _texts(values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, str | Path):
            yield key, str(value)
        elif isinstance(value, list | tuple | dict):
            yield from _texts(flatten(value if isinstance(value, dict) else dict(enumerate(value)), f"{key}."))  # type: ignore[arg-type]


def _dotted_names(values: dict[str, Any]) -> list[str]:
    return [text.replace(":", ".") for _, text in _texts(values) if DOTTED_NAME.fullmatch(text) and not _file(text)]


def _data(values: dict[str, Any], at_launch: Provenance | None) -> dict[str, str]:
    """By key. A key such as `log_file` names what the environment writes, which changes with every run."""
    inputs = {key: text for key, text in _texts(values) if not any(map(OUTPUT_WORD.fullmatch, re.split("[._]", key)))}
    files = {key: _file_digest(path, path.stat().st_ctime_ns) for key in inputs if (path := _file(inputs[key]))}
    if at_launch is not None:
        return files | {key: digest for key, digest in at_launch["env"].items() if key.endswith("/")}
    return files | {f"{key}/": digest for key in inputs if (digest := _folder_digest(inputs[key]))}


def _files_in(folder: Path) -> Iterator[Path]:
    """In a fixed order, and without walking further than is asked for."""
    for parent, folders, names in os.walk(folder):
        folders.sort()
        yield from (Path(parent, name) for name in sorted(names))


def _folder_digest(text: str) -> str | None:
    """Of its first files: small ones by their content, and others by their size. The launch's own folder is no data."""
    with suppress(OSError, RuntimeError):
        if (folder := Path(text).expanduser().resolve()).is_dir() and not Path.cwd().is_relative_to(folder):
            found = (path for path in _files_in(folder) if path.is_file() and path.suffix != ".pyc")
            facts = {path: path.stat() for path in islice(found, MOST_FILES)}
            marks = [
                (path.name, _file_digest(path, stat.st_ctime_ns) if stat.st_size < SMALL_BYTES else stat.st_size)
                for path, stat in facts.items()
            ]
            return sha256(repr(marks).encode()).hexdigest()[:12]
    return None


def _file(text: str) -> Path | None:
    with suppress(OSError, RuntimeError):  # not every text can be a path
        if (path := Path(text).expanduser().absolute()).is_file() and path.stat().st_size:  # a lock holds no data
            return path
    return None


@cache
def _file_digest(path: Path, changed_at: int) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()[:12]


def _code(names: list[str]) -> dict[str, str]:
    """The modules along these dotted names, and all that they import in turn."""
    found: dict[str, str] = {}
    waiting = list(names)
    while waiting:
        for name, path in _modules_along(waiting.pop()):
            if release := _release(name, path):
                found[name] = release
                break
            if name not in found:
                module = sys.modules.get(name)
                found[name], imports = _loaded(module, name, path) if module else _read(name, path)
                waiting += imports
    return dict(sorted(found.items()))


def _modules_along(dotted: str) -> Iterator[tuple[str, Path]]:
    """The files of `a` and `a.b` for `a.b.Class`, found without running them."""
    name, *rest = dotted.split(".")
    if not name or name in COVERED:
        return
    if module := sys.modules.get(name):
        file, folders = getattr(module, "__file__", None), getattr(module, "__path__", [])
    elif spec := find_spec(name):
        file, folders = spec.origin, spec.submodule_search_locations or []
    else:
        return
    if file and Path(file).is_file():
        yield name, Path(file)
    for part in rest:
        name, folders = f"{name}.{part}", [Path(folder, part) for folder in folders]
        files = [path for folder in folders for path in (folder / "__init__.py", folder.with_suffix(".py"))]
        files += [path for folder in folders for path in folder.parent.glob(f"{part}.*so")]
        yield from [(name, path) for path in files if path.is_file()][:1]


def _release(name: str, path: Path) -> str | None:
    """A package's version, unless it was installed from a folder or a repository, whose edits keep the version."""
    if not {"site-packages", "dist-packages"} & set(path.parts):
        return None
    return _version(name.partition(".")[0])


@cache
def _version(package: str) -> str | None:
    found = [metadata.distribution(name) for name in _distributions().get(package, [])]
    return found[0].version if found and found[0].read_text("direct_url.json") is None else None


_distributions = cache(metadata.packages_distributions)


@cache
def _loaded(module: ModuleType, name: str, path: Path) -> Source:
    return _read(name, path)


def _read(name: str, path: Path) -> Source:
    """Comments, docstrings and layout do not count. An import inside a function does."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):  # a compiled module, or one in the middle of an edit
        return Source(_file_digest(path, path.stat().st_ctime_ns), [])
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    imports = []
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                imports += [alias.name for alias in aliases]
            case ast.ImportFrom(module=module, names=aliases, level=level):
                with suppress(ImportError):  # a relative import with no package, as a fallback may have
                    base = resolve_name("." * level + (module or ""), package)
                    imports += [base, *(f"{base}.{alias.name}" for alias in aliases if alias.name != "*")]
            case ast.Call(func=ast.Name("import_module") | ast.Attribute(attr="import_module"), args=arguments):
                imports += [str(one.value) for one in arguments[:1] if isinstance(one, ast.Constant)]
            case ast.Module() | ast.ClassDef() | ast.FunctionDef() if ast.get_docstring(node) is not None:
                del node.body[0]
    return Source(sha256(ast.unparse(tree).encode()).hexdigest()[:12], imports)
