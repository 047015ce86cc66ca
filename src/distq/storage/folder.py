"""The readable files of a run's folder, and the rules for launching into one."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from distq.errors import ConfigError
from distq.storage import migrations, provenance
from distq.storage.files import write_text
from distq.storage.identity import differences

FORMAT = 4
COLUMNS = ("step", "train/return", "train/loss", "eval/return", "support/clipped")
BUILT_IN = re.compile(  # all the columns that distq itself may write
    r"step|train/(return|loss|q|grad_norm|epsilon|episode_length)|eval/(return|cut)|support/(clipped|lost_mean)"
    r"|calibration/.*|risk/(best_cvar|cvar|mean)|z/q\d\d|actor/(loss|entropy|temperature)"
)
LOADER, DUMPER = (yaml.CSafeLoader, yaml.CSafeDumper) if yaml.__with_libyaml__ else (yaml.SafeLoader, yaml.SafeDumper)

Row = dict[str, float]


class DamagedResult(ConfigError):
    """`result.json` cannot be read. The run's checkpoint still knows all that it held."""


class InUse(ConfigError):
    """Another process holds the folder."""


def check_format(stored: Any, path: Path) -> None:
    stored_format = stored.get("format") if isinstance(stored, dict) else None
    if stored_format not in range(1, FORMAT + 1):
        raise ConfigError(f"{path} has format {stored_format}; this distq reads formats 1 to {FORMAT}")


def migrated_config(config: dict[str, Any], path: Path) -> dict[str, Any]:
    """Take the `format` key out of a config read from `path`, and return it in the current format."""
    stored_format = config.pop("format", None) or migrations.format_of_unversioned(config)
    check_format({"format": stored_format}, path)
    return migrations.config(config, stored_format)


def already_taken(steps: int, path: Path, taken: int) -> ConfigError:
    return ConfigError(f"steps={steps}, but the run in {path} has already taken {taken}")


def refuse_built_in(names: Iterable[str]) -> None:
    """Raise if a user's metric has the name of a built-in column, for which it would pass in reports."""
    if taken := [name for name in names if BUILT_IN.fullmatch(name)]:
        raise ConfigError(f"{taken[0]} is one of distq's own columns. Log your metric under another name")


