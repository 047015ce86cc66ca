"""`distq-evaluate`: play a saved agent."""

import re
import warnings
from argparse import ArgumentParser, Namespace
from copy import deepcopy
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from distq.commands.exits import exiting_on_error
from distq.errors import ConfigError, nearest
from distq.launch.config import hints
from distq.launch.config.files import CONF, read
from distq.storage.files import folder_name

if TYPE_CHECKING:  # PyTorch is slow to import, and --help does not need it
    from distq.agent.agent import Agent
    from distq.settings import Settings

KEYS = (
    "seed",
    "policy",
    "policy.alpha",
    "policy.mean_weight",
    "policy.goal",
    "eval.episodes",
    "eval.epsilon",
    "eval.max_steps",
)
ALL_KEYS = f"{', '.join(KEYS)} and the keys of env"
ENV_KEY = re.compile(r"\+{0,2}(eval\.)?env\.")
POLICIES = ("greedy", "cvar", "step_cvar", "goal")


def main() -> None:
    parser = ArgumentParser("distq-evaluate", description="Play a saved agent: scores, calibration and a video.")
    parser.add_argument("run", metavar="RUN", type=Path, help="a run's folder, or a checkpoint")
    parser.add_argument("overrides", metavar="KEY=VALUE", nargs="*", default=[], help=f"any of {ALL_KEYS}")
    parser.add_argument("--best", action="store_true", help="the weights with the best evaluation, not the last")
    parser.add_argument("--video-steps", type=int, default=500, metavar="N", help="0 for no video (default: 500)")
    parser.add_argument("--out", type=Path, help="where to write (default: under RUN/evaluation)")
    parser.add_argument("--record", metavar="ID", help="write the episodes as a local Minari dataset, such as mine-v0")
    arguments = parser.parse_intermixed_args()
    with exiting_on_error(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="gymnasium|pygame")
        if arguments.video_steps < 0:
            raise ConfigError("--video-steps must be 0 or more")
        _evaluate(arguments)


def _evaluate(arguments: Namespace) -> None:
    from distq.agent.agent import Agent, load
    from distq.analysis.evaluation.assessment import assess, compare_alphas
    from distq.analysis.evaluation.recording import check_free
    from distq.maths.randomness import Stream, derive
    from distq.settings import Settings

    which: Literal["last", "best"] = "best" if arguments.best else "last"
    trained = load(arguments.run, which)
    if not trained.settings.has_env:
        raise ConfigError(
            f"{arguments.run} has env=none, so there is nothing to play. Its result.json has the estimate"
        )
    name = arguments.run.stem if arguments.run.is_file() else which
    parent = arguments.run.parent if arguments.run.is_file() else arguments.run
    folder = arguments.out or parent / "evaluation" / folder_name(",".join([name, *arguments.overrides]))
    configs = _configs(trained, arguments.overrides)
    if arguments.record is not None:
        check_free(arguments.record)
        if len(configs) > 1:
            raise ConfigError("--record takes the episodes of one policy.alpha")
    settings = [Settings.parse(config) for config in configs]
    _check_playable(trained, settings)
    # Training's evaluations, which picked the best weights, played other episodes than these.
    seed, scores = derive(settings[0].seed, Stream.EVALUATION, 0, 0), {}
    try:
        for config in configs:
            # The run's own seed still decides what the environment's constructor draws.
            agent = Agent(trained.saved | {"config": config | {"seed": trained.settings.seed}})
            alpha = getattr(agent.policy, "alpha", 1.0)
            policy = f"policy={agent.policy.name}"
            if hasattr(agent.policy, "alpha"):
                policy += f" policy.alpha={alpha:g}"
            print(f"The {which} weights, from step {agent.step:,}, with {policy}")
            if not _was_trained_for(trained, agent.settings):
                print("Its distributions were learned for another policy, so calibration need not hold.")
            agent_folder = folder / f"alpha-{alpha:g}" if len(configs) > 1 else folder
            scores[alpha], lines = assess(agent, seed, arguments.video_steps, agent_folder, arguments.record)
            print(*lines, sep="\n")
        if len(configs) > 1:
            print(f"\n{compare_alphas(scores, folder)}")
    except OSError as error:
        raise ConfigError(f"cannot write to {folder}: {error.strerror}. Choose another with --out.") from error
    print(f"Folder: {folder}")


