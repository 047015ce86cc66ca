"""Which version of a user's own code and data a run used. `identity.versions` covers distq and its libraries."""

import ast
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import file_digest, sha256
from importlib import metadata
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from itertools import islice
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from distq.errors import ConfigError
from distq.storage.identity import fingerprint, plain_content

# Under `env` and `agent`, the hash of each local module and data file, and the version of each installed package.
Provenance = dict[str, dict[str, str]]

NO_USER_CODE: Provenance = {"env": {}, "agent": {}}  # also that of a run that recorded none
COVERED = {"distq", "torch", "pytorch_lightning", "numpy", "gymnasium", "ale_py", *sys.stdlib_module_names}
# These keys name neither code nor data, or what they name has a hash of its own.
NOT_HASHED = re.compile(
    r"(hardware|logger|code|env\.outputs|data\.observation)\..*|(\w+\.)?name|init|(policy|data)\.path|env\.(game|protocol)"
)
ENV_KEY = re.compile(r"(eval\.)?env\.(kwargs\.)?")
DOTTED_NAME = re.compile(r"[^\W\d]\w*([.:]\w+)+")
MOST_FILES, SMALL_BYTES = 1000, 1_000_000

_written: set[tuple[str, Path]] = set()  # each key and path that an environment wrote to while it was watched


def provenance(config: dict[str, Any], at_launch: Provenance | None = None) -> Provenance:
    """Hash the user's modules, and the files and folders that the config names, less the environment's outputs.

    Folders keep the hashes that they had `at_launch`, since reading them takes long.
    """
    hashes = hash_modules(config)
    _, agent = _texts_by_part(config)
    listed = tuple(f"{name}." for name in config["env"].get("outputs", ()))
    for key, text in _env_texts(config).items():
        if f"{ENV_KEY.sub('', key, 1)}.".startswith(listed):
            continue
        if file := _file(text):
            hashes["env"][key] = _file_digest(file, file.stat().st_ctime_ns)
        elif digest := at_launch["env"].get(f"{key}/") if at_launch else _folder_digest(text):
            hashes["env"][f"{key}/"] = digest
    for key, text in agent.items():
        if not key.startswith("callbacks.") and (file := _file(text)):  # a callback's paths are where it writes
            hashes["agent"][key] = _file_digest(file, file.stat().st_ctime_ns)
    return hashes


def hash_modules(config: dict[str, Any]) -> Provenance:
    """Hash the user's modules. A loaded module keeps its first hash, since that is the code that runs."""
    (env, agent), (modules, _) = _texts_by_part(config), _registration(config)
    held_out_modules, _ = _registration({"env": config.get("eval", {}).get("env", {})})
    return {
        "env": _code([*modules, *held_out_modules, *_dotted_names(env), *_loaded_in_check(config)]),
        "agent": _code(_dotted_names(agent)),
    }


@contextmanager
def watching_outputs(config: dict[str, Any]) -> Iterator[None]:
    """Note which of the paths that the environment's keys name are created or changed meanwhile."""
    texts = _env_texts(config)
    before = {key: _modified(text) for key, text in texts.items()}
    yield
    _written.update((key, Path(text).absolute()) for key, text in texts.items() if _modified(text) != before[key])


def outputs(config: dict[str, Any]) -> tuple[str, ...]:
    """Return `env.outputs`, and the other keys whose paths the environment was seen to write to."""
    texts = _env_texts(config)
    seen = [ENV_KEY.sub("", key, 1) for key, text in texts.items() if (key, Path(text).absolute()) in _written]
    return tuple(dict.fromkeys([*config["env"].get("outputs", ()), *seen]))


def named_in(config: dict[str, Any]) -> dict[str, list[str]]:
    """Return the classes and the environment module of the user's that a config names, without looking for them."""
    env, agent = _texts_by_part(config)
    names = {
        "env": [env.get("env.id", "").rpartition(":")[0], env.get("env._target_", "")],
        "agent": _dotted_names(agent),
    }
    return {part: [name for name in names[part] if name and name.partition(".")[0] not in COVERED] for part in names}