@contextmanager
def locked(path: Path, wait: float = 0) -> Iterator[None]:
    """Make the folder and keep other processes out. The system frees the lock if this one dies."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path / ".lock").acquire(timeout=wait)
    except Timeout:
        raise InUse(f"{path} is in use by another process") from None
    except OSError as error:
        raise ConfigError(f"cannot write to {path}: {error.strerror}") from None
    with lock:
        yield


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def log(self) -> Path:
        return self.path / "train.log"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoints" / "resume.pt"

    def weights(self, which: str) -> Path:
        return self.path / "checkpoints" / f"{which}.pt"

    def config(self) -> dict[str, Any] | None:
        path = self.path / "config.yaml"
        if not path.exists():
            return None
        try:
            config = yaml.load(path.read_bytes(), LOADER)
        except yaml.YAMLError as error:
            raise ConfigError(f"{path} is not valid YAML") from error
        if not (isinstance(config, dict) and {"head", "env", "seed", "steps"} <= config.keys()):
            raise ConfigError(f"{path} is not the config of a distq run")
        return migrated_config(config, path)

    def result(self) -> dict[str, Any] | None:
        path = self.path / "result.json"
        if not path.exists():
            return None
        try:
            result = json.loads(path.read_bytes())
        except ValueError:
            result = None
        if not (isinstance(result, dict) and {"format", "status", "steps"} <= result.keys()):
            raise DamagedResult(f"{path} is damaged. The run's command rebuilds it from the checkpoint.")
        check_format(result, path)
        return result

    def result_or_empty(self) -> dict[str, Any]:
        """Return the result, or an empty one if it cannot be read."""
        with suppress(ConfigError, OSError):
            return self.result() or {}
        return {}

    def steps_done(self) -> int:
        return self.result_or_empty().get("steps", 0)

    def is_finished(self, steps: int) -> bool:
        """Return whether `last_finished` is the result of a launch with these steps."""
        result = self.result_or_empty()
        if result.get("status") == "finished":
            # A callback may have stopped it early. If its time ran out, the next launch goes on.
            return result.get("planned_steps", result["steps"]) >= steps and not result.get("out_of_time")
        finished = result.get("last_finished")
        if finished is None or finished.get("out_of_time"):
            return False
        return finished["planned_steps"] == steps and result["steps"] > finished["steps"]

    def is_past(self, steps: int, num_envs: int) -> bool:
        """Return whether it has trained beyond these steps, and kept no result for them."""
        result = self.result_or_empty()
        kept = result.get("last_finished", {}).get("planned_steps") == steps
        return result.get("steps", 0) >= steps + num_envs and not kept

    def last_finished(self) -> dict[str, Any] | None:
        """Return the last finished launch's result, with the `steps` that it was given under `planned_steps`."""
        result = self.result_or_empty()
        if result.get("status") != "finished":
            return result.get("last_finished")
        return {"planned_steps": min(result["steps"], (self.config() or result)["steps"])} | result

    def has_training(self) -> bool:
        return bool(self.steps_done()) or self.checkpoint.exists() or self.weights("last").exists()

    def describe_code_changes(self, config: dict[str, Any]) -> str | None:
        """Name the user's modules and files that may have changed since they trained this run, or return None."""
        result = self.result_or_empty()
        earlier = provenance.stored_versions(result) if self.has_training() and result else []
        if not (names := provenance.differing(provenance.with_current_version(earlier, config))):
            return None
        return f"{'another' if 'user_code' in result else 'an unrecorded'} version of {', '.join(names)}"

    def check_resumable(self, config: dict[str, Any]) -> None:
        """Raise if launching `config` would overwrite or corrupt the work in this folder."""
        with suppress(DamagedResult):
            self.result()  # this raises for an unknown format
        stored, done, trained = self.config(), self.steps_done(), self.has_training()
        if not trained and (init := config["init"]) and not weights_file(Path(init).expanduser()).exists():
            raise ConfigError(f"init={init}: give a run's folder, which holds checkpoints/last.pt, or a checkpoint")
        if stored is None:
            if trained or (self.path / "metrics.csv").exists():
                raise ConfigError(f"{self.path} holds results but no config.yaml. Use another name.")
            if any(self.path.glob("*/result.json")):
                raise ConfigError(f"{self.path} holds other runs. Use another name.")
            return
        if "exact" in stored:
            raise ConfigError(f"{self.path} holds an answer of distq-exact. Use another name.")
        if trained and (changes := differences(stored, config)):
            raise ConfigError(f"{self.path} holds a run with another {', '.join(changes)}. Use another name.")
        if self.is_past(config["steps"], config["env"]["num_envs"]):
            raise already_taken(config["steps"], self.path, done)
        if trained and not self.checkpoint.exists() and not self.is_finished(config["steps"]):
            raise ConfigError(f"the run in {self.path} cannot continue without {self.checkpoint}")

    def write_config(self, config: dict[str, Any]) -> None:
        text = yaml.dump({"format": FORMAT, **config}, Dumper=DUMPER, sort_keys=False, allow_unicode=True)
        write_text(self.path / "config.yaml", text)

    def write_result(self, result: dict[str, Any]) -> None:
        """Write `result.json`. A finished run that was given more steps keeps its score until it has a new one."""
        if result["status"] != "finished" and (finished := self.last_finished()):
            result = result | {"last_finished": finished}
        write_text(self.path / "result.json", json.dumps({"format": FORMAT, **result}, indent=2) + "\n")

    def write_distributions(self, quantiles: dict[str, Any]) -> None:
        write_text(self.path / "distributions.json", json.dumps(quantiles) + "\n")

    def distributions(self, step: int) -> dict[str, Any] | None:
        """Return the quantiles of the closing evaluation at `step`, or None. A run of format 1 has none."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            quantiles = json.loads((self.path / "distributions.json").read_bytes())
            return quantiles if quantiles["step"] == step else None
        return None

    def note(self, text: str) -> None:
        with self.log.open("a", encoding="utf-8") as file:
            print(text, file=file)


def weights_file(path: Path, which: str = "last") -> Path:
    """Return the file of a run folder's last or best weights. A `path` that is a file stands for itself."""
    return path if path.is_file() else RunFolder(path).weights(which)


class MetricsCsv:
    """`metrics.csv`. Rows are appended; the file is rewritten at the start and for a new column."""

    def __init__(self, folder: RunFolder, rows: list[Row]) -> None:
        self.path, self.rows = folder.path / "metrics.csv", rows
        self._rewrite()

    def append(self, row: Row) -> None:
        self.rows.append(row)
        if row.keys() - self.columns:
            return self._rewrite()
        with self.path.open("a", encoding="utf-8", newline="") as file:
            csv.DictWriter(file, self.columns).writerow(row)

    def _rewrite(self) -> None:
        self.columns = [*COLUMNS, *sorted({key for row in self.rows for key in row} - set(COLUMNS))]
        text = io.StringIO()
        writer = csv.DictWriter(text, self.columns)
        writer.writeheader()
        writer.writerows(self.rows)
        write_text(self.path, text.getvalue())
