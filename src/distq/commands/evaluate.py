"""`distq-evaluate`: play a saved agent."""

import re
import warnings
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, Literal, cast

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from distq.commands.refusals import refusing
from distq.errors import ConfigError, nearest
from distq.launch.config import hints
from distq.launch.config.files import CONF, read
from distq.storage.files import folder_name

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
EPISODES = 30  # the fewest, unless the user says otherwise


def main() -> None:
    parser = ArgumentParser("distq-evaluate", description="Play a saved agent: scores, calibration and a video.")
    parser.add_argument("run", metavar="RUN", type=Path, help="a run's folder, or a checkpoint")
    parser.add_argument("overrides", metavar="KEY=VALUE", nargs="*", default=[], help=f"any of {ALL_KEYS}")
    parser.add_argument("--best", action="store_true", help="the weights with the best evaluation, not the last")
    parser.add_argument("--video-steps", type=int, default=500, metavar="N", help="0 for no video (default: 500)")
    parser.add_argument("--out", type=Path, help="where to write (default: under RUN/evaluation)")
    parser.add_argument("--record", metavar="ID", help="write the episodes as a local Minari dataset, such as mine-v0")
    arguments = parser.parse_intermixed_args()
    with refusing(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="gymnasium|pygame")
        if arguments.video_steps < 0:
            raise ConfigError("--video-steps must be 0 or more")
        _evaluate(arguments)


def _evaluate(arguments: Namespace) -> None:
    from distq.agent.agent import Agent, load  # PyTorch is slow to import
    from distq.analysis.evaluation.assessment import assess, compare_alphas
    from distq.data import minari
    from distq.launch.config.preflight import check_actions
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
    given = {key: value for key, _, value in (override.partition("=") for override in arguments.overrides)}
    choices = [given]
    if "policy.alpha" in given:
        alphas = given["policy.alpha"].strip("[]").split(",")
        policy = trained.policy.name if hasattr(trained.policy, "alpha") else "cvar"
        choices = [{"policy": policy} | given | {"policy.alpha": alpha} for alpha in alphas]
    configs = [_overridden(trained.saved["config"], choice) for choice in choices]
    if arguments.record is not None:
        minari.check_free(arguments.record)
        if len(configs) > 1:
            raise ConfigError("--record takes the episodes of one policy.alpha")
    settings = [Settings.parse(config) for config in configs]
    check_actions(settings[0], trained.spaces)
    settings[0].eval_env.check_fits(trained.spaces)
    # An actor that takes a threshold serves every α and every goal, since those only decide the first one.
    serves = trained.network.takes_threshold and type(settings[0].policy) is type(trained.policy)
    changes_policy = any(candidate.policy != trained.policy for candidate in settings)
    if trained.spaces.is_continuous and not serves and changes_policy:
        raise ConfigError("policy: an actor is trained for one policy. Train another with these keys")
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
            if agent.policy != trained.policy and not serves:
                print("Its distributions were learned for another policy, so calibration need not hold.")
            agent_folder = folder / f"alpha-{alpha:g}" if len(configs) > 1 else folder
            scores[alpha], lines = assess(agent, seed, arguments.video_steps, agent_folder, arguments.record)
            print(*lines, sep="\n")
        if len(configs) > 1:
            print(f"\n{compare_alphas(scores, folder)}")
    except OSError as error:
        raise ConfigError(f"cannot write to {folder}: {error.strerror}. Choose another with --out.") from error
    print(f"Folder: {folder}")


def _overridden(config: dict[str, Any], given: dict[str, str]) -> dict[str, Any]:
    """Return `config` with the `given` overrides. Values stay text, which the settings then check and convert."""
    env_keys = [key for key in given if ENV_KEY.match(key)]
    if unknown := given.keys() - {*KEYS, *env_keys}:
        key = min(unknown)
        raise ConfigError(f"{key}: distq-evaluate takes only {ALL_KEYS}.{nearest(key, KEYS)}")
    episodes = config["eval"]["episodes"]
    changed = config | {
        "eval": config["eval"] | {"episodes": episodes if episodes == "auto" else max(EPISODES, episodes)}
    }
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
