"""Turning overrides into a job's config. Hydra composes the chosen files, and the typed values are laid over them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Override
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.types import RunMode
from omegaconf import MISSING, DictConfig, OmegaConf, open_dict

from distq.errors import ConfigError
from distq.launch.config import files, hints, layers, options
from distq.launch.config.layers import KINDS, TUNED, Layer
from distq.launch.config.overrides import apply, parsed, values_set_by
from distq.storage.identity import flatten


@dataclass(frozen=True)
class Request:
    """What a lone run, or one cell of a sweep, asks for under today's defaults."""

    config: dict[str, Any]  # resolved, and without the keys that its options ignore
    typed: dict[str, str] = field(default_factory=dict)  # each override's key, and its value as text
    choices: dict[str, str] = field(default_factory=dict)  # each group that was typed, and its option
    values: dict[str, Any] = field(default_factory=dict)  # what was typed or is in the user's files, unresolved
    ignored: Collection[str] = ()  # the keys and sections that its options have no use for
    notes: Sequence[str] = ()
    variables: dict[str, str] = field(default_factory=dict)  # hydra.job.env_set
    chdir: bool = False  # hydra.job.chdir

    @property
    def users_keys(self) -> set[str]:
        """Return the keys of `config` that the user sets: directly, in a recipe's table, or through `tuned`."""
        values = flatten(self.config)
        keys = {key.removeprefix(f"recipe.{values.get('recipe.kind')}.") for key in self.values}
        for scope in ("tuned", f"tuned.{values.get('head.name')}"):
            keys |= {key for name, key in TUNED.items() if f"{scope}.{name}" in keys}
        return {key for key in values if key in keys or any(inner.startswith(f"{key}.") for inner in keys)}


class _Composition(NamedTuple):
    """The composed files of one choice of options."""

    tree: DictConfig  # Hydra's config. Each job's values are written into it, to be resolved there.
    written: Layer  # what the tree holds now
    layers: list[Layer]
    user_values: dict[str, Any]
    notes: list[str]


class _Draft(NamedTuple):
    """One job before its recipe is applied."""

    overrides: Sequence[str]
    composition: _Composition
    changes: list[Override]  # the overrides that set or delete a value
    config: Layer


@contextmanager
def composing(config_dir: str | Path | None, primary: str = "config", name: str | None = None) -> Iterator["Composer"]:
    """Set Hydra up to look in the user's folder first. `name` is the top-level file that the user chose."""
    folder = None if config_dir is None else Path(config_dir).expanduser().absolute()
    if folder is not None and not folder.is_dir():
        raise ConfigError(f"--config-dir {config_dir}: no such folder")
    layers.register_resolvers()
    Plugins.instance().register(files.ConfigFiles)
    Plugins.instance().register(files.ConfigFolders)
    with ExitStack() as stack:
        files.ConfigFolders.folders[:] = [folder, files.CONF] if folder else [files.CONF]
        stack.callback(files.ConfigFolders.folders.clear)
        stack.callback(setattr, HydraConfig.instance(), "cfg", HydraConfig.instance().cfg)
        stack.enter_context(hydra.initialize(config_path=None, job_name="distq", version_base="1.3"))
        stack.enter_context(hints.explaining())
        yield Composer(folder, primary, name)


