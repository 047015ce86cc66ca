"""The largest values that distq accepts. `docs/machines.md` states them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from distq.envs.spaces import Spaces
from distq.errors import Impossible
from distq.settings import Settings
from distq.storage.identity import flatten

LIMITS = {
    "steps": 10**12,
    "head.num_atoms": 10_000,
    "head.cosines": 10_000,
    "head.gate_width": 100_000,
    "network.hidden": 100_000,
    "actor.hidden": 100_000,
    "agent.batch_size": 100_000,
    "agent.n_step": 10_000,
    "replay.capacity": 10**9,
    "env.num_envs": 1024,
    "eval.episodes": 100_000,
    "eval.max_steps": 10**9,
    "hardware.threads": 1024,
    "hardware.jobs": 10_000,
}
MOST_LAYERS = 100
LARGEST_WHOLE = 2**63 - 1  # what an array can hold
ACTIVATION_COPIES = 6  # the online and target passes, their gradients, and the loss's temporaries


def refuse_oversized(config: dict[str, Any]) -> None:
    """Looks at the config as it was typed, so that nothing has been built from it yet."""
    for key, value in flatten(config).items():
        limit = LIMITS.get(key, LARGEST_WHOLE)
        if key in LIMITS or (isinstance(value, int) and not key.startswith("env.kwargs.")):
            for size in _sizes(value):
                if size > limit:
                    raise Impossible(f"{key}: the limit is {limit:,}, got {size:,}")
        if key in ("network.hidden", "actor.hidden") and isinstance(value, list) and len(value) > MOST_LAYERS:
            raise Impossible(f"{key}: the limit is {MOST_LAYERS} layers, got {len(value):,}")


def refuse_endless_lookahead(settings: Settings) -> None:
    """A transition enters the replay only once its environment has taken `n_step` more steps."""
    agent, envs = settings.agent, settings.env.num_envs
    if agent.learning_starts < settings.steps <= agent.n_step * envs:
        raise Impossible(
            f"agent.n_step={agent.n_step}: nothing is learned in steps={settings.steps}, since the first update needs "
            f"more than agent.n_step × env.num_envs = {agent.n_step * envs:,} steps"
        )


def batch_bytes(settings: Settings, spaces: Spaces) -> int:
    """About what one update holds: its observations, and the network's activations for them."""
    hidden = settings.network.hidden
    activations = sum(hidden[:-1]) + settings.head.activations(sum(hidden[-1:]), spaces.actions)
    if spaces.is_continuous:
        activations = settings.actor.critics * activations + sum(settings.actor.hidden)
    observations = 16 * spaces.frame_stack * spaces.frame_bytes
    return settings.agent.batch_size * (observations + 4 * ACTIVATION_COPIES * activations)


def network_sizes(settings: Settings, spaces: Spaces) -> dict[str, int]:
    """Return the keys by whose products the network grows, each with its number of units."""
    sizes = {f"head.{name}": value for name, value in settings.head if type(value) is int}
    sizes["network.hidden"] = sum(settings.network.hidden)
    if spaces.is_continuous:
        sizes["actor.hidden"] = sum(settings.actor.hidden)
    return sizes


def _sizes(value: Any) -> Iterator[int]:
    for item in value if isinstance(value, list) else [value]:
        with suppress(TypeError, ValueError, OverflowError):  # parsing the config explains what is no number
            yield int(item)
