"""The entries of `env.wrappers`."""

from copy import deepcopy
from typing import Any

import gymnasium as gym

from distq.component import find_class
from distq.errors import BadInput

Wrapper = str | dict[str, Any]  # a class's dotted name, or that as `_target_` beside the class's arguments


def wrapped(env: gym.Env, wrappers: list[Wrapper]) -> gym.Env:
    """The first is the innermost. If one fails, the environment is closed."""
    for wrapper in wrappers:
        try:
            env = _wrap(env, {"_target_": wrapper} if isinstance(wrapper, str) else deepcopy(wrapper))
        except BaseException:
            env.close()
            raise
    return env


def _wrap(env: gym.Env, arguments: dict[str, Any]) -> gym.Env:
    if "_target_" not in arguments:
        raise BadInput(f"env.wrappers: {arguments} needs a _target_, which is the wrapper's dotted name")
    name = str(arguments.pop("_target_"))
    try:
        return find_class(name, gym.Wrapper)(env, **_with_tuples(arguments))
    except BadInput as error:
        raise BadInput(f"env.wrappers: {error}") from error
    except (AssertionError, LookupError, TypeError, ValueError) as error:
        raise BadInput(f"env.wrappers: {name} cannot wrap it ({type(error).__name__}: {error})") from error


def _with_tuples(arguments: dict[str, Any]) -> dict[str, Any]:
    """YAML has only lists, and Gymnasium's wrappers insist on a tuple for a shape."""
    return {key: tuple(value) if isinstance(value, list) else value for key, value in arguments.items()}
