"""What is found out about an environment before training: its spaces, and whether it repeats itself."""

import re
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from copy import copy
from itertools import count, islice
from typing import Any, NamedTuple
from zlib import crc32

import gymnasium as gym
import numpy as np
import psutil
from gymnasium.wrappers import TimeLimit

from distq.envs.instance import InProcess, Instance, Step, layers
from distq.envs.masks import SOURCES, find_mask, random_action
from distq.envs.spaces import Spaces
from distq.envs.workers import Worker
from distq.errors import ConfigError, WorkerDied

# A trial lasts until an episode ends after FEWEST_STEPS, which is prime so that no short cycle of episodes fits it.
FEWEST_STEPS, MOST_STEPS = 11, 50
TIME_LIMIT_SEARCH = 20_000  # steps

Copy = Worker | InProcess


class Behaviour(NamedTuple):
    repeats: bool = True  # whether new copies take the same steps from one seed
    conflict: str | None = None  # why two copies cannot be in play at once
    memory: int = 0  # the bytes that a copy's process holds for itself
    modules: tuple[str, ...] = ()  # the user's modules that a copy loaded while it was made and played


def find_spaces(instance: Instance) -> Spaces:
    """Return the declared spaces, with the masks and the horizon that only playing can show."""
    environment, spaces = instance.environment, instance.spaces
    if environment.channels in ("first", "last") and not any(part.is_image for part in spaces.parts):
        raise ConfigError(f"env.channels={environment.channels} leaves it no image of 3 × 3 pixels or more")
    try:
        instance.spaces = spaces.model_copy(update={"masked": _is_masked(instance)})
        horizon = _time_limit(instance) if environment.finite_horizon else None
    except Exception as error:
        _refuse_broken_api(instance, str(error))
        raise
    return instance.spaces.model_copy(update={"horizon": horizon})


def check(
    open_copy: Callable[..., AbstractContextManager[Copy]], spaces: Spaces, alone: bool, retry: bool = True
) -> Behaviour:
    """Play two new copies with the same seeds and actions, and compare. Raise if each is a different task.

    With `alone`, one copy is open at a time. `open_copy(fresh=True)` gives one that has made its own imports.
    """
    conflict, second_trial, has_died = None, None, False
    with _made_again(open_copy()) as first:
        first_trial, memory = first.call("apply", _first_trial)
        modules = first.call("apply", _local_modules)
        if not alone:
            try:
                with open_copy(fresh=True) as second:
                    second_trial = _trial(second, spaces, disturber=first)
                next(_random_play(first, spaces))  # closing one copy may have shut down the simulator of both
            except (Exception, SystemExit) as error:
                conflict = f"two copies cannot be open at once ({error!r})"
                has_died = isinstance(error, WorkerDied)
    if has_died and retry:  # it may have been killed from outside, which says nothing about its copies
        return check(open_copy, spaces, alone, retry=False)
    if second_trial == first_trial and not conflict:
        return Behaviour(memory=memory, modules=modules)

    with _made_again(open_copy(fresh=True)) as last:
        last_trial, its_repeat = _trial(last, spaces), _trial(last, spaces)
    if last_trial == first_trial:
        return Behaviour(True, conflict or "a copy plays differently while another is in play", memory, modules)
    if last_trial == its_repeat:
        raise ConfigError(
            "each new copy is another task, so evaluation would not play the one that was learned. On import and in "
            "the constructor, draw from np.random or random, or give your generator a seed"
        )
    return Behaviour(False, conflict, memory, modules)


@contextmanager
def _made_again(opening: AbstractContextManager[Copy]) -> Iterator[Copy]:
    with ExitStack() as stack:
        try:
            env = stack.enter_context(opening)
        except WorkerDied:
            raise
        except Exception as error:
            cure = "Release the simulator in close()"
            raise ConfigError(f"it cannot be made again after close() ({error}). {cure}") from error
        yield env


def _first_trial(instance: Instance) -> tuple[list[int], int]:
    """Return a trial and this process's memory. Raise if the environment breaks the API or keeps running statistics."""
    try:
        trial = _trial(_Direct(instance), instance.spaces)
    except Exception as error:
        _refuse_broken_api(instance, str(error))
        raise
    for layer in layers(instance.env):
        if _keeps_running_statistics(instance, layer):
            raise ConfigError(
                f"{type(layer).__name__} keeps running statistics, which evaluation and distq.load would not have. "
                "Remove it: network.normalize=true scales observations and is saved, and env.reward_scale rewards"
            )
    return trial, psutil.Process().memory_full_info().uss


def _local_modules(instance: Instance) -> tuple[str, ...]:
    """Return the modules that were loaded since the instance was made, less those of Python and installed packages."""
    installed = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    files = {name: getattr(sys.modules[name], "__file__", None) for name in sys.modules.keys() - instance.modules}
    return tuple(sorted(name for name, file in files.items() if file and not file.startswith(installed)))