def _configs(trained: "Agent", overrides: list[str]) -> list[dict[str, Any]]:
    """Return the agent's config with these overrides, once for each value of `policy.alpha`."""
    given = {key: value for key, _, value in (override.partition("=") for override in overrides)}
    choices = [given]
    if "policy.alpha" in given:
        alphas = given["policy.alpha"].strip("[]").split(",")
        policy = trained.policy.name if hasattr(trained.policy, "alpha") else "cvar"
        choices = [{"policy": policy} | given | {"policy.alpha": alpha} for alpha in alphas]
    return [_overridden(trained.saved["config"], choice) for choice in choices]


def _check_playable(trained: "Agent", settings: list["Settings"]) -> None:
    """Raise unless the trained weights can play each of these settings, which differ only in `policy.alpha`."""
    from distq.launch.config.preflight import check_actions

    check_actions(settings[0], trained.spaces)
    settings[0].eval_env.check_fits(trained.spaces)
    if trained.spaces.is_continuous and not all(_was_trained_for(trained, candidate) for candidate in settings):
        raise ConfigError("policy: an actor is trained for one policy. Train another with these keys")


def _was_trained_for(trained: "Agent", settings: "Settings") -> bool:
    """Return whether the weights suit this policy. A network that takes a threshold suits every α and every goal."""
    if trained.network.takes_threshold:
        return type(settings.policy) is type(trained.policy)
    return settings.policy == trained.policy


def _overridden(config: dict[str, Any], given: dict[str, str]) -> dict[str, Any]:
    """Return `config` with the `given` overrides. Values stay text, which the settings then check and convert."""
    from distq.analysis.evaluation.assessment import FEWEST_EPISODES

    env_keys = [key for key in given if ENV_KEY.match(key)]
    if unknown := given.keys() - {*KEYS, *env_keys}:
        key = min(unknown)
        raise ConfigError(f"{key}: distq-evaluate takes only {ALL_KEYS}.{nearest(key, KEYS)}")
    changed = deepcopy(config)
    if config["eval"]["episodes"] != "auto":
        changed["eval"]["episodes"] = max(FEWEST_EPISODES, config["eval"]["episodes"])
    if (policy := given.get("policy")) not in (None, config["policy"]["name"]):
        if policy not in POLICIES:
            raise ConfigError(f"policy={policy}: choose from {', '.join(POLICIES)}")
        option = read(CONF / "policy" / f"{policy}.yaml")[0]
        changed["policy"] = option.get("policy", option)
    for key in env_keys:
        changed["eval"]["env"] = _with_env_key(changed["eval"]["env"], key, given[key])
    for key in given.keys() - {"policy", *env_keys}:
        section, _, name = key.partition(".")
        if name and name not in changed[section]:
            raise hints.unknown_key(key)
        changed[section] = changed[section] | {name: given[key]} if name else given[key]
    return changed


def _with_env_key(changes: dict[str, Any], key: str, text: str) -> dict[str, Any]:
    """Add a key to `eval.env`. Its value is read as `distq-train` would read it."""
    from distq.envs.base import merge_keys

    try:
        (override,) = OverridesParser.create().parse_overrides([f"{key}={text}"])
    except HydraException as error:
        raise ConfigError(f"cannot read {text}. Put it in quotes", key) from error
    if override.is_sweep_override():
        raise ConfigError("give one value at a time", key)
    value = override.value()
    for name in reversed(ENV_KEY.sub("", key, count=1).split(".")):
        value = {name: value}
    return merge_keys(changes, cast(dict[str, Any], value))
