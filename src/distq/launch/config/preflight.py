"""All that can be found wrong with a config before training starts, and what the run will need."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_leaves

from distq.algorithms.optimizer import parameter_groups
from distq.component import is_capturable
from distq.envs.spaces import Spaces
from distq.errors import ConfigError, InvalidCombination
from distq.heads.support import Bounds
from distq.launch.config import machine
from distq.policies.base import FilePolicy
from distq.policies.function import Function
from distq.replay.buffer import footprint
from distq.replay.frames import LIST_ENTRY, CompressedFrames
from distq.settings import Settings
from distq.storage import provenance
from distq.targets.bellman import Bellman

COPIES = 6  # online, target, two gradients and Adam's two moments
ACTIVATION_COPIES = 6  # the online and target passes, their gradients, and the loss's temporaries


@dataclass(frozen=True)
class PreflightResult:
    settings: Settings
    spaces: Spaces
    memory: int  # the bytes that it will fill, beyond those of its process
    small: bool  # whether its network is too small to gain from more threads, and so gains from packing

    def threads(self, processes: int = 1) -> int:
        return self.settings.hardware.threads or (1 if self.small else max(1, machine.cores() // processes))

    @property
    def gpu_replay_bytes(self) -> int:
        """Return the size that the replay reaches on a GPU, where frames are not compressed."""
        return footprint(self.spaces, min(self.settings.replay.capacity, self.settings.steps))


class Preflight:
    """Remembers the environments and networks that it has looked at, since a sweep repeats them."""

    def __init__(self, local: bool = True, training: bool = True) -> None:
        """With `local`, the run must also suit this machine. Without `training`, the environment is never played."""
        self.local, self.training = local, training
        self.spaces: dict[str, Spaces] = {}
        self.networks: dict[str, tuple[int, bool]] = {}

    def check(self, config: dict[str, Any]) -> PreflightResult:
        settings = Settings.parse(config)
        if self.training:
            _check_single_steps(settings)
            _check_first_update_is_reached(settings)
        if settings.data and self.local:
            _check_memory("the log", settings.data.memory(), {f"data.{settings.data.key}": 1})
        if (env := repr((settings.env, settings.eval.env))) not in self.spaces:
            with warnings.catch_warnings(action="ignore"), provenance.watching_outputs(config):
                self.spaces[env] = settings.env.spaces()
                if self.training:
                    settings.env.check_trainable()
                if self.training and settings.eval.env:
                    settings.eval_env.check_fits(self.spaces[env])
        spaces = self.spaces[env]
        frame_bytes = _stored_frame_bytes(settings, spaces)
        check_actions(settings, spaces)
        if settings.recipe.name and not settings.recipe.kind:
            raise ConfigError(f"the environment did not open at first. Give recipe.kind={spaces.kind}", "recipe.kind")
        if self.training:
            provenance.hash_modules(config)  # they have just been loaded, and may be edited before the run starts
        settings = _with_files(settings, spaces, provenance.outputs(config))
        if isinstance(settings.policy, Function):
            settings.policy.read(spaces)
        if data := settings.data:
            log = data.read(spaces)
            if settings.policy.fixed and spaces.masked and not log.has_masks:
                cause = "a fixed policy needs the log's masks, as action_mask_0 and so on. Add them, or set it to false"
                raise ConfigError(cause, "env.action_mask")
            settings = settings.model_copy(update={"data": data.model_copy(update={"sha256": log.sha256})})
        if (key := repr((env, settings.network, settings.actor, settings.head))) not in self.networks:
            self.networks[key] = _measure(settings, spaces)
        _try_plugins(settings)
        if settings.algorithm.target is not None:
            algorithm = settings.build_algorithm(spaces, settings.policy.read(spaces), torch.device("cpu"))
            _check_weights_are_registered(algorithm)
        weights, small = self.networks[key]
        if self.local:
            machine.devices(settings.hardware, small)
            _check_sizes(settings, spaces, frame_bytes, weights)
        memory = footprint(spaces, min(settings.replay.capacity, settings.steps), frame_bytes) + 4 * COPIES * weights
        episodes = 10 if settings.eval.episodes == "auto" else settings.eval.episodes  # more only if they are short
        memory += 8 * len(settings.head.grid(Bounds())) * episodes * settings.eval.max_steps  # forecasts
        memory += settings.data.memory() if settings.data else 0
        memory += settings.env.worker_memory() if self.training else 0
        return PreflightResult(settings, spaces, memory, small)


def _with_files(settings: Settings, spaces: Spaces, outputs: tuple[str, ...]) -> Settings:
    """Record which paths the environment writes to, and the hash of a policy's file."""
    if isinstance(policy := settings.policy, FilePolicy):
        policy = policy.model_copy(update={"path": str(Path(policy.path).expanduser().absolute())})
        policy = policy.model_copy(update={"sha256": policy.digest(policy.read(spaces))})
    return settings.model_copy(update={"env": settings.env.model_copy(update={"outputs": outputs}), "policy": policy})


