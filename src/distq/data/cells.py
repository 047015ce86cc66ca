"""Reading the cells of a CSV or Parquet file as numbers, however a spreadsheet has spelled them."""

import csv
import re
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from distq.data.log import Field
from distq.errors import ConfigError, nearest

SAMPLE = 1_000_000  # characters, from which a CSV file's layout and its number of rows are taken
RESERVED = re.compile(r"episode|reward|terminated|truncated|action(_mask)?(_\d+)?")
FLAGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
FRACTION = re.compile(r"[+-]?\d*([.,])\d+([eE][+-]?\d+)?")
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


class Layout(NamedTuple):
    header: list[str]
    rows: int  # an estimate
    options: dict[str, Any]  # for `pandas.read_csv`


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


def read_cells(path: Path, decimal: str) -> Cells:
    """Read the whole file. `decimal` is `auto`, `point` or `comma`."""
    import pandas as pd  # it is slow to import, and loading an agent has no use for it

    header, _, options = read_layout(path, decimal)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            warnings.simplefilter("error", pd.errors.ParserWarning)
            table = pd.read_csv(path, **options) if options else pd.read_parquet(path, columns=header)
    except UnicodeError as error:
        raise ConfigError("it is not UTF-8 text. Save it as CSV UTF-8") from error
    except pd.errors.ParserWarning as error:
        raise ConfigError(f"row {options['skiprows'] + 1} has more cells than the header") from error
    except ValueError as error:
        raise ConfigError(str(error).strip()) from error
    table = table.reset_index(drop=len(table.columns) == len(header))  # a Parquet file may have columns there
    table.index += options.get("skiprows", 0) + 1
    return Cells(table, header if options else list(table.columns), options.get("decimal", "."))


def read_layout(path: Path, decimal: str) -> Layout:
    """Find the header, the separator and the decimal mark from the start of the file."""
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
                    "decimal": _decimal_mark(lines[number:], separator, decimal),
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


def _decimal_mark(lines: list[str], separator: str, decimal: str) -> str:
    if decimal != "auto":
        return "." if decimal == "point" else ","
    cells = (cell.strip() for row in csv.reader(lines, delimiter=separator) for cell in row)
    ambiguous = None
    for fraction in filter(None, map(FRACTION.fullmatch, cells)):
        if not THOUSANDS.fullmatch(fraction[0]) or (separator, fraction[1]) == (",", "."):
            return fraction[1]
        ambiguous = ambiguous or fraction[0]
    if ambiguous:
        raise ConfigError(f"{ambiguous} may be a fraction or thousands. Give data.decimal=point or data.decimal=comma")
    return "."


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