class Composer:
    """Hydra composes each choice of options once, and all jobs with that choice share the result."""

    def __init__(self, folder: Path | None, primary: str, name: str | None) -> None:
        self.folder, self.primary, self.overlay = folder, name or primary, {}
        if folder and (path := files.find(folder, name or "config")) and files.is_overlay(path):
            self.primary, self.overlay = primary, files.read_overlay(path)
        self.loader = GlobalHydra.instance().config_loader()
        self.base = files.base_values()
        self.group_options = cache(self.loader.get_group_options)  # none for a key that is no group
        self.compositions: dict[tuple[str, ...], _Composition] = {}
        self.env_traits: dict[str, tuple[str | None, bool]] = {}  # `inspect_env` of each environment

    def outline(self, overrides: Sequence[str]) -> DictConfig:
        """Return Hydra's config before the recipe is applied. It says what to launch, and opens no environment."""
        draft = self._draft(overrides)
        return self._write(draft, draft.config)

    def hydra_config(self, overrides: Sequence[str], number: int | None = None) -> DictConfig:
        """Return a job's whole config, unresolved. The next call overwrites it."""
        draft = self._draft(overrides)
        return self._write(draft, self._with_recipe(draft, (), number), number)

    def request(self, overrides: Sequence[str]) -> Request:
        return self.requests([overrides])[0]

    def requests(
        self, cells: Sequence[Sequence[str]], first: int | None = None, others: Sequence[Sequence[str]] = ()
    ) -> list[Request]:
        """Return each cell's request. `first` is the first job number, and `others` are cells that may follow."""
        drafts = [self._draft(overrides) for overrides in [*cells, *others]]
        taken = [options.keys_taken(draft.config) for draft in drafts]
        offered = {*options.HEAD_SECTIONS, *(f"head.{name}" for name in self.base["head"])}.union(*taken)
        requests = []
        for index, draft in enumerate(drafts[: len(cells)]):
            ignored = offered - taken[index]
            options.check_overrides(draft.changes, layers.merge(self.base, *draft.composition.layers), offered, ignored)
            options.check_header(draft.config, offered)
            if tuned := [key for key in draft.composition.user_values if key.startswith("tuned.")]:
                options.check_tuned(tuned, draft.config)
            requests.append(self._request(draft, ignored, None if first is None else first + index))
        return requests

    def check_keys(self, overrides: Sequence[str]) -> None:
        draft = self._draft(overrides)
        in_files = layers.merge(self.base, *draft.composition.layers)
        options.check_overrides(draft.changes, in_files, options.keys_taken(draft.config), ())

    def _request(self, draft: _Draft, ignored: set[str], number: int | None) -> Request:
        unresolved = self._with_recipe(draft, ignored, number)
        tree = self._write(draft, unresolved, number)
        variables = dict(tree.hydra.job.env_set)
        with env_override(variables):
            sections = {name: _resolve(tree, name, section) for name, section in unresolved.items() if name != "tuned"}
        config = layers.without(sections, ignored)
        options.check_values(config)
        values = dict(draft.composition.user_values)
        for change in draft.changes:
            values |= {f"~{change.key_or_group}": None} if change.is_delete() else values_set_by(change)
        typed = {parsed(line).key_or_group: line.partition("=")[2] for line in draft.overrides}
        changed = {change.key_or_group for change in draft.changes}
        choices = {key: text for key, text in typed.items() if key not in changed}
        notes, chdir = draft.composition.notes, bool(tree.hydra.job.chdir)
        return Request(config, typed, choices, values, ignored, notes, variables, chdir)

    def _draft(self, overrides: Sequence[str]) -> _Draft:
        for_hydra, changes = [], []
        for line in overrides:
            override = parsed(line)
            if override.is_sweep_override():
                raise ConfigError(f"{line} has several values. Add -m to sweep them, or write a list as [a,b].")
            is_choice = self.group_options(override.key_or_group) and not isinstance(override.value(), dict)
            if is_choice or override.is_hydra_override() or override.package is not None:
                for_hydra.append(line)
            else:
                changes.append(override)
        if (key := tuple(for_hydra)) not in self.compositions:
            self.compositions[key] = self._compose(for_hydra)
        composition = self.compositions[key]
        return _Draft(overrides, composition, changes, apply(layers.merge(self.base, *composition.layers), changes))

    def _compose(self, overrides: list[str]) -> _Composition:
        try:
            tree = hydra.compose(self.primary, overrides, return_hydra_config=True)
        except RecursionError:
            raise ConfigError("a config file's `defaults` name the file itself. Give your file another name.") from None
        except ValueError as error:  # Hydra raises this for `head=null`, or a malformed defaults list
            raise ConfigError(str(error)) from None
        for earlier in list(self.compositions.values())[:1]:
            OmegaConf.copy_cache(earlier.tree, tree)  # so that all jobs of a launch agree on the time
        chosen: Any = OmegaConf.to_container(OmegaConf.masked_copy(tree, [str(key) for key in tree if key != "hydra"]))
        user_values, notes = self._user_values(overrides, flatten(chosen))
        # The user's tuned values form a layer of their own, so that one for all heads replaces a preset's for one.
        user_tuned: Layer = {}
        for key in filter(lambda key: key.startswith("tuned."), user_values):
            layers.assign(user_tuned, key, user_values[key])
        typed = {parsed(line).key_or_group for line in overrides}
        chosen, overlay = _drop_replaced_sections(chosen, self.overlay, typed)
        if hydra_keys := overlay.pop("hydra", None):
            with open_dict(tree):
                tree.hydra.merge_with(hydra_keys)
        return _Composition(tree, {}, [chosen, user_tuned, overlay], user_values | flatten(overlay), notes)

    def _user_values(self, overrides: list[str], chosen: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """Return the `chosen` values that the user's files set, and a note on each that a later file overrides."""
        if self.folder is None:
            return {}, []
        values, paths = {}, {}
        for default in self.loader.compute_defaults_list(self.primary, overrides, RunMode.RUN).defaults:
            path = files.find(self.folder, default.config_path)
            if path and not (default.config_path == "config" and files.is_overlay(path)):
                prefix = f"{default.package}." if default.package else ""
                for key, value in flatten(files.read(path)[0], prefix).items():
                    if key in chosen and value != MISSING:
                        values[key], paths[key] = value, path
        overridden = [key for key in values if values[key] != chosen[key]]
        notes = [f"Note: {key} in {paths[key].name} has no effect, since a later file sets it." for key in overridden]
        return {key: value for key, value in values.items() if key not in overridden}, notes

    def _with_recipe(self, draft: _Draft, ignored: Collection[str], number: int | None) -> Layer:
        if not isinstance(draft.config.get("recipe"), dict):
            return draft.config
        given = {key for layer in draft.composition.layers for key, value in flatten(layer).items() if value != MISSING}
        given.update(*map(values_set_by, draft.changes))
        env, tree = draft.config.get("env"), draft.composition.tree
        if "${" in str(env) or tree.hydra.job.env_set:
            self._write(draft, draft.config, number)
        with env_override(dict(tree.hydra.job.env_set)):
            env = layers.without({"env": _resolve(tree, "env", env)}, ignored)["env"]
            if repr(env) not in self.env_traits:
                self.env_traits[repr(env)] = layers.inspect_env(env)
        table = layers.recipe_table(draft.config, *self.env_traits[repr(env)], given)
        config = apply(layers.merge(self.base, table, *draft.composition.layers), draft.changes)
        return config | {"recipe": layers.without(config["recipe"], KINDS) | table["recipe"]}

    def _write(self, draft: _Draft, config: Layer, number: int | None = None) -> DictConfig:
        """Put a job into its composition's tree. OmegaConf is slow, so only the sections that differ are written."""
        tree, written = draft.composition.tree, draft.composition.written
        with open_dict(tree):
            for name in {*tree} - {"hydra", *config}:
                del tree[name]
            for name, section in config.items():
                if name not in tree or repr(section) != written.get(name):
                    tree[name], written[name] = section, repr(section)
        # Hydra was given only the overrides that choose an option.
        tree.hydra.overrides.task = lines = [line for line in draft.overrides if not parsed(line).is_hydra_override()]
        tree.hydra.job.override_dirname = ",".join(sorted(lines))
        if number is not None:
            tree.hydra.job.id = tree.hydra.job.num = number
        HydraConfig.instance().cfg = tree  # type: ignore[assignment]
        return tree


def _resolve(tree: DictConfig, name: str, section: Any) -> Any:
    """Return a top-level section with its interpolations resolved in `tree`, which must hold it if it has any."""
    if "${" not in repr(section):
        return section
    return OmegaConf.to_container(tree[name], resolve=True) if OmegaConf.is_config(tree[name]) else tree[name]


def _drop_replaced_sections(chosen: Layer, overlay: Layer, typed_groups: set[str]) -> tuple[Layer, Layer]:
    """Drop the default sections for which the overlay names a class, and the overlay's that a typed option replaces."""
    replaced = {name for name, section in overlay.items() if isinstance(section, dict) and "_target_" in section}
    if replaced and (clashes := typed_groups & {*replaced, "experiment"}):
        raise ConfigError("the config file has its own. Set its keys, or start without the file.", min(clashes))
    # The overlay's keys for these three groups apply to any option. For others, such as `support`, they are the option.
    overridden = typed_groups - {"env", "head", "replay"}
    return layers.without(chosen, replaced), layers.without(overlay, overridden)