def with_current_version(
    earlier: list[Provenance], config: dict[str, Any], same_launch: bool = False
) -> list[Provenance]:
    """Return the versions that a run has trained under, in order, if it trains on now."""
    now = provenance(config, earlier[-1] if same_launch else None)
    return earlier if earlier[-1:] == [now] else [*earlier, now]


def stored_versions(stored: dict[str, Any]) -> list[Provenance]:
    """Return the versions in a result or in a checkpoint's history."""
    return stored.get("user_code") or [NO_USER_CODE]


def differing(versions: list[Provenance], parts: Iterable[str] = ("env", "agent")) -> list[str]:
    """Return the modules, packages and files in which these versions are not all the same."""
    entries = {(part, name) for version in versions for part in parts for name in version[part]}
    return sorted({name for part, name in entries if len({version[part].get(name) for version in versions}) > 1})


def refuse_modules_in(folder: Path, saved: Any) -> None:
    """Raise if any text in saved data names a module inside `folder`, since importing that would run it.

    A module that the caller has already imported is one that they trust.
    """
    for key, text in _texts(saved):
        for name, file in _module_files(text.partition(":")[0]):
            places = (file.absolute(), file.parent.resolve(), file.resolve())
            if name not in sys.modules and any(place.is_relative_to(folder.resolve()) for place in places):
                raise ConfigError(
                    f"{text} would run {file}, which came with the run. If you trust it, move it out of {folder}",
                    key.removeprefix("config."),
                )


def _texts(values: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, str | Path):
            yield f"{prefix}{key}", str(value)
        elif isinstance(value, list | tuple | dict):
            yield from _texts(value if isinstance(value, dict) else dict(enumerate(value)), f"{prefix}{key}.")


