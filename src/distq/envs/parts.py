"""The leaves of an observation space, and how each is stored."""

from collections.abc import Iterator
from math import isfinite, prod
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from distq.component import Section
from distq.errors import ConfigError, NotFinite

Path = tuple[int | str, ...]
Dtype = Literal["uint8", "int64", "float32", "float64"]
Channels = Literal["auto", "first", "last"] | None  # `env.channels`. Under None, a stack of images is no image

UNBOUNDED = 1e6  # some spaces write "unbounded" as a huge number
ENCODABLE = (Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple)


class Part(Section):
    """One leaf of an observation, found by following `path` through tuples and dicts."""

    path: Path
    shape: tuple[int, ...]
    dtype: Dtype
    counts: tuple[int, ...] = ()  # of a categorical part: how many values each entry takes
    starts: tuple[int, ...] = ()
    centre: tuple[float, ...] = (0.0,)  # of a vector: what maps its bounded entries onto [−1, 1]
    radius: tuple[float, ...] = (1.0,)
    is_image: bool = False
    peak: float = 1.0  # of an image: its brightest value
    channels: Literal["first", "last"] | None = None  # of an image, where its shape does not decide

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * np.dtype(self.dtype).itemsize

    @property
    def channels_first(self) -> bool:
        if len(self.shape) < 3:
            return False
        first, second, last = self.shape[-3:]
        return self.channels == "first" if self.channels else first < last and first != second

    @property
    def frames(self) -> int:
        """Return how many images the environment itself has stacked along a leading axis."""
        return prod(self.shape[:-3])

    @property
    def grey_frames(self) -> int:
        """Return how many grey frames the channels hold. Gymnasium stacks them first, and three count as colour."""
        channels = self.image_shape[2]
        return channels if self.channels_first and channels != 3 else 1

    @property
    def image_shape(self) -> tuple[int, ...]:
        """Return the (height, width, channel) of one frame."""
        shape = self.shape[-3:]
        return (*shape[1:], shape[0]) if self.channels_first else (*shape, 1)[:3]

    def write(self, observation: Any) -> np.ndarray:
        try:
            for key in self.path:
                observation = observation[key]
            given = np.asarray(observation)
            values = given.astype(self.dtype)
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise ConfigError(
                f"{_name(self.path)} does not match its space ({type(error).__name__}: {error})"
            ) from error
        if values.shape != self.shape:
            raise ConfigError(f"{_name(self.path)} has shape {values.shape}, but its space has {self.shape}")
        is_float = values.dtype.kind == "f"
        if given.dtype != values.dtype and not is_float and given.dtype != bool and (values != given).any():
            raise ConfigError(
                f"{_name(self.path)} holds {given[values != given][0]}, which its space's {self.dtype} cannot. "
                "Declare a float32 Box, or return whole numbers within the space"
            )
        if is_float and not isfinite(values.sum(dtype=np.float64)):
            raise NotFinite("an observation is not finite")
        if self.counts:
            entries = zip(values.flat, self.starts, self.counts, strict=True)
            if not all(start <= value < start + count for value, start, count in entries):
                raise ConfigError(f"{_name(self.path)} {values} is outside its space")
        return values.ravel().view(np.uint8)


def parts_of(space: gym.Space, channels: Channels, path: Path = ()) -> Iterator[Part]:
    if isinstance(space, Dict | Tuple):
        children = space.spaces if isinstance(space, Dict) else dict(enumerate(space.spaces))
        if isinstance(space, Dict) and not path:
            _refuse_entries(space)
        for key, child in children.items():
            yield from parts_of(child, channels, (*path, key))
    elif isinstance(space, Discrete | MultiDiscrete):
        counts, starts = categories(space)
        yield Part(path=path, shape=space.shape or (), dtype="int64", counts=counts, starts=starts)
    elif isinstance(space, MultiBinary):
        yield _box(Box(0, 1, space.shape, np.uint8), channels, path)
    elif isinstance(space, Box):
        yield _box(space, channels, path)
    else:
        raise ConfigError(
            f"{_name(path)} is a {type(space).__name__} space, which distq cannot encode. Write a "
            "gym.ObservationWrapper that gives numbers in its place, and add 'env.wrappers=[my_module.MyWrapper]'"
        )


def categories(space: Discrete | MultiDiscrete | MultiBinary) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return how many values each entry takes, and the first of them."""
    if isinstance(space, MultiBinary):
        return (2,) * prod(space.shape), (0,) * prod(space.shape)
    counts = space.n if isinstance(space, Discrete) else space.nvec
    return tuple(np.ravel(counts).tolist()), tuple(np.ravel(space.start).tolist())


def _refuse_entries(space: Dict) -> None:
    """Raise if only some of a dict's entries can be encoded, and name the wrapper that keeps those."""
    kept = [key for key, child in space.spaces.items() if isinstance(child, ENCODABLE)]
    if kept and (left := [key for key in space.spaces if key not in kept]):
        kind = type(space[left[0]]).__name__
        wrapper = f"{{_target_:gymnasium.wrappers.FilterObservation,filter_keys:[{','.join(kept)}]}}"
        if kind == "MissionSpace":
            wrapper = "minigrid.wrappers.ImgObsWrapper"
        raise ConfigError(
            f"{_name((left[0],))} is a {kind} space, which distq cannot encode. "
            f"To leave it out, add 'env.wrappers=[{wrapper}]'"
        )


def _box(space: Box, channels: Channels, path: Path) -> Part:
    fitting: list[Dtype] = [name for name in ("uint8", "float32") if np.can_cast(space.dtype or float, name)]
    dtype = fitting[0] if fitting else "float64"
    part = Part(path=path, shape=space.shape, dtype=dtype)
    low, high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
    bounded = (low > -UNBOUNDED) & (high < UNBOUNDED) & (low < high)
    axes = len(space.shape)
    image = part.model_copy(update={"is_image": True, "channels": None if channels == "auto" else channels})
    has_image_axes = axes == 3 or (axes == 2 and dtype == "uint8") or (axes == 4 and channels is not None)
    if has_image_axes and min(image.image_shape[:2]) >= 3:
        peak = float(max(high.max(), -low.min())) if bounded.all() else 1.0
        return image.model_copy(update={"peak": peak, "dtype": "uint8" if dtype == "uint8" else "float32"})
    low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
    scales = {"centre": tuple(((high + low) / 2).tolist()), "radius": tuple(((high - low) / 2).tolist())}
    return part.model_copy(update=scales)


def _name(path: Path) -> str:
    return "the observation" + "".join(f"[{key!r}]" for key in path)