def _check_sizes(settings: Settings, spaces: Spaces, frame_bytes: int, weights: int) -> None:
    capacity, sizes = settings.replay.capacity, _network_sizes(settings, spaces)
    _check_memory("the replay", footprint(spaces, capacity, frame_bytes), {"replay.capacity": capacity})
    _check_memory("the network", 4 * COPIES * weights, sizes)
    sizes["agent.batch_size"] = settings.agent.batch_size
    if settings.replay.sequence_length:
        sizes["replay.sequence_length"] = settings.replay.sequence_length
    _check_memory("a batch", _batch_bytes(settings, spaces), sizes)


def check_actions(settings: Settings, spaces: Spaces) -> None:
    """Raise for a setting that has no meaning for this kind of action."""
    network, actor = settings.network, settings.actor
    for_discrete = {
        f"policy={settings.policy.name}": settings.policy.fixed and not isinstance(settings.policy, Function),
        f"target={settings.target.name}": type(settings.target) is not Bellman,
        "network.dueling": network.dueling,
        "network.noisy": network.noisy,
        "eval.epsilon": settings.eval.epsilon > 0,
    }
    for_continuous = {
        "actor.critics": actor.critics > 1,
        "actor.twins": actor.twins,
        "actor.entropy_bonus": actor.entropy_bonus,
        "actor.drop": actor.drop > 0,
    }
    misplaced, needed = (for_discrete, "discrete") if spaces.is_continuous else (for_continuous, "continuous")
    if keys := [key for key, is_set in misplaced.items() if is_set]:
        raise InvalidCombination(f"{keys[0]} is for {needed} actions, which this environment does not have")


def idle_keys(settings: Settings, spaces: Spaces) -> dict[str, str]:
    """Return each config key that has no effect in this run, with the reason."""
    causes = [
        (
            ["agent.adam_eps"],
            not settings.optimizer.takes_eps,
            f"optimizer={settings.optimizer.name} takes no such eps",
        ),
        (["agent.weight_decay"], not settings.optimizer.takes_decay, "it is for Adam with no weight_decay of its own"),
        (["agent.weight_decay"], settings.network.norm == "none", "it is for the layers that network.norm follows"),
        (["network.noisy_sigma"], not settings.network.noisy, "network.noisy is false"),
        (["network.rescale"], settings.network.standardizes, "network.normalize scales the observations"),
        (["network.normalize"], settings.network.user_encoder, "your encoder gets the space's own values"),
        (
            ["agent.n_step"],
            settings.policy.fixed and settings.agent.cut_traces,
            "a fixed policy's targets have one step under agent.cut_traces=true",
        ),
        (["agent.learning_starts", "agent.train_every", "env.num_envs"], settings.data, "a log's steps are updates"),
        (["agent.n_step"], settings.data, "a log's later actions are another policy's"),
        (["data.actions"], settings.has_env, "the environment gives the actions"),
        (["replay.capacity"], settings.data, "the replay holds the whole log"),
        (["agent.act_averaged"], settings.agent.target_tau is None, "agent.target_tau is null"),
        (["agent.double"], spaces.is_continuous, "the actor picks the next action"),
        (["actor.hidden", "actor.target_entropy"], not spaces.is_continuous, "the actions are discrete"),
    ]
    return {key: cause for keys, holds, cause in causes if holds for key in keys}


def _check_single_steps(settings: Settings) -> None:
    """Raise if a threshold policy would train on n-step returns. Evaluating such weights is allowed."""
    if settings.policy.has_threshold and settings.agent.n_step > 1:
        cause = f"policy={settings.policy.name} learns from single steps, each with a new threshold. Set it to 1"
        raise InvalidCombination(cause, "agent.n_step")


