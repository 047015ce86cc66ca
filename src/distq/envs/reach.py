"""The objects that a user's environment can reach: its attributes, its classes and its modules."""

import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from inspect import getmodule
from itertools import islice
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np

SELF = "self"  # starts the name of whatever is found without passing through a class or a module
MOST_OBJECTS, MOST_ITEMS = 20_000, 200  # in all, and of one container
PLAIN = (bool, int, float, str, bytes, np.generic, type(None))


def layers(env: gym.Env) -> list[gym.Env]:
    """The wrappers from the outside in, and then the environment itself."""
    return [env, *layers(env.env)] if isinstance(env, gym.Wrapper) else [env]


def reachable(root: Any) -> Iterator[tuple[str, Any]]:
    """Each object and its dotted name, nearest first. Of installed libraries, only the root's own is entered."""
    homes = {_package(part) for part in (layers(root) if isinstance(root, gym.Env) else [root])}
    queue = deque([(SELF, root)])
    seen: set[int] = set()
    while queue and len(seen) < MOST_OBJECTS:
        name, found = queue.popleft()
        if isinstance(found, PLAIN):
            yield name, found
        elif id(found) not in seen:
            seen.add(id(found))
            if isinstance(found, ModuleType | type):
                name = found.__name__
            yield name, found
            queue.extend((f"{name}.{key}", child) for key, child in _children(found, homes))


def plain_state(env: gym.Env) -> dict[str, Any]:
    """The numbers, texts and arrays that the environment can reach, in a form that `==` compares."""
    state: dict[str, Any] = {}
    for name, found in reachable(env):
        if isinstance(found, PLAIN):
            state[name] = repr(found)  # NaN then equals itself
        elif isinstance(found, np.ndarray):
            state[name] = found.flat[:MOST_OBJECTS].tobytes()
        elif isinstance(found, dict | list | set | deque):
            state[name] = len(found)
    return state


def _children(parent: Any, homes: set[str]) -> Iterator[tuple[Any, Any]]:
    if isinstance(parent, dict):
        yield from islice(parent.items(), MOST_ITEMS)
    elif isinstance(parent, list | tuple | deque):
        yield from enumerate(islice(parent, MOST_ITEMS))
    elif isinstance(parent, partial):
        yield from {"func": parent.func, "args": parent.args, "keywords": parent.keywords}.items()
    elif isinstance(parent, MethodType | BuiltinMethodType):
        yield "owner", parent.__self__
    elif isinstance(parent, gym.Env | gym.Space | SimpleNamespace) or _is_users(_package(parent), homes):
        for key, child in getattr(parent, "__dict__", {}).items():
            if not key.startswith(("__", "_np_random")):
                yield key, child
        if isinstance(parent, FunctionType):
            yield from {"module": getmodule(parent), "defaults": parent.__defaults__}.items()
            for name, cell in zip(parent.__code__.co_freevars, parent.__closure__ or (), strict=True):
                with suppress(ValueError):  # a variable that has no value yet
                    yield name, cell.cell_contents
        elif isinstance(parent, type):
            yield from {"module": getmodule(parent), "bases": parent.__bases__}.items()
        else:
            yield "class", type(parent)


def _package(thing: Any) -> str:
    if isinstance(thing, ModuleType):
        return thing.__name__.partition(".")[0]
    return str((thing if isinstance(thing, type | FunctionType) else type(thing)).__module__).partition(".")[0]


def _is_users(package: str, homes: set[str]) -> bool:
    if package in ("gymnasium", "distq") or package in sys.stdlib_module_names:
        return False
    return package in homes or "-packages" not in repr(sys.modules.get(package))
