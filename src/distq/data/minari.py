"""Reading local Minari datasets."""

from collections.abc import Mapping
from functools import reduce
from importlib.util import find_spec
from operator import getitem
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from distq.data.base import Data
from distq.data.log import Field, Rows
from distq.envs.spaces import Spaces
from distq.errors import ConfigError

COPIES, BYTES_PER_ROW = 3, 150  # at the peak of reading: of each frame, and beside it


def import_minari() -> Any:
    if not (find_spec("minari") and find_spec("h5py")):
        raise ConfigError('Minari is an optional extra: run `pip install "minari[hdf5]"`')
    import minari

    return minari


class Minari(Data):
    """A dataset in Minari's local folder. distq downloads none."""

    key: ClassVar[str] = "id"

    id: str

    def files(self) -> list[Path]:
        return sorted(Path(self._dataset().storage.data_path).iterdir())

    def memory(self) -> int:
        dataset = self._dataset()
        rows = int(dataset.total_steps + dataset.total_episodes)
        return rows * (COPIES * self.declared_spaces().frame_bytes + BYTES_PER_ROW)

    def declared_spaces(self) -> Spaces:
        dataset = self._dataset()
        try:
            return Spaces.between(dataset.observation_space, dataset.action_space)
        except ConfigError as error:
            raise self.refusal(error) from error

    def rows(self, spaces: Spaces | None) -> tuple[Rows, Spaces]:
        declared, episodes = self.declared_spaces(), list(self._dataset().iterate_episodes())
        if not episodes:
            raise ConfigError("it has no episodes")
        masks = [_mask(episode) for episode in episodes]
        has_masks = all(mask is not None for mask in masks) and not declared.is_continuous
        spaces = spaces or declared.model_copy(update={"masked": has_masks})
        if _shapes(spaces) != _shapes(declared):
            raise ConfigError(
                "it has other observations or actions than the environment. Give its own env, or env=none"
            )
        lengths = np.array([len(episode.rewards) for episode in episodes])
        ends = (lengths + 1).cumsum()

        def field(name: str, arrays: list[Any]) -> Field:
            values = np.concatenate(arrays).reshape(ends[-1], -1)
            return Field(values, [name] * values.shape[1])

        def by_step(name: str, last: float) -> Field:
            """Return a field that has a value for each step. The row of an episode's last observation gets `last`."""
            values = np.concatenate([getattr(episode, name) for episode in episodes]).reshape(lengths.sum(), -1)
            return field(name, [np.insert(values.astype(float), lengths.cumsum(), last, axis=0)])

        def place(row: int) -> str:
            number = int(np.searchsorted(ends, row, "right"))
            return f"episode {episodes[number].id}, step {row - (ends[number] - lengths[number] - 1)}"

        rows = Rows(
            [
                field("observations", [reduce(getitem, part.path, episode.observations) for episode in episodes])
                for part in spaces.parts
            ],
            by_step("actions", np.nan),
            by_step("rewards", np.nan),
            by_step("terminations", 0).values[:, 0] == 1,
            by_step("truncations", 0).values[:, 0] == 1,
            np.isin(np.arange(ends[-1]), ends - 1),
            field("action_mask", masks) if has_masks else None,
            place,
        )
        return rows, spaces

    def _dataset(self) -> Any:
        try:
            return import_minari().load_dataset(self.id)
        except FileNotFoundError as error:
            raise ConfigError(
                f"there is no local dataset {self.id}. `minari list local` lists them", "data.id"
            ) from error
        except (ValueError, KeyError, ImportError) as error:
            raise self.refusal(error) from error


def _mask(episode: Any) -> Any:
    for source in (episode.infos, episode.observations):
        if isinstance(source, Mapping) and len(source.get("action_mask", ())) == len(episode.rewards) + 1:
            return source["action_mask"]
    return None


def _shapes(spaces: Spaces) -> Any:
    return {part.path: part.shape for part in spaces.parts}, spaces.action_counts, len(spaces.action_low)
