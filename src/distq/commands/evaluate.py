"""`distq-evaluate`: play a saved agent."""

import warnings
from argparse import ArgumentParser
from pathlib import Path
from typing import Any, Literal

from omegaconf import OmegaConf

from distq.commands.refusals import refusing
from distq.config import hints
from distq.config.resolvers import CONF
from distq.errors import BadInput, nearest
from distq.storage.files import folder_name

KEYS = ("seed", "policy", "policy.alpha", "eval.episodes", "eval.epsilon", "eval.max_steps")
POLICIES = ("greedy", "cvar")
EPISODES = 30  # the fewest, unless the user says otherwise


def main() -> None:
    parser = ArgumentParser("distq-evaluate", description="Play a saved agent: scores, calibration and a video.")
    parser.add_argument("run", metavar="RUN", type=Path, help="a run's folder")
    parser.add_argument("overrides", metavar="KEY=VALUE", nargs="*", default=[], help=f"any of {', '.join(KEYS)}")
    parser.add_argument("--best", action="store_true", help="the weights with the best evaluation, not the last")
    parser.add_argument("--video-steps", type=int, default=500, metavar="N", help="0 for no video (default: 500)")
    parser.add_argument("--out", type=Path, help="where to write (default: under RUN/evaluation)")
    arguments = parser.parse_intermixed_args()
    with refusing(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="gymnasium|pygame")
        if arguments.video_steps < 0:
            raise BadInput("--video-steps must be 0 or more")
        from distq.agent.agent import Agent, load  # PyTorch is slow to import
        from distq.config.limits import refuse_oversized
        from distq.maths.randomness import Stream, derive
        from distq.reports.assessment import assess
        from distq.settings import Settings

        which: Literal["last", "best"] = "best" if arguments.best else "last"
        trained = load(arguments.run, which)
        config = _overridden(trained.saved["config"], arguments.overrides)
        refuse_oversized({"eval": config["eval"]})
        # Training's evaluations, which picked the best weights, played other episodes than these.
        seed = derive(Settings.parse(config).seed, Stream.EVALUATION, 0, 0)
        # The run's own seed still decides what the environment's constructor draws.
        agent = Agent(trained.saved | {"config": config | {"seed": trained.settings.seed}})
        folder = arguments.out or arguments.run / "evaluation" / folder_name(",".join([which, *arguments.overrides]))
        print(f"The {which} weights, from step {agent.step:,}, with policy={agent.policy.name}")
        if agent.policy != trained.policy:
            print("Its distributions were learned for another policy, so calibration need not hold.")
        try:
            print(*assess(agent, seed, arguments.video_steps, folder), f"Folder: {folder}", sep="\n")
        except OSError as error:
            raise BadInput(f"cannot write to {folder}: {error.strerror}. Choose another with --out.") from error


def _overridden(config: dict[str, Any], overrides: list[str]) -> dict[str, Any]:
    """Values stay text, which the settings then check and convert."""
    given = dict(override.partition("=")[::2] for override in overrides)
    for key in given.keys() - KEYS:
        raise BadInput(f"{key}: distq-evaluate takes only {', '.join(KEYS)}.{nearest(key, KEYS)}")
    changed = config | {"eval": config["eval"] | {"episodes": max(EPISODES, config["eval"]["episodes"])}}
    if (policy := given.pop("policy", None)) not in (None, config["policy"]["name"]):
        if policy not in POLICIES:
            raise BadInput(f"policy={policy}: choose from {', '.join(POLICIES)}")
        changed["policy"] = OmegaConf.to_container(OmegaConf.load(CONF / "policy" / f"{policy}.yaml"))
    for key, value in given.items():
        section, _, name = key.partition(".")
        if name and name not in changed[section]:
            raise BadInput(hints.unknown_key(key))
        changed[section] = changed[section] | {name: value} if name else value
    return changed
