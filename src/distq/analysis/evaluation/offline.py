"""What a log can say about a policy, and how far that can be trusted."""

from functools import cached_property
from math import nan
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from distq.agent.agent import Agent
from distq.analysis.evaluation import intervals
from distq.analysis.evaluation.calibration import Forecasts
from distq.analysis.evaluation.closing_lines import MOST_UNCOVERED, USUAL_ALPHA
from distq.analysis.evaluation.intervals import Estimate
from distq.analysis.evaluation.summary import KEPT_QUANTILES, Summary, percentile_metrics
from distq.data.buffer import LogBuffer
from distq.data.log import Log
from distq.envs.observations import Observation
from distq.maths.distribution import Distribution, midpoints
from distq.maths.randomness import Noise, Stream, generator
from distq.replay.batch import Batch
from distq.settings import Settings

MOST_STEPS, FEWEST_EPISODES = 10_000, 10  # that an evaluation looks at. It takes whole episodes
FEWEST_HELD_OUT = 5  # episodes
MOST_STARTS, CHUNK = 8192, 1024
SCAN_COST = 8  # times fewer states are looked at where each needs a scan for its threshold
MOST_BIAS = 0.1  # of Z's root mean square, beyond which the held-out bias's whole interval must not lie
MOST_DOUBT = 0.25  # of the largest held-out return, within which that interval must lie if Z's mean is larger still


class Steps(NamedTuple):
    """An agent's predictions for logged steps. Each field's first axis is the step."""

    is_rare: Tensor  # whether the log hardly has the policy's action
    ratio: Tensor  # the importance ratio of the logged action, or 1 for a continuous one
    atoms: Tensor  # and `probs`: Z of the logged action
    probs: Tensor
    target_mean: Tensor  # of r + γZ'
    target_draw: Tensor


