"""CleanRL's own C51 scripts on the benchmark's work.

They were written for Gym 0.23, so they are given Gymnasium behind that interface. CartPole's script
fixes its layers at 120 and 84, which become the work's. Nothing else in them changes.
"""

import sys
from importlib.metadata import distribution
from types import SimpleNamespace
from typing import Any

import gymnasium
import numpy as np
from harness import begin, make_env


class OneEnv:
    """Gym 0.23's vector of one environment."""

    num_envs = 1

    def __init__(self, makers: list[Any]) -> None:
        self.env = makers[0]()
        self.single_observation_space, self.single_action_space = self.env.observation_space, self.env.action_space

    def reset(self) -> np.ndarray:
        return self.env.reset()[0][None]

    def step(self, actions: np.ndarray) -> tuple[Any, ...]:
        seen, reward, terminated, truncated, _ = self.env.step(actions[0])
        done = terminated or truncated
        following = self.reset() if done else seen[None]
        return following, np.array([reward]), np.array([done]), [{"terminal_observation": seen}]


work = begin()
wrappers = gymnasium.wrappers
gymnasium.Wrapper.seed = lambda env, seed: env.reset(seed=seed)
sys.modules["gym"] = SimpleNamespace(
    make=make_env,
    spaces=gymnasium.spaces,
    vector=SimpleNamespace(SyncVectorEnv=OneEnv),
    wrappers=SimpleNamespace(
        RecordEpisodeStatistics=wrappers.RecordEpisodeStatistics,
        ResizeObservation=wrappers.ResizeObservation,
        GrayScaleObservation=wrappers.GrayscaleObservation,
        FrameStack=wrappers.FrameStackObservation,
    ),
)
script = distribution("cleanrl").locate_file("cleanrl/c51_atari.py" if work.env == "breakout" else "cleanrl/c51.py")
source = script.read_text()
if work.env == "breakout":  # today's replay buffer refuses this together with its shared frames
    source = source.replace("handle_timeout_termination=True", "handle_timeout_termination=False")
else:
    first, second = work.hidden
    source = source.replace(", 120)", f", {first})").replace("(120, 84)", f"({first}, {second})")
    source = source.replace("(84, ", f"({second}, ")
options = {
    "env-id": work.env,
    "total-timesteps": 10**9,
    "learning-rate": work.lr,
    "n-atoms": work.atoms,
    "v-min": work.support[0],
    "v-max": work.support[1],
    "buffer-size": work.capacity,
    "target-network-frequency": work.target_every,
    "batch-size": work.batch,
    "start-e": work.epsilon,
    "end-e": work.epsilon,
    "learning-starts": work.learning_starts,
    "train-frequency": work.train_every,
}
sys.argv = [str(script), *(f"--{key}={value}" for key, value in options.items())]
exec(compile(source, str(script), "exec"), {"__name__": "__main__", "__file__": str(script)})
