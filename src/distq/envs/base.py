"""What every environment option provides, and how its copies are opened."""

import re
import sys
import traceback
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from pydantic import Field

from distq.component import Component, Count, Switch, find_class
from distq.envs.check import Behaviour, Copy, check, find_spaces
from distq.envs.instance import InProcess, Instance, preserving_globals, seed_globals
from distq.envs.parts import Channels
from distq.envs.spaces import Spaces
from distq.envs.workers import Worker, WorkerTraceback
from distq.errors import ConfigError, InvalidCombination, NotFinite, WorkerDied

Wrapper = str | dict[str, Any]  # a class's dotted name, or that as `_target_` beside the class's arguments

MEMORY_UNIT = 20_000_000  # bytes, to which a worker's memory is rounded up, so that a plan repeats
_FIRST_LOOKS: dict[Any, tuple[Spaces, np.ndarray | None]] = {}
_BEHAVIOURS: dict[Any, Behaviour] = {}


class Environment(Component):
    """Makes Gymnasium environments, and says how an agent learns from them.

    An environment whose `info` has a true `life_lost` gives that step a zero discount and plays on.
    """

    frame_stack: ClassVar[int] = 1
    clip_rewards: ClassVar[bool] = False
    compress_frames: ClassVar[bool] = False  # in the replay. It pays for large images with areas of one colour
    # An episode starts from a new seed once this many steps have passed since the last one.
    reseed_after: ClassVar[int] = 0
    # The key to blame when the environment cannot be made.
    key: ClassVar[str] = "name"
    # Whether what `make` returns is independent, follows the API, and touches no global state. Its copies then need no
    # workers and no check. It counts only in the class that defines `make`.
    self_contained: ClassVar[bool] = False

    num_envs: Count = Field(1, le=1024)
    workers: Literal["auto", 0] = "auto"
    wrappers: list[Wrapper] = Field(default_factory=list)
    outputs: tuple[str, ...] = ()  # the keys of its `kwargs` whose paths it writes to, which are not hashed
    action_mask: Switch = False
    channels: Channels = "auto"
    finite_horizon: bool = False

    @abstractmethod
    def make(self, render: bool = False) -> gym.Env:
        """Return a new environment. With `render`, its `render()` gives RGB arrays."""

    def make_wrapped(self, render: bool = False) -> gym.Env:
        """Return a new environment inside `wrappers`, the first innermost. It is closed if a wrapper raises."""
        env = self.make(render)
        try:
            for wrapper in self.wrappers:
                env = _wrap(env, wrapper)
        except BaseException:
            env.close()
            raise
        return env

    def code(self) -> list[Any]:
        """Import the classes and functions that make a copy, and return them."""
        with importing():
            return [type(self), *map(_wrapper_class, self.wrappers)]

    @property
    def is_self_contained(self) -> bool:
        maker = next(kind for kind in type(self).__mro__ if "make" in vars(kind))
        return vars(maker).get("self_contained", False) and not self.wrappers

    @property
    def is_independent(self) -> bool:
        """Return whether each episode depends only on its seed and its actions. A subclass may say so."""
        return self.is_self_contained

    @property
    def uses_workers(self) -> bool:
        return self.workers == "auto" and not self.is_self_contained

    @property
    def conflict(self) -> str | None:
        """Return the reason why only one copy may be open at a time, or None."""
        if self.workers == 0 and not self.is_independent:
            return "env.workers=0 keeps one copy in the training process"
        return self.behaviour().conflict

    @contextmanager
    def open(
        self,
        count: int = 1,
        seed: int = 0,
        spaces: Spaces | None = None,
        render: bool = False,
        info_keys: Sequence[str] = (),
    ) -> Iterator[list[Copy]]:
        """Open `count` copies, whose constructors draw from `seed`."""
        # Forks of one import would all draw the same from a module's unseeded generator.
        fresh = self.uses_workers and not self.behaviour().repeats
        with self._open(count, fresh, seed, spaces, render, info_keys) as copies:
            yield copies

    def spaces(self) -> Spaces:
        """Return the environment's spaces. The first call opens a copy, so no other may be in play then."""
        return self._first_look()[0]

    def first_frame(self) -> np.ndarray | None:
        """Return an episode's first frame if frames are compressed, since a plan then needs to know how well."""
        return self._first_look()[1]

    def behaviour(self) -> Behaviour:
        """Return how copies behave. The first call briefly plays a user's environment, so none may be in play then."""
        if self.is_self_contained:
            return Behaviour()
        if (task := self._task) not in _BEHAVIOURS:
            spaces = self.spaces()
            behaviour = Behaviour()
            # Training will meet the same death, and then only its own job fails, and not a whole sweep.
            with self.explaining(), suppress(WorkerDied):
                behaviour = check(partial(self._open_one, spaces), spaces, alone=not self.uses_workers)
            if not self.uses_workers:
                behaviour = behaviour._replace(conflict=None, memory=0, modules=())
            _BEHAVIOURS[task] = behaviour
        return _BEHAVIOURS[task]

    def check_trainable(self) -> None:
        self.behaviour()
        if self.conflict and self.num_envs > 1:
            raise InvalidCombination(f"{self._label}: {self.conflict}. Use env.num_envs=1")

    def check_fits(self, trained: Spaces) -> None:
        """Raise if an agent that was trained on those spaces cannot be evaluated in this environment."""
        if not self.spaces().fits(trained):
            raise ConfigError(f"{self._label}: evaluation has other observations or actions than the agent learns with")
        self.behaviour()

    def caveat(self) -> str | None:
        if self.behaviour().repeats:
            return None
        return (
            f"Note: two copies of {self._label} differ under one seed, so this run cannot be repeated or resumed "
            "exactly. Draw from self.np_random, or seed your generator in reset()."
        )

    def worker_memory(self) -> int:
        """Return the bytes that the workers of one run need, in training and in evaluation."""
        evaluating = self.num_envs if self.is_independent else 1
        return (self.num_envs + evaluating) * -(-self.behaviour().memory // MEMORY_UNIT) * MEMORY_UNIT

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turn a failure of the environment into one line."""
        try:
            yield
        except WorkerDied as error:
            raise InvalidCombination(f"{self._label}: {error}") from error
        except (Exception, SystemExit) as error:
            raise ConfigError(f"{self._label}: {_cause(error)}") from error

    def registrations(self) -> list[EnvSpec]:
        """Return what a worker's registry may lack: all that a script or a notebook could have registered."""
        if all(getattr(part, "__module__", None) != "__main__" for part in self.code()):
            return []
        return users_registrations()

    def _first_look(self) -> tuple[Spaces, np.ndarray | None]:
        if (task := self._task) not in _FIRST_LOOKS:
            with self.explaining(), self._open_one(None) as env:
                spaces = env.call("apply", find_spaces)
                _FIRST_LOOKS[task] = spaces, env.call("reset", 0).frame if self.compress_frames else None
        return _FIRST_LOOKS[task]

    @contextmanager
    def _open(self, count: int, fresh: bool, *arguments: Any) -> Iterator[list[Copy]]:
        copies: list[Copy] = []
        with ExitStack() as stack:
            if self.uses_workers:
                imports = frozenset(getattr(part, "__module__", None) for part in self.code())
                start: Any = partial(Worker, partial(_unpack, self._packed()), None if fresh else imports)
            else:
                start = lambda: InProcess(Instance(self))  # noqa: E731
            for _ in range(count):
                copies.append(env := start())
                stack.push(partial(_close, env))
                env.send("open", *arguments)
            stack.callback(lambda: [env.hang_up() for env in copies])
            for env in copies:
                env.receive()
            yield copies

    @contextmanager
    def _open_one(self, spaces: Spaces | None, fresh: bool = False) -> Iterator[Copy]:
        with self._open(1, fresh, 0, spaces) as (env,):
            yield env

    def _packed(self) -> bytes:
        """Pickle this config for a worker. Classes from a script or a notebook go by value, and others by name."""
        specs, main = self.registrations(), vars(sys.modules["__main__"])
        names = re.findall(r"__main__[.:](\w+)", repr([self, [spec.entry_point for spec in specs]]))
        try:
            return cloudpickle.dumps((self, specs, {name: main[name] for name in names if name in main}))
        except Exception as error:
            raise ConfigError(
                f"it cannot be sent to a worker ({error}). Move it into a module, or set env.workers=0"
            ) from error

    @property
    def _task(self) -> Any:
        """Return a cache key that is equal for configs of the same environment, until a class is redefined."""
        with self.explaining():
            return *self.code(), repr(self.model_copy(update={"num_envs": 1, "outputs": ()})), Path.cwd()

    @property
    def _label(self) -> str:
        return f"env.{self.key}={getattr(self, self.key)}"


def forget_environments() -> None:
    """Make the next launch look at its environment again, since its data or its registration may have changed."""
    _FIRST_LOOKS.clear()
    _BEHAVIOURS.clear()


def merge_keys(config: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Return `config` with `changes`. Where both have a dict, such as `kwargs`, its other keys stay."""
    merged = config | changes
    for key in config.keys() & changes.keys():
        if isinstance(config[key], dict) and isinstance(changes[key], dict):
            merged[key] = merge_keys(config[key], changes[key])
    return merged


@contextmanager
def importing() -> Iterator[None]:
    """Seed the global generators, so that what a module draws on import is the same in every process."""
    with preserving_globals():
        seed_globals(0)
        yield


def users_registrations() -> list[EnvSpec]:
    shipped = ("gymnasium.", "ale_py.")
    return [spec for spec in gym.registry.values() if not str(spec.entry_point).startswith(shipped)]


def _unpack(packed: bytes) -> Instance:
    """Rebuild, in a worker, the environment that `_packed` pickled, and return an instance of it."""
    with importing():
        environment, specs, definitions = cloudpickle.loads(packed)
    vars(sys.modules["__main__"]).update(definitions)
    gym.registry.update({spec.id: spec for spec in specs})
    environment.code()
    return Instance(environment)


def _close(env: Copy, kind: Any, error: BaseException | None, trace: Any) -> None:
    """Close the copy. After an `error`, suppress any failure to close, which would hide that error."""
    with suppress(Exception) if error else nullcontext():
        env.close()


def _wrapper_class(wrapper: Wrapper) -> type[gym.Wrapper]:
    if not isinstance(wrapper, str) and "_target_" not in wrapper:
        raise ConfigError(f"env.wrappers: {wrapper} needs a _target_, which is the wrapper's dotted name")
    try:
        return find_class(wrapper if isinstance(wrapper, str) else str(wrapper["_target_"]), gym.Wrapper)
    except ConfigError as error:
        raise ConfigError(f"env.wrappers: {error}") from error


def _wrap(env: gym.Env, wrapper: Wrapper) -> gym.Env:
    given = {"_target_": wrapper} if isinstance(wrapper, str) else deepcopy(wrapper)
    name = given.pop("_target_")
    # YAML has only lists, and Gymnasium's wrappers insist on a tuple for a shape.
    arguments = {key: tuple(value) if isinstance(value, list) else value for key, value in given.items()}
    try:
        return _wrapper_class(wrapper)(env, **arguments)
    except (AssertionError, LookupError, TypeError, ValueError) as error:
        raise ConfigError(f"env.wrappers: {name} cannot wrap it ({type(error).__name__}: {error})") from error


def _cause(error: BaseException) -> str:
    text = " ".join(str(error).split())
    if isinstance(error, ConfigError | NotFinite | gym.error.Error):
        return text
    if isinstance(error, ModuleNotFoundError):
        return f"{text.partition('. ')[0]}. Install it, or add its folder to PYTHONPATH"
    if isinstance(error, FileNotFoundError):
        return f"{text.rstrip('.')}. A relative path is read from the current folder, {Path.cwd()}"
    remote = error.__cause__
    frames = remote.frames if isinstance(remote, WorkerTraceback) else traceback.extract_tb(error.__traceback__)
    place = next((frame for frame in reversed(frames) if "-packages" not in frame.filename), frames[-1])
    return f"{type(error).__name__}: {text} ({Path(place.filename).name}, line {place.lineno}, in {place.name})"
