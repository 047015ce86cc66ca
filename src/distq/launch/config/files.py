"""Reading the config files, however an editor has saved them, and serving them to Hydra."""

import re
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigLoadError, ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import MISSING, OmegaConf
from yaml import YAMLError

from distq.errors import ConfigError
from distq.storage.folder import migrated_config
from distq.storage.provenance import refuse_modules_in

_PACKAGE = Path(__file__).parents[2]
# A wheel carries the configs inside the package. A checkout has them at its top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
HYDRA_SECTIONS = ("defaults", "hydra")


class ConfigFolders(SearchPathPlugin):
    """Gives Hydra these folders to search, in order. The list is empty except while distq composes."""

    folders: ClassVar[list[Path]] = []

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in self.folders:
            search_path.append("distq", f"distq://{folder}")


class ConfigFiles(ConfigSource):
    """Unlike Hydra's own source, it takes `.yml`, a byte-order mark, and a header that is not the first line."""

    @staticmethod
    def scheme() -> str:
        return "distq"

    def load_config(self, config_path: str) -> ConfigResult:
        if (path := find(Path(self.path), config_path)) is None:
            raise ConfigLoadError(f"Config not found: {config_path}")
        content, package = read(path)
        if path == CONF / "config.yaml":
            # Its values come before the recipe's, and those are known only once the environment has been composed.
            content = {key: value if key in HYDRA_SECTIONS else _unset(value) for key, value in content.items()}
        if package is None and config_path.startswith("experiment/"):
            package = "_global_"  # there is no section of that name for it to fill
        return ConfigResult(self.provider, self.full_path(), OmegaConf.create(content), {"package": package})

    def available(self) -> bool:
        return self.is_group("")

    def is_group(self, config_path: str) -> bool:
        return Path(self.path, config_path).is_dir()

    def is_config(self, config_path: str) -> bool:
        """Return whether the file exists. An overlay named `config` does not hide the file that it is laid over."""
        path = find(Path(self.path), config_path)
        return path is not None and not (config_path == "config" and is_overlay(path))

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        paths = [*Path(self.path, config_path).iterdir()]
        groups = {path.name for path in paths if path.is_dir() and results_filter != ObjectType.CONFIG}
        options = {path.stem for path in paths if path.suffix in (".yaml", ".yml")}
        return sorted(groups if results_filter == ObjectType.GROUP else groups | options)


def find(folder: Path, config_path: str) -> Path | None:
    stem = re.sub(r"\.ya?ml$", "", config_path)
    return next((path for suffix in (".yaml", ".yml") if (path := folder / f"{stem}{suffix}").is_file()), None)


def is_overlay(path: Path) -> bool:
    """Return whether a top-level file has no defaults list, and so is laid over distq's config."""
    return "defaults" not in read(path)[0]


def read_overlay(path: Path) -> dict[str, Any]:
    """Read an overlay file. A config that a run stored is migrated to the current format."""
    content = dict(read(path)[0])
    is_run = path.name == "config.yaml" and (path.parent / "result.json").exists()
    if is_run:
        refuse_modules_in(path.parent, content)
    if is_run or "format" in content:
        return migrated_config(content, path)
    return content


def base_values() -> dict[str, Any]:
    """Return the values of `conf/config.yaml`, which are those of a plain agent."""
    return {key: value for key, value in read(CONF / "config.yaml")[0].items() if key not in HYDRA_SECTIONS}


def read(path: Path) -> tuple[dict[str, Any], str | None]:
    """Return a file's content, which must not be changed, and the package that its header names."""
    try:
        return _parse(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (YAMLError, ConfigError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise ConfigError(f"{path} is not valid YAML: {cause}") from None


@cache  # a sweep reads each file once for every combination of options
def _parse(text: str) -> tuple[dict[str, Any], str | None]:
    text = with_plain_minus(text).replace("\N{NO-BREAK SPACE}", " ")
    try:
        content: Any = OmegaConf.to_container(OmegaConf.create(text))
    except AssertionError:  # OmegaConf raises this for a lone number
        content = None
    if not isinstance(content, dict):
        raise ConfigError("it must hold keys and their values")
    if content.get("tuned", ...) is None:  # all its entries are commented out. A null would erase the preset's
        del content["tuned"]
    header = re.search(r"^\s*#\s*@package\s+(\S+)", text, re.MULTILINE)
    return content, header and header[1]


def with_plain_minus(text: str) -> str:
    """Replace the typographic minus or dash of a number that was pasted from a document."""
    return re.sub(r"(?<!\w)[−–](?=\.?\d)", "-", text)


def _unset(value: Any) -> Any:
    return {key: _unset(item) for key, item in value.items()} if isinstance(value, dict) else MISSING
