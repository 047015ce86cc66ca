"""A log as a table in CSV or Parquet, with a row for each step."""

from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Space
from pydantic import AfterValidator, BeforeValidator

from distq.data.base import Data
from distq.data.cells import RESERVED, Cells, read_cells, read_layout
from distq.data.log import Rows
from distq.envs.spaces import MOST_ACTIONS, Spaces
from distq.errors import ConfigError

BYTES_PER_CELL, BYTES_PER_ROW = 20, 90  # at the peak of reading


def _check_actions(value: Any) -> Any:
    is_count = type(value) is int and value >= 1
    try:
        bounds = np.array(value, float)
        are_bounds = bounds.shape[:1] == (2,) and bounds.ndim <= 2 and (bounds[0] < bounds[1]).all()
    except (TypeError, ValueError):
        are_bounds = False
    if not (value is None or is_count or are_bounds):
        raise ConfigError(
            f"give their number, as in 3, or their bounds, as in [-1,1] or [[0,0],[1,5]], and not {value}"
        )
    return value


class Table(Data):
    """The option `data=table`. It maps a file's columns to observations, actions, rewards and ends."""

    key: ClassVar[str] = "path"

    path: Annotated[str, AfterValidator(lambda path: str(Path(path).expanduser().absolute()))]
    observation: tuple[str, ...] | None = None
    actions: Annotated[Any, BeforeValidator(_check_actions)] = None
    decimal: Literal["auto", "point", "comma"] = "auto"

    def files(self) -> list[Path]:
        return [Path(self.path)]

    def memory(self) -> int:
        try:
            layout = read_layout(Path(self.path), self.decimal)
        except (OSError, ConfigError) as error:
            raise self.refusal(error) from error
        return layout.rows * (BYTES_PER_CELL * len(layout.header) + BYTES_PER_ROW)

    def declared_spaces(self) -> Spaces:
        return Spaces.between(Box(0, 1), Box(0, 1) if isinstance(self.actions, list) else Discrete(2))

    def rows(self, spaces: Spaces | None) -> tuple[Rows, Spaces]:
        cells = read_cells(Path(self.path), self.decimal)
        action = cells.field(["action"] if "action" in cells.names else cells.numbered("action") or ["action"])
        masks = cells.numbered("action_mask")
        observation = [cells.field(names) for names in self._observation_columns(cells, spaces)]
        rows = Rows(
            observation,
            action,
            cells.field(["reward"]),
            cells.flags("terminated"),
            cells.flags("truncated") if "truncated" in cells.names else np.zeros(len(action.values), bool),
            cells.last_rows(),
            cells.field(masks) if masks else None,
            cells.place,
        )
        terminated = cells.field(["terminated"])
        rows.reject(terminated, np.isnan(terminated.values) & (rows.is_filled | ~rows.is_last)[:, None], "")
        if "step" in cells.names:
            step = cells.field(["step"])
            skips = (np.diff(step.values, axis=0, prepend=0) != 1) & (rows.position > 0)[:, None]
            rows.reject(step, skips, "is out of order: it is not 1 more than the step in the row before")
        if spaces is None:
            spaces = Spaces.between(_observation_space(observation[0].values), self._action_space(rows))
            spaces = spaces.model_copy(update={"masked": bool(masks) and not spaces.is_continuous})
        if (entries := len(spaces.action_low or spaces.action_counts)) != len(action.names):
            wanted = "action" if entries == 1 else f"action_0 to action_{entries - 1}"
            raise ConfigError(
                f"the environment's actions need the columns {wanted}, and it has {', '.join(action.names)}"
            )
        return rows, spaces

    def _observation_columns(self, cells: Cells, spaces: Spaces | None) -> list[list[str]]:
        """Return the columns of each part: by name if each starts with its part's key, and otherwise in order."""
        keys = ["_".join(map(str, part.path)).lower() for part in spaces.parts] if spaces else []
        if self.observation is not None:
            names = [name.strip().lower() for name in self.observation]
        else:
            masks = cells.numbered("action_mask") if "action_mask" in keys else []
            names = [name for name in cells.names if name in masks or not RESERVED.fullmatch(name)]
        if "" in names:
            number = cells.header.index("") + 1
            raise ConfigError(f"column {number} has no name. Name it, or list the observation's in data.observation")
        if not names:
            raise ConfigError(
                "no column is left for the observation. If there is only one state, add a column of zeros"
            )
        if spaces is None:
            return [names]
        sizes = [part.size for part in spaces.parts]
        if len(names) != sum(sizes):
            raise ConfigError(
                f"the environment's observation has {sum(sizes)} numbers, and the table has {len(names)}: "
                f"{', '.join(names):.200}. Name them in data.observation, or give the log's own env, or env=none"
            )
        owners = [max((key for key in keys if name.startswith(key)), key=len, default=None) for name in names]
        by_name = [[name for name, owner in zip(names, owners, strict=True) if owner == key] for key in keys]
        if list(map(len, by_name)) == sizes:
            return by_name
        return [part.tolist() for part in np.split(np.array(names), np.cumsum(sizes)[:-1])]

    def _action_space(self, rows: Rows) -> Space:
        values, entries = rows.action.values, len(rows.action.names)
        if isinstance(self.actions, list):
            if np.shape(self.actions[0]) not in ((), (entries,)):
                raise ConfigError(f"the table's action has {entries} entries", "data.actions")
            low, high = (np.full(entries, bound, np.float32) for bound in self.actions)
            return Box(low, high)
        is_taken = (~rows.is_last | rows.terminated)[:, None] & ~np.isnan(values)
        if self.actions is None:
            wrong = is_taken & ((values < 0) | (values >= MOST_ACTIONS) | (values != values.round()))
            rows.reject(rows.action, wrong, "is no small whole number from 0. Give the bounds: 'data.actions=[-1,1]'")
        counts = np.full(entries, self.actions or values.max(0, where=is_taken, initial=0) + 1).astype(int)
        return MultiDiscrete(counts) if entries > 1 else Discrete(counts[0])


def _observation_space(values: np.ndarray) -> Box:
    """Return a float32 space, or a float64 one if float32 would blur a column, as it does timestamps."""
    with np.errstate(all="ignore"):
        blurs = any(np.abs(column - column.astype(np.float32)).max() > 1e-3 * np.ptp(column) > 0 for column in values.T)
    return Box(-np.inf, np.inf, values.shape[1:], np.float64 if blurs else np.float32)
