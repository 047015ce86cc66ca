"""Atari 2600 games, with the frame skip, pooling and resizing of the DQN papers."""

from typing import Any, ClassVar, Literal

import gymnasium as gym
import numpy as np
from ale_py import roms
from ale_py.vector_env import AtariVectorEnv
from pydantic import field_validator

from distq.envs.base import Environment
from distq.errors import ConfigError, nearest


class Atari(Environment):
    """`sticky` is the protocol of Machado et al. 2018, and `classic` that of the C51 and QR-DQN papers."""

    frame_stack: ClassVar[int] = 4
    clip_rewards: ClassVar[bool] = True
    compress_frames: ClassVar[bool] = True
    reseed_after: ClassVar[int] = 10_000  # a new seed reloads the ROM, which costs about 200 steps
    key: ClassVar[str] = "game"
    self_contained: ClassVar[bool] = True

    game: str
    protocol: Literal["sticky", "classic"] = "sticky"

    @field_validator("game")
    @classmethod
    def _known(cls, game: str) -> str:
        games = {rom.replace("_", ""): rom for rom in roms.get_all_rom_ids()}
        if (plain := game.lower().replace("_", "")) not in games:
            raise ConfigError(f"no Atari game is called {game}.{nearest(game, games.values(), cutoff=0)}")
        if games[plain] in ("combat", "joust", "maze_craze", "warlords"):
            raise ConfigError(f"{game} needs two players")
        return games[plain]

    def make(self, render: bool = False) -> gym.Env:
        return Console(self.game, self.protocol == "classic", render)


class Console(gym.Env):
    """One game on ALE's native preprocessing. Observations are single 84 × 84 frames; rewards are raw."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (Gymnasium's own convention)

    def __init__(self, game: str, classic: bool, render: bool) -> None:
        rules: dict[str, Any] = {
            "repeat_action_probability": 0.0 if classic else 0.25,
            "noop_max": 30 if classic else 0,
            "use_fire_reset": False,
            "reward_clipping": False,
            "stack_num": 1,
            "num_threads": 1,
        }
        self.emulators = [AtariVectorEnv(game, 1, **rules)]
        if render:  # ALE gives one image size for each emulator, so a twin plays along in colour
            self.emulators.append(AtariVectorEnv(game, 1, grayscale=False, img_height=210, img_width=160, **rules))
            self.render_mode = "rgb_array"
        self.observation_space = gym.spaces.Box(0, 255, (84, 84), np.uint8)
        self.action_space = self.emulators[0].single_action_space
        self.classic, self.lives, self.started = classic, 0, False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        results = [emulator.reset(seed=seed) for emulator in self.emulators]
        frames, info = results[0]
        self.screen, self.lives = results[-1][0][0, 0], info["lives"][0]
        return frames[0, 0], {}

    def start_step(self, action: int) -> None:
        """Begin the next `step` on the emulator's own thread, so that several games advance at once."""
        for emulator in self.emulators:
            emulator.send(np.array([action]))
        self.started = True

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self.started:
            self.start_step(action)
        results = [emulator.recv() for emulator in self.emulators]
        frames, reward, terminated, truncated, info = results[0]
        life_lost = self.classic and info["lives"][0] < self.lives
        self.screen, self.lives, self.started = results[-1][0][0, 0], info["lives"][0], False
        return (
            frames[0, 0],
            float(reward[0]),
            bool(terminated[0]),
            bool(truncated[0]),
            {"life_lost": life_lost},
        )

    def render(self) -> Any:
        return self.screen

    def close(self) -> None:
        self.emulators.clear()
