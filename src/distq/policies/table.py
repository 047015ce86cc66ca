"""Evaluation of a policy that a CSV file spells out."""

import csv
from hashlib import sha256
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from distq.envs.observations import state_numbers
from distq.envs.spaces import Spaces
from distq.errors import BadInput
from distq.policies.base import FilePolicy, Rule


class Table(FilePolicy):
    """A row for each state and a column for each action. A header and a first column `state` are optional."""

    def read(self, spaces: Spaces) -> Tensor:
        if not spaces.is_tabular:
            raise BadInput("policy=table needs an environment whose observations are Discrete states")
        first, count = spaces.parts[0].starts[0], spaces.parts[0].counts[0]
        try:
            with Path(self.path).open(encoding="utf-8-sig", newline="") as file:
                rows = {line: row for line, row in enumerate(csv.reader(file), 1) if "".join(row).strip()}
            return _parse(rows, range(first, first + count), spaces.actions)
        except UnicodeError as error:
            raise BadInput(f"policy.path: {self.path} is not UTF-8 text; save it as CSV UTF-8") from error
        except (OSError, csv.Error, BadInput) as error:
            raise BadInput(f"policy.path: {self.path}: {error}") from error

    def digest(self, data: Tensor) -> str:
        return sha256(data.numpy().tobytes()).hexdigest()

    def rule(self, spaces: Spaces, data: Any, device: torch.device) -> Rule:
        table = data.to(device)
        return lambda observation, z: table.index_select(0, state_numbers(spaces, observation).long())


def _parse(rows: dict[int, list[str]], states: range, actions: int) -> Tensor:
    for line, row in rows.items():
        while row and not row[-1].strip():
            row.pop()
        if len(row) not in (actions, actions + 1):
            advice = ". Separate cells with commas, not semicolons or tabs, and put no title above" * (len(row) == 1)
            raise BadInput(f"line {line} has {len(row)} comma-separated cells, for {actions} actions{advice}")
    if rows and _is_header(rows[min(rows)], len(rows) > len(states)):
        del rows[min(rows)]
    if len({len(row) for row in rows.values()}) > 1:
        raise BadInput("some rows start with a state and some do not")
    table: dict[float, list[float]] = {}
    for line, row in rows.items():
        try:
            numbers = [float(cell) for cell in row]
        except ValueError as error:
            raise BadInput(f"line {line}: {error}") from error
        state = numbers.pop(0) if len(numbers) > actions else states.start + len(table)
        if state not in states or state in table:
            cause = "repeated" if state in table else f"not one of {states[0]} to {states[-1]}"
            raise BadInput(f"line {line}: state {state:g} is {cause}")
        # Typed thirds such as 0.33 sum to 0.99.
        if not (all(p >= 0 for p in numbers) and abs(sum(numbers) - 1) <= 0.0101):
            raise BadInput(f"line {line}: probabilities must be 0 or more and sum to 1, not {sum(numbers):g}")
        table[state] = [p / sum(numbers) for p in numbers]
    if missing := [state for state in states if state not in table]:
        raise BadInput(f"state {missing[0]} has no row ({len(table)} rows for {len(states)} states)")
    return torch.tensor([table[state] for state in states])


def _is_header(row: list[str], spare_row: bool) -> bool:
    """Names in the first cell, or the actions' numbers above a full set of rows."""
    try:
        float(row[0])
    except ValueError:
        return True
    return spare_row and [cell.strip() for cell in row] == [str(action) for action in range(len(row))]
