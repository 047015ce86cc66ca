"""Giving one copy of an environment its own state of every random generator that it can reach."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from zlib import crc32

import gymnasium as gym
import numpy as np
import torch

from distq.envs.reach import SELF, reachable

KINDS = (random.Random, np.random.RandomState, np.random.Generator, torch.Generator, gym.Space)


class _Source:
    """A generator, and the state of it that is not in use."""

    def __init__(self, get: Callable[[], Any], put: Callable[[Any], Any], seed: Callable[[int], Any]) -> None:
        self.get, self.put, self.seed, self.idle = get, put, seed, get()

    def swap(self) -> None:
        state, self.idle = self.idle, self.get()
        self.put(state)


class Generators:
    """Inside `with`, generators have this copy's states. Afterwards they have the caller's again."""

    def __init__(self) -> None:
        # Exchanging NumPy's bit generator takes a hundredth of the time that copying its state does.
        numpy = _Source(np.random.get_bit_generator, np.random.set_bit_generator, np.random.seed)  # type: ignore[attr-defined]
        numpy.idle = np.random.MT19937(0)
        self.sources = {
            "random": _Source(random.getstate, random.setstate, random.seed),
            "numpy.random": numpy,
            "torch": _source(torch.default_generator),
        }
        self.swapped = list(self.sources.values())
        if np.random.get_state(legacy=False)["has_gauss"]:  # the exchange would lose the caller's spare normal draw
            self.swapped.insert(0, _Source(np.random.get_state, np.random.set_state, np.random.seed))
        self.known = {id(random._inst), id(np.random.mtrand._rand), id(torch.default_generator)}

    def __enter__(self) -> None:
        for source in self.swapped:
            source.swap()

    def __exit__(self, *error: object) -> None:
        for source in reversed(self.swapped):
            source.swap()

    def adopt(self, root: Any) -> None:
        """Also take charge of the generators and spaces that `root` can reach."""
        new = {
            name: found for name, found in reachable(root) if isinstance(found, KINDS) and id(found) not in self.known
        }
        self.known |= {id(found) for found in new.values()}
        for name, found in new.items():
            if not isinstance(found, gym.Space | random.SystemRandom):
                self.sources[name] = _source(found)
                if not name.startswith(f"{SELF}.") or not isinstance(root, gym.Env):  # else no other copy has it
                    self.swapped.append(self.sources[name])
        if spaces := {name: found for name, found in new.items() if isinstance(found, gym.Space)}:
            self.sources[min(spaces)] = _source_of_spaces(list(spaces.values()))
            self.swapped.append(self.sources[min(spaces)])

    def seed(self, seed: int) -> None:
        """Call inside `with`. Names keep the streams apart, since one seed gives NumPy and PyTorch the same bits."""
        for name, source in self.sources.items():
            source.seed(crc32(name.encode(), seed))

    @contextmanager
    def building(self, seed: int) -> Iterator[None]:
        """For a constructor or an import, where even a new generator, such as `default_rng()`, follows from `seed`."""
        entropy = np.random.bit_generator.randbits  # type: ignore[attr-defined]
        with self:
            self.seed(seed)
            np.random.bit_generator.randbits = random.Random(seed).getrandbits  # type: ignore[attr-defined]
            try:
                yield
            finally:
                np.random.bit_generator.randbits = entropy  # type: ignore[attr-defined]


def _source(found: Any) -> _Source:
    if isinstance(found, random.Random):
        return _Source(found.getstate, found.setstate, found.seed)
    if isinstance(found, np.random.RandomState):
        return _Source(found.get_state, found.set_state, found.seed)
    if isinstance(found, torch.Generator):
        return _Source(found.get_state, found.set_state, found.manual_seed)
    bits = found.bit_generator
    put = partial(setattr, bits, "state")
    return _Source(lambda: bits.state, put, lambda seed: put(type(bits)(seed).state))


def _source_of_spaces(spaces: list[gym.Space]) -> _Source:
    """Their `sample()` draws from one generator, since making one for each would slow every reset."""

    def put(generators: list[np.random.Generator]) -> None:
        for space, generator in zip(spaces, generators, strict=True):
            space._np_random = generator

    return _Source(
        lambda: [space._np_random for space in spaces],
        put,
        lambda seed: put([np.random.default_rng(seed)] * len(spaces)),
    )