def split_episodes(log: Log, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Return the episodes to learn from, and those to check on, in a random order.

    With no environment each seed learns from its own bootstrap resample, and the episodes that it missed are held out.
    """
    count, rng = len(log.starts), generator(settings.seed, Stream.REPLAY, 0)
    if settings.has_env:
        return np.arange(count), rng.permutation(count)
    drawn = rng.integers(count, size=count)
    return drawn, rng.permutation(np.flatnonzero(np.bincount(drawn, minlength=count) == 0))


def uncovered_share(is_rare: np.ndarray, ratio: np.ndarray, position: np.ndarray, gamma: float) -> float:
    """Return the share of episodes in which the policy takes a rare action, each discounted to its first one.

    The policy may often go where the log seldom does. So the episodes are also weighted by the product of the
    importance `ratio` of their steps up to there, and the higher share counts.
    """
    rare = np.flatnonzero(is_rare)
    starts, earliest = np.unique(rare - position[rare], return_index=True)
    discounts = gamma ** position[rare[earliest]]
    weights = [ratio[start:first].prod() for start, first in zip(starts, rare[earliest], strict=True)]
    return min(1.0, float(max(discounts.sum(), discounts @ np.nan_to_num(weights)) / (position == 0).sum()))


def why_unsound(uncovered: float, is_biased: bool, bias: Estimate, z: Distribution, returns: np.ndarray) -> str | None:
    """Explain why the mean of the start's `z` is no estimate, or return None if it is one.

    The `uncovered` share, the `bias` and the `returns` are those of the held-out episodes.
    """
    if uncovered > MOST_UNCOVERED:
        return "the log does not cover this policy"
    if is_biased:
        return "this Z is biased. Evaluate the agent with policy=saved"
    if max(bias.low, -bias.high) > MOST_BIAS * float(z.atoms.square() @ z.probs) ** 0.5:
        return "the held-out episodes show that Z is far off. It needs more steps, or more episodes"
    # A Z that has diverged dwarfs its own errors, so one beyond the log's returns is held to their size instead.
    largest = np.abs(returns).max()
    if abs(float(z.mean())) > largest and max(bias.high, -bias.low) > MOST_DOUBT * largest:
        return "Z's mean is beyond every held-out return, and those episodes cannot confirm it"
    return None


class LogEvaluation:
    """Checks a saved agent against the episodes of its log."""

    def __init__(self, agent: Agent, log: Log, seed: int) -> None:
        self.agent, self.log, self.seed, self.noise = agent, log, seed, Noise(seed, agent.device)
        self.learned, checked = split_episodes(log, agent.settings)
        self.cost = SCAN_COST if agent.policy.has_threshold else 1
        affordable = int((log.lengths[checked].cumsum() <= MOST_STEPS // self.cost).sum())
        self.checked = checked[: max(FEWEST_EPISODES, affordable)]

    @cached_property
    def buffer(self) -> LogBuffer:
        """Return the steps of the checked episodes."""
        settings = self.agent.settings
        return LogBuffer(self.log, self.checked, settings.agent.gamma, self.agent.device, settings.env.clip_rewards)

    def added_to(self, summary: Summary) -> Summary:
        """Add the log's coverage of the policy to an evaluation in the environment."""
        return summary._replace(row=summary.row | self._check()[0])

    def summary(self) -> Summary:
        """Stand in for an evaluation. Its score is Z's mean at the start, or NaN if that would not be sound."""
        agent, z = self.agent, self._start_z()
        coverage, errors = self._check() if len(self.checked) >= FEWEST_HELD_OUT else ({}, {})
        row = {"eval/return": nan} | coverage | {f"held_out/{name}": error.value for name, error in errors.items()}
        ends = {f"held_out/{name}": [error.low, error.high] for name, error in errors.items() if error.has_interval}
        unsound: str | None = f"the log has too few episodes to hold out {FEWEST_HELD_OUT}"
        if coverage:
            returns = self.buffer.returns()
            unsound = why_unsound(coverage["data/uncovered"], agent.settings.biases_z, errors["bias"], z, returns)
        estimate = {"unsound": unsound, "held_out": len(self.checked), "logged": self._logged_return()}
        distributions: dict[str, Any] = {"step": agent.step}
        if not unsound:
            row["eval/return"] = float(z.mean())
        if not unsound and agent.learns_distribution:
            alpha = getattr(agent.policy, "alpha", USUAL_ALPHA)
            row |= percentile_metrics(z)
            estimate |= {"alpha": alpha, "cvar": float(z.cvar(alpha)), "cvar_10": float(z.cvar(USUAL_ALPHA))}
            distributions |= {"states": "start", "learned": z.quantiles(midpoints(KEPT_QUANTILES)).tolist()}
        return Summary(row, [], distributions, None, ends, estimate=estimate)

    def _logged_return(self) -> float | None:
        """Return the mean discounted return of the log's own episodes, if all of them were played to their end."""
        log, settings = self.log, self.agent.settings
        if log.terminal.sum() < len(log.starts):
            return None
        return float((settings.agent.gamma**log.position * log.reward).sum() / len(log.starts))

    def _check(self) -> tuple[dict[str, float], dict[str, Estimate]]:
        """Return the coverage of the policy, and Z's errors against r + γZ', on the checked episodes."""
        agent, buffer, gamma = self.agent, self.buffer, self.agent.settings.agent.gamma
        chunks = np.split(np.arange(len(buffer)), range(CHUNK, len(buffer), CHUNK))
        with self.noise.seeding_globals():
            parts = [self._steps(buffer.read(numbers, 1.0).batch(agent.spaces)) for numbers in chunks]
        steps = Steps(*(torch.cat(column).cpu().double() for column in zip(*parts, strict=True)))
        ratio, episodes = steps.ratio.numpy(), (buffer.position == 0).cumsum() - 1
        uncovered = uncovered_share(steps.is_rare.numpy(), ratio, buffer.position, gamma)
        coverage = {"data/rare_actions": float(steps.is_rare.mean()), "data/uncovered": uncovered}

        # The errors of the policy's own actions add up, along an episode, to that of its first state's value.
        z = Distribution(steps.atoms, steps.probs)
        residuals = gamma**buffer.position * ratio * (z.mean() - steps.target_mean).numpy()
        errors = {"bias": intervals.mean(np.bincount(episodes, residuals))}
        metrics = Forecasts(z, steps.target_draw, episodes).metrics(agent.learns_distribution, self.seed)
        return coverage, errors | {name: error for name, error in metrics.items() if name in ("coverage_90", "crps")}

    @torch.no_grad()
    def _steps(self, batch: Batch) -> Steps:
        agent, observation = self.agent, batch.observation
        network: Any = agent.network
        threshold = next_threshold = agent.first_threshold(observation)
        if threshold is not None:
            next_threshold = agent.threshold(batch.next_observation, threshold, batch.reward)
        action, ratio = agent.decide(observation, self.noise, threshold)[0], torch.ones_like(batch.reward)
        if not agent.spaces.is_continuous:
            ratio = torch.where(action == batch.action, network.behaviour_loss(observation, action).exp(), 0)
        target = self._policy_z(batch.next_observation, next_threshold).moved(batch.reward, batch.discount)
        drawn = target.sample(self.noise.uniform(len(ratio)))
        z = agent.predict(observation, threshold, batch.action)
        return Steps(network.is_rare(observation, action), ratio, *z, target.mean(), drawn)

    def _start_z(self) -> Distribution:
        """Return Z (atom,) over the first states. A policy that draws its actions draws several in each."""
        agent, log = self.agent, self.log
        starts = log.row[log.starts[self.learned[: MOST_STARTS // self.cost]]]
        starts = np.tile(starts, MOST_STARTS // len(starts) if agent.policy.fixed else 1)
        parts = []
        with self.noise.seeding_globals():
            for rows in np.split(starts, range(CHUNK, len(starts), CHUNK)):
                observation = agent.decode(log.frames[rows[:, None].repeat(agent.spaces.frame_stack, 1)])
                parts.append(self._policy_z(observation, agent.first_threshold(observation)))
        return Distribution(*(torch.cat(part).cpu().double() for part in zip(*parts, strict=True))).pooled()

    def _policy_z(self, observation: Observation, threshold: Tensor | None) -> Distribution:
        """Return Z (batch, atom) of the policy's own actions."""
        actions, _ = self.agent.decide(observation, self.noise, threshold)
        return self.agent.predict(observation, threshold, actions)