class _Direct(NamedTuple):
    """An instance, called from the process that it is in."""

    instance: Instance

    def call(self, method: str, *args: Any) -> Any:
        return getattr(self.instance, method)(*args)


def _trial(env: Copy | _Direct, spaces: Spaces, disturber: Copy | None = None) -> list[int]:
    """Return a checksum of each step. Between them a `disturber` takes a step, or starts another episode."""
    trial = []
    for number, (checksum, step) in enumerate(islice(_random_play(env, spaces), MOST_STEPS), 1):
        trial.append(checksum)
        if step.done and number >= FEWEST_STEPS:
            break
        if disturber is not None:
            if number.bit_count() == 1:
                disturbance = _random_play(disturber, spaces, seed=MOST_STEPS * number)
            next(disturbance)
    return trial


def _random_play(env: Copy | _Direct, spaces: Spaces, seed: int = 0) -> Iterator[tuple[int, Step]]:
    """Yield steps without end, each after a checksum of its episode so far."""
    rng = np.random.default_rng(seed)
    for episode in count(seed):
        state = env.call("reset", episode)
        checksum, done = crc32(state.frame.data), False
        while not done:
            draws = rng.random(len(spaces.action_low) or 1)
            action = 2 * draws - 1 if spaces.is_continuous else random_action(draws[0], spaces.actions, state.legal)
            state = env.call("step", action)
            checksum, done = state.checksum(checksum), state.done
            yield checksum, state


def _is_masked(instance: Instance) -> bool:
    env, wanted, is_continuous = instance.env, instance.environment.action_mask, instance.spaces.is_continuous
    if wanted is False or (is_continuous and wanted == "auto"):
        return False
    if not is_continuous and find_mask(*env.reset(seed=0), env) is not None:
        return True
    if wanted is True:
        raise ConfigError(f"env.action_mask=true needs discrete actions, and at each reset and step {SOURCES}")
    inner = [getattr(layer, "observation_space", None) for layer in layers(env)]
    if any(isinstance(space, gym.spaces.Dict) and "action_mask" in space.spaces for space in inner):
        raise ConfigError(
            'a wrapper hides the observation\'s action_mask. Remove it, or give the mask in info["action_mask"] too'
        )
    return False


def _time_limit(instance: Instance) -> int:
    """Return the limit of Gymnasium's TimeLimit, or else the step at which the environment truncates random play."""
    if limits := [layer._max_episode_steps for layer in layers(instance.env) if isinstance(layer, TimeLimit)]:
        return min(limits)
    for _, step in islice(_random_play(_Direct(instance), instance.spaces), TIME_LIMIT_SEARCH):
        if step.done and not step.terminal:
            return step.length
    raise ConfigError("env.finite_horizon=true needs a time limit, and random play met none. Give it as env.time_limit")


def _keeps_running_statistics(instance: Instance, layer: gym.Env) -> bool:
    """Return whether a wrapper keeps running statistics: it says so, or it does not repeat although its inside does."""

    def repeats(env: gym.Env) -> bool:
        part = copy(instance)
        part.env, part.spaces = env, Spaces.of(env).model_copy(update={"masked": instance.spaces.masked})
        return _trial(_Direct(part), part.spaces) == _trial(_Direct(part), part.spaces)

    if not isinstance(layer, gym.Wrapper):
        return False
    if hasattr(layer, "update_running_mean"):
        return layer.update_running_mean is True
    if isinstance(layer, gym.ObservationWrapper | gym.RewardWrapper) or "norm" in type(layer).__name__.lower():
        with suppress(Exception):  # what lies inside a wrapper need not follow the API
            return not repeats(layer) and repeats(layer.env)
    return False


def _refuse_broken_api(instance: Instance, error: str) -> None:
    """Raise with the cause if the environment breaks the API. Wrappers hide the cause, so each layer is tried."""
    if re.search(r"reset\(\) got an unexpected keyword argument '(seed|options)'", error):
        raise ConfigError("reset() must take a seed and options: write `def reset(self, *, seed=None, options=None)`")
    action = instance.spaces.action([0] * len(instance.spaces.action_low) or 0)
    for layer in layers(instance.env):
        try:
            start = layer.reset(seed=0)
            is_pair = isinstance(start, tuple) and len(start) == 2 and isinstance(start[1], dict | None)
            step = layer.step(action) if is_pair else None
        except Exception:
            continue
        if not is_pair:
            raise ConfigError("reset() must return the observation and a dict: end it with `return observation, {}`")
        if not (isinstance(step, tuple | list) and len(step) == 5):
            raise ConfigError(
                "step() must return five values: end it with `return observation, reward, terminated, truncated, {}`"
            )
        return
