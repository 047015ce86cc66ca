"""Reading config files as people save them, and telling distq's own from the user's."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigLoadError, ConfigResult, ConfigSource
from omegaconf import OmegaConf
from yaml import YAMLError

from distq.config.overrides import with_plain_minus
from distq.errors import BadInput


class ConfigFiles(ConfigSource):
    """Unlike Hydra's own source, it takes `.yml`, a byte-order mark, and a header that is not the first line."""

    @staticmethod
    def scheme() -> str:
        return "distq"

    def file(self, config_path: str) -> Path | None:
        candidates = (Path(self.path, _stem(config_path) + suffix) for suffix in (".yaml", ".yml"))
        return next((path for path in candidates if path.is_file()), None)

    def overlay(self, config_path: str) -> Path | None:
        """The file, if it has no defaults list and so cannot be a whole config."""
        path = self.file(config_path)
        return path if path and "defaults" not in read(path)[0] else None

    def load_config(self, config_path: str) -> ConfigResult:
        if (path := self.file(config_path)) is None:
            raise ConfigLoadError(f"Config not found: {config_path}")
        content, package = read(path)
        if package is None and config_path.startswith("experiment/"):
            package = "_global_"  # there is no section of that name for it to fill
        return ConfigResult(self.provider, self.full_path(), OmegaConf.create(content), {"package": package})

    def available(self) -> bool:
        return self.is_group("")

    def is_group(self, config_path: str) -> bool:
        return Path(self.path, config_path).is_dir()

    def is_config(self, config_path: str) -> bool:
        """An overlay named `config` does not hide the file that it is laid over."""
        return self.file(config_path) is not None and not (config_path == "config" and self.overlay(config_path))

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        found: list[str] = []
        for path in Path(self.path, config_path).iterdir():
            self._list_add_result(found, str(Path(config_path, path.name)), path.name, results_filter)
        return sorted(set(found))


def read(path: Path) -> tuple[dict[str, Any], str | None]:
    """A file's content, which must not be changed, and the package that its header names."""
    try:
        return _parsed(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise BadInput(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (YAMLError, BadInput) as error:
        cause = " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
        raise BadInput(f"{path} is not valid YAML: {cause}") from None


def is_shipped(folder: Path, config_path: str) -> bool:
    """A checkout's `conf/` may also hold files that the user has added."""
    return _stem(config_path) in _shipped(folder)


@cache
def _shipped(folder: Path) -> set[str]:
    lines = (folder / "shipped.txt").read_text(encoding="utf-8").splitlines()
    return {line for line in lines if not line.startswith("#")}


@cache  # a sweep composes each file once for every job
def _parsed(text: str) -> tuple[dict[str, Any], str | None]:
    text = with_plain_minus(text).replace("\N{NO-BREAK SPACE}", " ")
    try:
        content: Any = OmegaConf.to_container(OmegaConf.create(text))
    except AssertionError:  # how OmegaConf refuses a lone number
        content = None
    if not isinstance(content, dict):
        raise BadInput("it must hold keys and their values")
    header = re.search(r"^\s*#\s*@package\s+(\S+)", text, re.MULTILINE)
    return content, header and header[1]


def _stem(config_path: str) -> str:
    return re.sub(r"\.ya?ml$", "", config_path)
