"""Evaluation of a policy that a CSV file spells out."""

import csv
import re
from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from distq.envs.observations import state_numbers
from distq.envs.spaces import Spaces
from distq.errors import ConfigError
from distq.policies.base import FilePolicy, Rule

NUMBERED = re.compile(r"(?P<before>\D*?)(?P<number>(^-)?\d+(\.\d*)?(e[+-]?\d+)?)(?P<after>\D*)")  # 1, a1 or p(1)


class Table(FilePolicy):
    """A row for each state and a column for each action. A header and a column of states are optional.

    If the header numbers the actions, as `state,1,0` or `a1,a0` does, the columns may come in any order.
    """

    capturable = True

    def read(self, spaces: Spaces) -> Tensor:
        if not spaces.is_tabular:
            raise ConfigError("policy=table needs an environment whose observations are Discrete states")
        first, count = spaces.parts[0].starts[0], spaces.parts[0].counts[0]
        try:
            with Path(self.path).open(encoding="utf-8-sig", newline="") as file:
                rows = {line: row for line, row in enumerate(csv.reader(file), 1) if "".join(row).strip()}
            return _parse(rows, range(first, first + count), spaces.actions)
        except UnicodeError as error:
            raise ConfigError(f"policy.path: {self.path} is not UTF-8 text; save it as CSV UTF-8") from error
        except (OSError, csv.Error, ConfigError) as error:
            raise ConfigError(f"policy.path: {self.path}: {error}") from error

    def digest(self, data: Tensor) -> str:
        return sha256(data.numpy().tobytes()).hexdigest()

    def rule(self, spaces: Spaces, data: Any, device: torch.device) -> Rule:
        table = data.to(device)
        return lambda observation, z: table.index_select(0, state_numbers(spaces, observation).long())


def _parse(rows: dict[int, list[str]], states: range, actions: int) -> Tensor:
    """Return the probabilities (state, action) in these rows, which are keyed by their line numbers."""
    for line, row in rows.items():
        while row and not row[-1].strip():
            row.pop()
        if len(row) not in (actions, actions + 1):
            advice = ". Separate cells with commas, not semicolons or tabs, and put no title above"
            advice = advice if len(row) == 1 else ""
            raise ConfigError(f"line {line} has {len(row)} comma-separated cells, for {actions} actions{advice}")
    header: list[str] = []
    if rows and _is_header(rows[min(rows)], len(rows), len(states), actions):
        header = rows.pop(min(rows))
    if len(widths := {len(row) for row in rows.values()}) > 1:
        raise ConfigError("some rows start with a state and some do not")
    order = _column_order(header, max(widths, default=actions), actions)
    table: dict[float, list[float]] = {}
    for line, row in rows.items():
        try:
            numbers = [float(row[column]) for column in order]
        except ValueError as error:
            raise ConfigError(f"line {line}: {error}") from error
        state = numbers.pop(0) if len(numbers) > actions else states.start + len(table)
        if state not in states or state in table:
            cause = "repeated" if state in table else f"not one of {states[0]} to {states[-1]}"
            raise ConfigError(f"line {line}: state {state:g} is {cause}")
        # Typed thirds such as 0.33 sum to 0.99.
        if not (all(p >= 0 for p in numbers) and abs(sum(numbers) - 1) <= 0.0101):
            raise ConfigError(f"line {line}: probabilities must be 0 or more and sum to 1, not {sum(numbers):g}")
        table[state] = [p / sum(numbers) for p in numbers]
    if missing := [state for state in states if state not in table]:
        raise ConfigError(f"state {missing[0]} has no row ({len(table)} rows for {len(states)} states)")
    return torch.tensor([table[state] for state in states])


def _is_header(row: list[str], rows: int, states: int, actions: int) -> bool:
    """Return whether the row starts with text, has a `state` cell, or is a spare row that numbers the columns.

    pandas writes the header `0,1`. In any other order, numbers that could be probabilities are ambiguous, and raise.
    """
    cells = [cell.strip().lower() for cell in row]
    try:
        float(cells[0])
    except ValueError:
        return True
    in_order = [str(column) for column in range(len(cells))]
    if rows <= states or set(cells) != set(in_order):
        return "state" in cells
    if cells != in_order and sum(map(int, cells[-actions:])) == 1:
        raise ConfigError(
            f"it has {rows} rows for {states} states, and the first, {','.join(cells)}, may be probabilities or a "
            "header. Remove a row, or name the actions in the header, as in a1,a0"
        )
    return True


def _column_order(header: list[str], width: int, actions: int) -> list[int]:
    """Return the column of the states, if there is one, and then that of each action."""
    if len(header) > width:
        raise ConfigError(f"the header has {len(header)} cells, and the rows have {width}")
    names = [""] * (width - len(header)) + [name.strip().lower() for name in header]  # R leaves the corner out
    state = [names.index("state") if "state" in names else 0] if width > actions else []
    columns = [column for column in range(width) if column not in state]
    labels = [label for column in columns if (label := NUMBERED.fullmatch(names[column]))]
    if len(labels) < actions or len({(label["before"], label["after"]) for label in labels}) > 1:
        return state + columns  # the actions have names, such as safe and risky
    numbers = [float(label["number"]) for label in labels]
    is_permutation = sorted(numbers) == [min(numbers) + action for action in range(actions)]
    if not is_permutation and numbers != sorted(set(numbers)):
        raise ConfigError(f"the header {','.join(header)} must number each action once")
    return state + [column for _, column in sorted(zip(numbers, columns, strict=True))]
