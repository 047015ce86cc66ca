"""Finding out how a user's environment behaves, by playing the same seeds and actions on it in several ways."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import count, islice
from typing import Any, NamedTuple
from zlib import crc32

import gymnasium as gym
import numpy as np

from distq.envs import api
from distq.envs.isolated import Isolated
from distq.envs.random_play import random_play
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


def probe(make: Callable[[], Isolated], made_before: bool = False) -> Behaviour:
    """Refuses an environment that breaks the API or its spaces, or on which no score would be right."""
    with closing(_make_again(make) if made_before else make()) as first:
        trial = _first_trial(first, Spaces.of(first))
        steps = len(trial)
        alone = trial, _trial(first, steps)
        repeats = alone[0] == alone[1]
        _refuse_running_statistics(first, steps, repeats)
        beside, shared, failure = None, None, None
        try:
            with closing(make()) as second:
                beside, shared = _trials_beside(second, first, steps), _shared_state(second, first)
            _trial(first, 1)  # closing one copy may have shut down the simulator of both
        except (Exception, SystemExit) as error:
            failure = f"two copies cannot be open at once ({error!r})"
    sharing = f"its copies share {shared}" if shared else None
    if beside == alone and not failure:  # which proves little if the trials were too short to see an episode end
        return Behaviour(repeats, None if trial[-1].done else sharing, bool(shared))

    with closing(_make_again(make)) as last:
        afresh = _trial(last, steps), _trial(last, steps)
    if failure or afresh == alone:
        return Behaviour(repeats, failure or "a copy plays differently while another is in play")
    if repeats and afresh[0] == afresh[1]:
        raise BadInput(
            "each new copy is another task, so evaluation would not play the one that was learned. "
            "In the constructor draw from NumPy's generators, not from the clock or random.Random()"
        )
    return Behaviour(repeats, sharing)  # it never repeats itself, so its trials cannot be compared


def _make_again(make: Callable[[], Isolated]) -> Isolated:
    try:
        return make()
    except Exception as error:
        raise BadInput(f"it cannot be made again after close() ({error}). Release the simulator in close()") from error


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
            cause = api.explain(env.env, spaces.action([0] * len(spaces.action_low) or 0), error)
        if cause:
            raise BadInput(cause) from error
        raise
    return trial


def _trial(env: gym.Env, steps: int, meanwhile: Callable[[], Any] = lambda: None) -> list[_Moment]:
    return list(islice(_play(env, meanwhile=meanwhile), steps))


def _trials_beside(env: gym.Env, other: gym.Env, steps: int) -> tuple[list[_Moment], list[_Moment]]:
    """One trial while `other` plays, and one while it is reset before steps 1, 2, 4, 8 and so on."""
    playing, calls = _play(other, seed=MOST_STEPS), count(1)

    def reset() -> None:
        if (call := next(calls)).bit_count() == 1:
            other.reset(seed=call)

    return _trial(env, steps, lambda: next(playing)), _trial(env, steps, reset)


def _shared_state(env: gym.Env, other: gym.Env) -> str | None:
    """The name of something that `env` can reach, and that changes when `other` plays."""
    before = plain_state(env)
    for _ in islice(_play(other), 2):
        for name, value in plain_state(env).items():
            if before.get(name) != value:
                return name
    return None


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
                f"{name} keeps running statistics, which evaluation and distq.load would not have. Remove it: "
                "network.normalize=true scales observations and is saved, and env.reward_scale scales rewards"
            )


def _play(
    env: gym.Env,
    seed: int = 0,
    see: Callable[[Any], Any] = lambda observation: None,
    meanwhile: Callable[[], Any] = lambda: None,
) -> Iterator[_Moment]:
    """Each step of random play. `see` gets every observation."""
    digest = 0
    for event in random_play(env, seed, meanwhile):
        see(event.observation)
        if event.length:
            digest = _digest((event.observation, event.reward), digest)
            yield _Moment(digest, event.terminated or event.truncated)
        else:
            digest = _digest(event.observation, 0)


def _digest(value: Any, digest: int) -> int:
    if not isinstance(value, dict | tuple | list):
        return crc32(np.asarray(value).tobytes(), digest)
    for part in value.values() if isinstance(value, dict) else value:
        digest = _digest(part, digest)
    return digest
