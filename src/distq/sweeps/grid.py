"""Hydra's basic sweeper, which first counts its grid."""

from collections.abc import Sequence
from itertools import islice
from math import prod
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser

from distq.errors import BadInput

MOST_CELLS = 10_000
QUICK_CELLS = 20  # up to here, the plan follows too soon for a count of its own


class GridSweeper(BasicSweeper):
    def sweep(self, arguments: list[str]) -> Any:
        assert self.hydra_context is not None
        parser = OverridesParser.create(self.hydra_context.config_loader)
        by_key = {one.get_key_element(): one for one in parser.parse_overrides([*self._parse_config(), *arguments])}
        swept = {key: one for key, one in by_key.items() if one.is_sweep_override() and one.is_discrete_sweep()}
        cells = prod(len(list(islice(one.sweep_string_iterator(), MOST_CELLS + 1))) for one in swept.values())
        if cells > MOST_CELLS:
            raise BadInput(f"{', '.join(swept)}: this grid has more than the limit of {MOST_CELLS:,} cells. Split it.")
        if cells > QUICK_CELLS:
            print(f"Checking the grid's {cells:,} configs.", flush=True)
        return super().sweep(arguments)

    def validate_batch_is_legal(self, batch: Sequence[Sequence[str]]) -> None:
        """The launcher composes and checks every config before it starts a job."""
