"""Composing a config from the user's folder and distq's, with or without a command line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.default_element import GroupDefault
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from distq.config import composed, files, hints, precedence, recipes, resolvers, tuned
from distq.config.composed import Request
from distq.config.layers import Layer, trace, typed_keys
from distq.config.origin import BASE
from distq.config.overrides import as_meant, parsed
from distq.errors import BadInput
from distq.storage.folder import RunFolder
from distq.storage.identity import flatten

OWN, SHIPPED = "user", "main"  # the providers of Hydra's search path


def compose(overrides: Sequence[str], config_dir: str | Path | None = None) -> tuple[Request, Path]:
    """A lone run's config and folder. It reads no `sys.argv`, and works in any thread."""
    try:
        loader = Loader(config_dir)
        config = loader.load_configuration(loader.primary, [*map(as_meant, overrides)], RunMode.RUN, from_shell=False)
        job = config.hydra.job
        if config.hydra.mode == RunMode.MULTIRUN or job.env_set or job.chdir or config.hydra.callbacks:
            raise BadInput("a sweep, hydra.job.env_set, hydra.job.chdir and hydra.callbacks need the command line")
        return loader.request(config), Path(config.hydra.run.dir).absolute()
    except hints.HYDRAS_ERRORS as error:
        raise BadInput(hints.explain(error)) from error


class Loader(ConfigLoaderImpl):
    """Looks in the user's folder first, and remembers which files made the latest config.

    A top-level file of the user's with no defaults list, such as a run's `config.yaml`, is laid over distq's.
    """

    def __init__(self, config_dir: str | Path | None, primary: str = "config", config_name: str | None = None) -> None:
        version.setbase("1.3")
        resolvers.register()
        search_path = create_config_search_path(f"distq://{resolvers.CONF}")
        SourcesRegistry.instance().register(files.ConfigFiles)
        self.primary = config_name or primary
        self.overlay: dict[str, Any] = {}
        self.folders = [resolvers.CONF]
        if config_dir is not None:
            if not (folder := Path(config_dir).expanduser().absolute()).is_dir():
                raise BadInput(f"--config-dir {config_dir}: no such folder")
            self.folders.append(folder)
            search_path.prepend(OWN, f"distq://{folder}", anchor=SHIPPED)
            if path := files.ConfigFiles(OWN, f"distq://{folder}").overlay(config_name or "config"):
                self.primary, self.overlay = primary, _read_overlay(path)
        super().__init__(search_path)
        self.hydra = Hydra("distq", self)
        self.layers: list[Layer] = []
        self.overrides: list[Override] = []
        self.groups: list[str] = []
        self.applies_recipe = True  # for which it opens the environment

    def request(self, config: DictConfig) -> Request:
        """What the latest config asks for. A callback may have changed it since, and Hydra taken its own part out."""
        lines = [override.input_line or "" for override in self.overrides]
        plain = composed.plain(config, lines)
        self._check_tuned(flatten(plain))
        heads = resolvers.head_names(plain.get("head"))
        return Request(plain, lines, trace(self.layers, self.overrides, self.groups, heads))

    def load_configuration(
        self, config_name: str | None, overrides: list[str], run_mode: RunMode, *args: Any, **kwargs: Any
    ) -> Any:
        self.layers = []
        self.overrides = [one for one in map(parsed, overrides) if not one.is_hydra_override()]
        try:
            config = super().load_configuration(config_name, overrides, run_mode, *args, **kwargs)
        except RecursionError:
            raise BadInput("a config file's `defaults` name the file itself. Give your file another name.") from None
        except ValueError as error:  # how Hydra refuses `head=null`, or a malformed defaults list
            raise BadInput(str(error)) from None
        self.groups = [group for group in config.hydra.runtime.choices if not group.startswith("hydra/")]
        typed = typed_keys(self.overrides, self.groups)
        if self.applies_recipe and run_mode == RunMode.RUN:  # a sweep's own config is no job's
            recipes.apply_recipe(config, self.layers, typed)
        precedence.prefer_users_tuned_values(config, self.layers)
        return config

    def _load_single_config(self, default: Any, repo: Any) -> Any:
        result = super()._load_single_config(default, repo)
        group, _, option = default.config_path.rpartition("/")
        if group.partition("/")[0] != "hydra":
            own = result.provider != SHIPPED or not files.is_shipped(resolvers.CONF, default.config_path)
            picks = [item.group or "" for item in result.defaults_list or [] if isinstance(item, GroupDefault)]
            values: Any = OmegaConf.to_container(result.config)
            self.layers.append(Layer(group or BASE, option, own, flatten(values), [one.lstrip("/") for one in picks]))
        return result

    def _compose_config_from_defaults_list(self, defaults: Any, repo: Any) -> DictConfig:
        config = super()._compose_config_from_defaults_list(defaults, repo)
        precedence.prefer_users_options(config, self.layers)
        if self.overlay:
            typed = {one.key_or_group for one in self.overrides if isinstance(one.value(), str)}
            precedence.lay_over(config, self.layers, self.overlay, typed)
        return config

    def _check_tuned(self, keys: dict[str, Any]) -> None:
        entries = [key for layer in self.layers if layer.own for key in layer.values if key.startswith("tuned.")]
        if not entries:
            return
        # An entry may serve another head, support or replay than this job's.
        others = [
            (path.parent.name, files.read(path)[0])
            for folder in self.folders
            for group in {*self.groups} - {"env", "experiment", "recipe"}
            for path in folder.glob(f"{group}/*.y*ml")
        ]
        texts = [layer.values for layer in self.layers] + [flatten(content) for _, content in others]
        wanted = {name for values in texts for value in values.values() for name in tuned.entries_read(str(value))}
        heads = {str(content["name"]) for group, content in others if group == "head" and "name" in content}
        for entry in entries:
            tuned.check_entry(entry.removeprefix("tuned."), wanted, heads | {str(keys.get("head.name"))}, keys)


def _read_overlay(path: Path) -> dict[str, Any]:
    """A run's own config is read as its folder reads it, which brings an older format up to date."""
    is_run = path.name == "config.yaml" and (path.parent / "result.json").exists()
    return (is_run and RunFolder(path.parent).config()) or files.read(path)[0]
