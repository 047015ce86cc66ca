"""Finding out how a user's environment behaves, by playing the same seeds and actions on it in several ways."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from copy import deepcopy
from itertools import count, islice
from typing import Any, NamedTuple
from zlib import crc32

import gymnasium as gym
import numpy as np

from distq.envs import api
from distq.envs.isolated import Isolated
from distq.envs.reach import layers, plain_state
from distq.envs.spaces import Spaces
from distq.errors import BadInput

# A trial lasts until an episode ends after FEWEST_STEPS, which is prime so that no short cycle of episodes fits it.
FEWEST_STEPS, MOST_STEPS, MOST_SECONDS = 11, 1000, 1.0


class Behaviour(NamedTuple):
    repeats: bool = True  # an episode depends only on its seed and its actions
    conflict: str | None = None  # why two copies cannot be in play at once
    shares_state: bool = False  # a copy writes where others can read, if only to a counter


class _Moment(NamedTuple):
    digest: int  # of the observations and the reward
    done: bool


def probe(make: Callable[[], Isolated], frame_stack: int) -> Behaviour:
    """Refuses an environment that breaks the API or its spaces, or on which no score would be right."""
    with closing(make()) as first:
        alone = _first_trial(first, Spaces.of(first, frame_stack))
        repeats = _trial(first, len(alone)) == alone
        _refuse_running_statistics(first, len(alone), repeats)
        try:
            beside, shared = _trial_beside(first, make, len(alone))
        except (Exception, SystemExit) as error:
            beside, shared = None, None
            failure = f"two copies cannot be open at once ({error})"
    sharing = f"its copies share {shared}" if shared else None
    if beside == alone:  # which proves little if the trial was too short to see an episode end
        return Behaviour(repeats, None if alone[-1].done else sharing, bool(shared))

    try:
        last = make()
    except Exception as error:
        raise BadInput(f"it cannot be made again after close() ({error}). Release the simulator in close()") from error
    with closing(last):
        afresh = _trial(last, len(alone))
        if beside is None:
            return Behaviour(repeats, failure)
        if afresh == alone:
            return Behaviour(repeats, "a copy plays differently while another is in play")
        if repeats and _trial(last, len(alone)) == afresh:
            raise BadInput(
                "each new copy is another task, so evaluation would not play the one that was learned. "
                "In the constructor draw from NumPy's generators, not from the clock or random.Random()"
            )
    # Trials of an environment that never repeats itself cannot be compared.
    return Behaviour(repeats, sharing)


def _first_trial(env: Isolated, spaces: Spaces) -> list[_Moment]:
    trial: list[_Moment] = []
    deadline = time.monotonic() + MOST_SECONDS
    try:
        for moment in islice(_play(env, see=spaces.encode), MOST_STEPS):
            trial.append(moment)
            if (moment.done and len(trial) >= FEWEST_STEPS) or (len(trial) >= 3 and time.monotonic() > deadline):
                break
    except Exception as error:
        with env.generators:
            cause = api.explain(env.env, spaces.action(0), error)
        if cause:
            raise BadInput(cause) from error
        raise
    return trial


def _trial(env: gym.Env, steps: int) -> list[_Moment]:
    return list(islice(_play(env), steps))


def _trial_beside(first: Isolated, make: Callable[[], Isolated], steps: int) -> tuple[list[_Moment], str | None]:
    """A new copy's trial while `first` plays other episodes, and the name of something that both can reach."""
    calls, other = count(1), _play(first)

    def disturb() -> None:
        nonlocal other
        if (call := next(calls)).bit_count() == 1:  # a few resets, since some simulators are written to only then
            other = _play(first, seed=call * MOST_STEPS)
        next(other)

    with closing(make()) as second:
        trial = list(islice(_play(second, meanwhile=disturb), steps))
        before, changed = plain_state(second), []
        for _ in islice(_play(first), 2):
            changed += [name for name, value in plain_state(second).items() if before.get(name) != value]
    _trial(first, 1)  # closing one copy may have shut down the simulator of both
    return trial, next(iter(changed), None)


def _refuse_running_statistics(env: Isolated, steps: int, repeats: bool) -> None:
    """A checkpoint holds no wrapper, so a loaded agent would see other numbers than those it learned from."""

    def repeats_at(layer: gym.Env) -> bool:
        isolated = Isolated(layer, env.generators)
        return _trial(isolated, steps) == _trial(isolated, steps)

    for layer in layers(env.env)[:-1]:
        assert isinstance(layer, gym.Wrapper)
        name = type(layer).__name__
        rescales = isinstance(layer, gym.ObservationWrapper | gym.RewardWrapper) or "norm" in name.lower()
        running = getattr(layer, "update_running_mean", False) is True
        if rescales and not repeats and not running:
            with suppress(Exception):  # what lies inside a wrapper need not follow the API
                running = repeats_at(layer.env) and not repeats_at(layer)
        if running:
            raise BadInput(
                f"{name} keeps running statistics, which evaluation and distq.load would not have. Scale by fixed "
                "numbers: finite bounds on the observation space, TransformObservation, or env.reward_scale"
            )


def _play(
    env: gym.Env,
    seed: int = 0,
    see: Callable[[Any], Any] = lambda observation: None,
    meanwhile: Callable[[], None] = lambda: None,
) -> Iterator[_Moment]:
    """Random play without end. `meanwhile` comes before each step."""
    actions = deepcopy(env.action_space)
    actions.seed(seed)
    for episode in count(seed):
        observation, done = env.reset(seed=episode)[0], False
        see(observation)
        digest = _digest(observation, 0)
        while not done:
            meanwhile()
            action = actions.sample()
            observation, reward, terminated, truncated, _ = env.step(action if np.ndim(action) else int(action))
            see(observation)
            digest, done = _digest((observation, reward), digest), terminated or truncated
            yield _Moment(digest, done)


def _digest(value: Any, digest: int) -> int:
    if not isinstance(value, dict | tuple | list):
        return crc32(np.asarray(value).tobytes(), digest)
    for part in value.values() if isinstance(value, dict) else value:
        digest = _digest(part, digest)
    return digest
