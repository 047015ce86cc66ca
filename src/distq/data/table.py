"""A log as a table in CSV or Parquet, with a row for each step."""

import csv
import re
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Space
from pydantic import AfterValidator, BeforeValidator

from distq.data.base import Data
from distq.data.log import Field, Rows
from distq.envs.spaces import MOST_ACTIONS, Spaces
from distq.errors import ConfigError, nearest

SAMPLE = 1_000_000  # characters, from which a CSV file's layout and its number of rows are taken
BYTES_PER_CELL, BYTES_PER_ROW = 20, 90  # at the peak of reading
RESERVED = re.compile(r"episode|reward|terminated|truncated|action(_mask)?(_\d+)?")
FLAGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
FRACTION = re.compile(r"[+-]?\d*([.,])\d+([eE][+-]?\d+)?")
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def _actions(value: Any) -> Any:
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


class Layout(NamedTuple):
    header: list[str]
    rows: int  # an estimate
    options: dict[str, Any]  # for `pandas.read_csv`


class Table(Data):
    key: ClassVar[str] = "path"

    path: Annotated[str, AfterValidator(lambda path: str(Path(path).expanduser().absolute()))]
    observation: tuple[str, ...] | None = None
    actions: Annotated[Any, BeforeValidator(_actions)] = None
    decimal: Literal["auto", "point", "comma"] = "auto"

    def files(self) -> list[Path]:
        return [Path(self.path)]

    def memory(self) -> int:
        try:
            layout = self._layout()
        except (OSError, ConfigError) as error:
            raise self.refusal(error) from error
        return layout.rows * (BYTES_PER_CELL * len(layout.header) + BYTES_PER_ROW)

    def declared_spaces(self) -> Spaces:
        return Spaces.between(Box(0, 1), Box(0, 1) if isinstance(self.actions, list) else Discrete(2))

    def rows(self, spaces: Spaces | None) -> tuple[Rows, Spaces]:
        cells = self._cells()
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
        rows.refuse(terminated, np.isnan(terminated.values) & (rows.is_filled | ~rows.is_last)[:, None], "")
        if "step" in cells.names:
            step = cells.field(["step"])
            skips = (np.diff(step.values, axis=0, prepend=0) != 1) & (rows.position > 0)[:, None]
            rows.refuse(step, skips, "is out of order: it is not 1 more than the step in the row before")
        if spaces is None:
            spaces = Spaces.between(_observation_space(observation[0].values), self._action_space(rows))
            spaces = spaces.model_copy(update={"masked": bool(masks) and not spaces.is_continuous})
        if (entries := len(spaces.action_low or spaces.action_counts)) != len(action.names):
            wanted = "action" if entries == 1 else f"action_0 to action_{entries - 1}"
            raise ConfigError(
                f"the environment's actions need the columns {wanted}, and it has {', '.join(action.names)}"
            )
        return rows, spaces

    def _cells(self) -> "Cells":
        import pandas as pd  # it is slow to import, and loading an agent has no use for it

        header, _, options = self._layout()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", pd.errors.DtypeWarning)
                warnings.simplefilter("error", pd.errors.ParserWarning)
                table = pd.read_csv(self.path, **options) if options else pd.read_parquet(self.path, columns=header)
        except UnicodeError as error:
            raise ConfigError("it is not UTF-8 text. Save it as CSV UTF-8") from error
        except pd.errors.ParserWarning as error:
            raise ConfigError(f"row {options['skiprows'] + 1} has more cells than the header") from error
        except ValueError as error:
            raise ConfigError(str(error).strip()) from error
        table = table.reset_index(drop=len(table.columns) == len(header))  # a Parquet file may have columns there
        table.index += options.get("skiprows", 0) + 1
        return Cells(table, header if options else list(table.columns), options.get("decimal", "."))

    def _layout(self) -> Layout:
        path = Path(self.path)
        if path.suffix.lower() in (".parquet", ".pq"):
            return _parquet_layout(path)
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            sample = file.read(SAMPLE)
        if "\0" in sample:
            raise ConfigError("it is not UTF-8 text. Save it as CSV UTF-8, or as a .parquet file")
        lines = sample.split("\n")
        for number, line in enumerate(lines[:100], 1):
            for separator in ",;\t":
                header = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                if "episode" in (names := [name.strip().lower() for name in header]) and len(names) > 1:
                    options = {
                        "sep": separator,
                        "decimal": self._decimal_mark(lines[number:], separator),
                        "skiprows": number,
                        "names": range(len(header)),
                        "dtype": {names.index("episode"): "category"},
                        "encoding": "utf-8-sig",
                        "index_col": False,
                        "skipinitialspace": True,
                        "skip_blank_lines": False,  # so that a message has the spreadsheet's number of the row
                    }
                    return Layout(header, path.stat().st_size * len(lines) // len(sample), options)
        raise ConfigError("no header has the column episode. Separate the columns with commas, semicolons or tabs")

    def _decimal_mark(self, lines: list[str], separator: str) -> str:
        if self.decimal != "auto":
            return "." if self.decimal == "point" else ","
        cells = (cell.strip() for row in csv.reader(lines, delimiter=separator) for cell in row)
        ambiguous = None
        for fraction in filter(None, map(FRACTION.fullmatch, cells)):
            if not THOUSANDS.fullmatch(fraction[0]) or (separator, fraction[1]) == (",", "."):
                return fraction[1]
            ambiguous = ambiguous or fraction[0]
        if ambiguous:
            raise ConfigError(
                f"{ambiguous} may be a fraction or thousands. Give data.decimal=point or data.decimal=comma"
            )
        return "."

    def _observation_columns(self, cells: "Cells", spaces: Spaces | None) -> list[list[str]]:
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
            rows.refuse(rows.action, wrong, "is no small whole number from 0. Give the bounds: 'data.actions=[-1,1]'")
        counts = np.full(entries, self.actions or values.max(0, where=is_taken, initial=0) + 1).astype(int)
        return MultiDiscrete(counts) if entries > 1 else Discrete(counts[0])


class Cells:
    """A table's columns by their names in lower case, without its empty rows."""

    def __init__(self, table: Any, header: list[str], decimal: str) -> None:
        self.header, self.decimal = [str(name).strip().lower() for name in header], decimal
        self.table = table.set_axis(range(len(header)), axis=1)
        if (is_empty := self.table.isna().all(axis=1)).any():
            self.table = self.table[~is_empty]
        self.names = [name for index, name in enumerate(self.header) if name or self.table[index].notna().any()]
        if self.table.empty:
            raise ConfigError("it has no rows")

    def place(self, row: int) -> str:
        return f"row {self.table.index[row]}"

    def column(self, name: str) -> Any:
        if name not in self.header:
            raise ConfigError(f"it has no column {name}.{nearest(name, self.header)}".rstrip("."))
        if self.header.count(name) > 1:
            raise ConfigError(f"it has two columns named {name}")
        return self.table[self.header.index(name)]

    def numbered(self, stem: str) -> list[str]:
        """Return the names `stem_0`, `stem_1` and so on, in the order of their numbers."""
        names = [name for name in self.names if re.fullmatch(rf"{stem}_\d+", name)]
        return sorted(names, key=lambda name: int(name.rpartition("_")[2]))

    def field(self, names: list[str]) -> Field:
        return Field(np.stack([self._numbers(name) for name in names], 1), names)

    def flags(self, name: str) -> np.ndarray:
        values = self._numbers(name)
        if (wrong := (values != 0) & (values != 1) & ~np.isnan(values)).any():
            raise ConfigError(f"{self.place(wrong.argmax())}, column {name}: {values[wrong][0]:g} is not true or false")
        return values == 1

    def last_rows(self) -> np.ndarray:
        """Return whether each row is its episode's last."""
        episodes, names = self.column("episode").factorize()
        if (episodes < 0).any():
            raise ConfigError(f"{self.place(episodes.argmin())}, column episode: the value is missing")
        changes = np.diff(episodes)
        if (changes < 0).any():  # episodes are numbered as they first appear
            row = (changes < 0).argmax() + 1
            cause = f"episode {names[episodes[row]]} goes on after another. Sort the rows by episode, and then by time"
            raise ConfigError(f"{self.place(row)}, column episode: {cause}")
        return np.r_[changes > 0, True]

    def _numbers(self, name: str) -> np.ndarray:
        column = self.column(name)
        if column.dtype.kind in "biuf":
            return column.to_numpy(float, na_value=np.nan)
        cells, values = column.astype(str).where(column.notna()).factorize()
        numbers = np.full(len(values) + 1, np.nan)  # an empty cell has the index −1
        swap = str.maketrans("−.,", "-.," if self.decimal == "." else "-,.")
        for index, cell in enumerate(values):
            text = cell.strip().lower()
            try:
                numbers[index] = float(FLAGS.get(text, text).translate(swap) or "nan")
            except ValueError:
                hint = "" if RESERVED.fullmatch(name) else ". To leave the column out, give data.observation"
                place = self.place((cells == index).argmax())
                raise ConfigError(f"{place}, column {name}: {cell!r:.40} is not a number{hint}") from None
        return numbers[cells]


def _parquet_layout(path: Path) -> Layout:
    if find_spec("pyarrow") is None:
        raise ConfigError("Parquet is an optional extra: run `pip install pyarrow`")
    from pyarrow import ArrowInvalid, parquet

    try:
        file = parquet.ParquetFile(path)
    except ArrowInvalid as error:
        raise ConfigError("it is not a Parquet file, or was cut short") from error
    header = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    return Layout(header, file.metadata.num_rows, {})


def _observation_space(values: np.ndarray) -> Box:
    """Return a float32 space, or a float64 one if float32 would blur a column, as it does timestamps."""
    with np.errstate(all="ignore"):
        blurs = any(np.abs(column - column.astype(np.float32)).max() > 1e-3 * np.ptp(column) > 0 for column in values.T)
    return Box(-np.inf, np.inf, values.shape[1:], np.float64 if blurs else np.float32)