def _check_first_update_is_reached(settings: Settings) -> None:
    """Raise if the run ends before any transition enters the replay, which takes `n_step` steps."""
    agent, envs = settings.agent, settings.env.num_envs
    if agent.learning_starts < settings.steps <= agent.n_step * envs:
        raise InvalidCombination(
            f"nothing is learned in steps={settings.steps}, since the first update needs "
            f"more than agent.n_step × env.num_envs = {agent.n_step * envs:,} steps",
            "agent.n_step",
        )


def _batch_bytes(settings: Settings, spaces: Spaces) -> int:
    """Estimate the bytes that one update holds: its observations, and the network's activations for them."""
    hidden = settings.network.hidden
    activations = sum(hidden[:-1]) + settings.head.activations(sum(hidden[-1:]), spaces.actions)
    if spaces.is_continuous:
        activations = (settings.actor.critics + 2 * settings.actor.twins) * activations + sum(settings.actor.hidden)
    observations = 16 * spaces.frame_stack * spaces.frame_bytes
    # Each step of a sequence is another observation, which the algorithm may pass through its network.
    samples = settings.agent.batch_size * (1 + settings.sequence_length)
    return samples * (observations + 4 * ACTIVATION_COPIES * activations)


def _network_sizes(settings: Settings, spaces: Spaces) -> dict[str, int]:
    """Return the keys by whose products the network grows, each with its number of units."""
    sizes = {f"head.{name}": value for name, value in settings.head if type(value) is int}
    sizes["network.hidden"] = sum(settings.network.hidden)
    if spaces.is_continuous:
        sizes["actor.hidden"] = sum(settings.actor.hidden)
    return sizes


def _stored_frame_bytes(settings: Settings, spaces: Spaces) -> int:
    """Estimate a stored frame's bytes. Compressed, that is twice the first one's, as later screens may be busier."""
    if (first := settings.env.first_frame()) is None:
        return spaces.frame_bytes
    return min(2 * CompressedFrames.size(first), spaces.frame_bytes + LIST_ENTRY)


def _measure(settings: Settings, spaces: Spaces) -> tuple[int, bool]:
    """Return the network's number of weights, and whether it is small. Built-in networks allocate nothing here."""
    encoder = settings.network.user_encoder
    is_plain = encoder is None and is_capturable(type(settings.head))
    try:
        with torch.device("meta" if is_plain else "cpu"):
            network = settings.build_network(spaces)
    except Exception as error:
        if is_plain and isinstance(error, ConfigError):
            raise
        kind = "" if isinstance(error, ConfigError) else f"{type(error).__name__}: "
        part = f"network.encoder={settings.network.encoder}" if encoder else f"head={settings.head.name}"
        raise ConfigError(f"{part}: {kind}{error}") from error
    _check_weights_are_registered(network)
    parameter_groups(network, settings.agent.lr, settings.head.learning_rates())
    return network.size, network.is_small


def _check_weights_are_registered(network: nn.Module) -> None:
    known = set(network.parameters())
    for module in network.modules():
        for name, value in vars(module).items():
            held = [item for item in tree_leaves(value) if isinstance(item, nn.Module | nn.Parameter)]
            if any({*(item.parameters() if isinstance(item, nn.Module) else [item])} - known for item in held):
                raise ConfigError(
                    f"{type(module).__name__}.{name} holds weights that would be neither trained nor saved. "
                    "Use nn.ModuleList, nn.ModuleDict or nn.ParameterList"
                )


def _try_plugins(settings: Settings) -> None:
    """Make the optimizer and the callbacks, unless they are the default ones: their imports take seconds."""
    if settings.optimizer.arguments or not settings.optimizer.fused:
        settings.optimizer.build([{"params": [nn.Parameter(torch.zeros(1, 1))], "lr": 0.1}], settings.agent.adam_eps)
    if settings.callbacks or settings.logger.target:
        from distq.training.trainer import check_plugins

        check_plugins(settings)


def _check_memory(what: str, needed: int, sizes: dict[str, int]) -> None:
    """Raise if `needed` exceeds this machine's memory, naming the key with the largest of the `sizes`."""
    if needed > (total := machine.total_memory()):
        largest, *others = sorted(sizes, key=lambda key: -sizes[key])
        cause = f"{what} needs {machine.gigabytes(needed)}, and this machine has {machine.gigabytes(total)} of memory"
        raise InvalidCombination(f"{cause}. It also grows with {', '.join(others)}" if others else cause, largest)