def _texts_by_part(config: dict[str, Any]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the environment's texts by key, and the agent's."""
    texts = {key: text for key, text in _texts(config) if not NOT_HASHED.fullmatch(key)}
    env = {key: text for key, text in texts.items() if ENV_KEY.match(key)}
    return env, {key: text for key, text in texts.items() if key not in env}


def _env_texts(config: dict[str, Any]) -> dict[str, str]:
    """Return the environment's texts by key: those that it was registered with, and over them the config's."""
    return _registration(config)[1] | _texts_by_part(config)[0]


def _registration(config: dict[str, Any]) -> tuple[list[str], dict[str, str]]:
    """Return the names of the code behind `env.id`, and the texts among the arguments that it was registered with."""
    from distq.envs.registered import load_entry  # it imports PyTorch, for which `--help` should not wait

    try:
        spec, creator = load_entry(config["env"]["id"])
    except Exception:  # there is no id, or making the environment meets the same error and explains it
        return [], {}
    creator = getattr(creator, "func", creator)
    entry = spec.entry_point if isinstance(spec.entry_point, str) else f"{creator.__module__}.{creator.__name__}"
    names = [
        config["env"]["id"].rpartition(":")[0],
        entry,
        *(wrapper.entry_point for wrapper in spec.additional_wrappers),
    ]
    return [name.replace(":", ".") for name in names], dict(_texts(spec.kwargs, "env.kwargs."))


def _loaded_in_check(config: dict[str, Any]) -> tuple[str, ...]:
    """Return the user's modules that the environment loaded in its start-up check, whatever named them."""
    from distq.envs.base import Environment

    with suppress(ValueError):  # opening it for training meets the same error
        return Environment.build(config["env"]).behaviour().modules
    return ()


def _dotted_names(texts: dict[str, str]) -> list[str]:
    return [text.replace(":", ".") for text in texts.values() if DOTTED_NAME.fullmatch(text) and not _file(text)]


def _file(text: str) -> Path | None:
    with suppress(OSError, RuntimeError):  # not every text can be a path
        if (path := Path(text).expanduser().absolute()).is_file() and path.stat().st_size:  # a lock holds no data
            return path
    return None


def _files_in(text: str) -> dict[Path, os.stat_result]:
    """Return a folder's first files, in a fixed order. The folder that the launch is in holds no data."""

    def walk(folder: Path) -> Iterator[Path]:
        for parent, folders, names in os.walk(folder):
            folders.sort()
            yield from (Path(parent, name) for name in sorted(names) if not name.endswith(".pyc"))

    with suppress(OSError, RuntimeError, ValueError):
        if not Path.cwd().is_relative_to(folder := Path(text).expanduser().resolve()):
            return {path: path.stat() for path in islice(filter(Path.is_file, walk(folder)), MOST_FILES)}
    return {}


def _modified(text: str) -> list[tuple[int, int]] | None:
    """Return what changes when the file or folder is written to, or None if there is none."""
    with suppress(OSError, RuntimeError, ValueError):
        stats = [Path(text).expanduser().stat(), *_files_in(text).values()]
        return [(stat.st_mtime_ns, stat.st_size) for stat in stats]
    return None


def _folder_digest(text: str) -> str | None:
    """Hash the place of each file in the folder, with the content of a small one and the size of a large one."""
    marks = []
    for path, stat in _files_in(text).items():
        content = _file_digest(path, stat.st_ctime_ns) if stat.st_size < SMALL_BYTES else stat.st_size
        marks.append((path.relative_to(Path(text).expanduser().resolve()).as_posix(), content))
    return sha256(repr(marks).encode()).hexdigest()[:12] if marks else None


@cache
def _file_digest(path: Path, changed_at: int) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()[:12]


def _code(names: Iterable[str]) -> dict[str, str]:
    """Hash the modules that these dotted names load, and those that they load in turn."""
    hashes: dict[str, str] = {}
    waiting = list(names)
    while waiting:
        dotted = waiting.pop()
        if dotted.partition(".")[0] in COVERED:
            continue
        if dotted.startswith("__main__.") and dotted not in hashes:
            hashes[dotted], bases = _definition(getattr(sys.modules["__main__"], dotted.split(".")[1], None))
            waiting += bases
        for name, path in _module_files(dotted):
            if release := {"site-packages", "dist-packages"} & {*path.parts} and _release(name.partition(".")[0]):
                hashes[name] = release
                break
            if name not in hashes:
                hashes[name], imports = _source(name, path)
                waiting += imports
    return dict(sorted(hashes.items()))


def _module_files(dotted: str) -> Iterator[tuple[str, Path]]:
    """Yield the files that importing `a.b.Class` would run, without running them."""
    name, *rest = dotted.split(".")
    if name == "__main__" and (script := getattr(sys.modules[name], "__file__", None)) and _file(script):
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
def _definition(definition: Any) -> tuple[str, list[str]]:
    """Return the hash of a class or function that may be a notebook's, which has no file, and its bases' modules."""
    classes = getattr(definition, "__mro__", ())
    members = [
        {name: value for name, value in vars(kind).items() if name[0] != "_" or isinstance(value, FunctionType)}
        for kind in classes
        if kind.__module__ == "__main__"
    ]
    return fingerprint({"members": plain_content(members or definition)}), [kind.__module__ for kind in classes]


@cache
def _release(package: str) -> str | None:
    """Return a package's version, unless it was installed from a folder or a repository, whose edits keep that."""
    distributions = [metadata.distribution(name) for name in _distributions().get(package, [])]
    return distributions[0].version if distributions and not distributions[0].read_text("direct_url.json") else None


_distributions = cache(metadata.packages_distributions)


def _source(name: str, path: Path) -> tuple[str, list[str]]:
    """Return a module's hash and what it loads. They stay with a loaded module's spec, which a reload replaces."""
    if (module := sys.modules.get(name)) is None:
        return _read(name, path)
    memory = vars(module.__spec__ or module)
    if "_distq_source" not in memory:
        digest, imports = _read(name, path)
        held = [value.__name__ for value in vars(module).values() if isinstance(value, ModuleType)]
        # A package also holds whichever of its modules anyone else has loaded.
        outside = [imported for imported in held if not imported.startswith(f"{name}.")]
        memory["_distq_source"] = digest, imports + outside
    return memory["_distq_source"]


def _read(name: str, path: Path) -> tuple[str, list[str]]:
    """Return a hash of the module's syntax tree, less docstrings, and all its imports, also those in functions."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):  # a compiled module, or one in the middle of an edit
        return _file_digest(path, path.stat().st_ctime_ns), []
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
