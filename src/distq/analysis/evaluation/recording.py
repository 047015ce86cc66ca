"""Played episodes as a Minari dataset."""

import warnings
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.envs.registration import EnvSpec

from distq.agent.agent import Agent
from distq.analysis.evaluation.play import Episode
from distq.data.minari import import_minari
from distq.envs.instance import Instance
from distq.envs.observations import decode, extended
from distq.errors import ConfigError


def check_free(dataset_id: str) -> None:
    """Raise for an id under which no dataset could be written."""
    minari = import_minari()
    try:
        version = minari.dataset.minari_dataset.parse_dataset_id(dataset_id)[2]
    except (ValueError, TypeError):
        version = None
    if version is None:
        raise ConfigError(f"--record {dataset_id}: an id has a name and a version, as in cartpole/mine-v0")
    if (path := minari.storage.get_dataset_path(dataset_id)).exists():
        raise ConfigError(f"--record {dataset_id}: {path} exists already. Give another version")


def record(agent: Agent, episodes: list[Episode], dataset_id: str) -> None:
    """Write these episodes as a new dataset. They must have been played with `keeps_steps`."""
    environment, settings = agent.settings.eval_env, agent.settings
    with environment.open(1, settings.seed, agent.spaces) as (copy,):
        observation_space, action_space, spec = copy.call("apply", _spaces_and_spec)
    env: gym.Env = gym.Env()  # Minari takes only the spaces and the spec from it
    env.observation_space, env.action_space = observation_space, action_space
    env.spec = EnvSpec.from_json(spec) if spec else None
    minari = import_minari()
    buffers = [
        minari.data_collector.EpisodeBuffer(**_fields(agent, episode, observation_space)) for episode in episodes
    ]
    name = f"distq: head={settings.head.name} policy={settings.policy.name}, at step {agent.step}"
    with warnings.catch_warnings(action="ignore"):  # it asks for an author and a link
        minari.create_dataset_from_buffers(dataset_id, buffers, env=env, algorithm_name=name, jpeg_encoding=False)


def _spaces_and_spec(instance: Instance) -> tuple[gym.Space, gym.Space, str | None]:
    env, spec = instance.env, None
    with suppress(ValueError, TypeError):  # a class or a function in it has no JSON
        spec = env.spec.to_json() if env.spec else None
    return env.observation_space, env.action_space, spec


def _fields(agent: Agent, episode: Episode, observation_space: gym.Space) -> dict[str, Any]:
    spaces, steps = agent.spaces.model_copy(update={"frame_stack": 1}), episode.steps
    frames = np.stack([episode.first_observation[-1], *(step.frame for step in steps)])
    observation, mask, *_ = extended(decode(spaces, torch.from_numpy(frames[:, None])))
    is_last = np.arange(len(steps)) == len(steps) - 1
    terminated = steps[-1].done and steps[-1].terminal and len(steps) != spaces.horizon
    rewards = [step.reward for step in steps]
    if agent.settings.eval_env.clip_rewards:
        rewards = np.diff([step.score for step in steps], prepend=0).tolist()
    return {
        "observations": _in_space(observation, observation_space),
        "actions": np.array([spaces.action(action) for action in episode.actions[: len(steps)]]),
        "rewards": np.array(rewards),
        "terminations": is_last & terminated,
        "truncations": is_last & (not terminated),
        "infos": {} if mask is None else {"action_mask": mask.numpy()},
    }


def _in_space(observation: Any, space: Any) -> Any:
    """Give each part its space's own dtype."""
    if isinstance(space, gym.spaces.Dict):
        return {key: _in_space(observation[key], child) for key, child in space.items()}
    if isinstance(space, gym.spaces.Tuple):
        return tuple(map(_in_space, observation, space))
    return observation.numpy().astype(space.dtype)
