"""The true CVaR of each agent of `experiment=risk_continuous`, from all 32 ways in which its five rounds can go.

Usage: python benchmarks/continuous_stake.py multirun/risk_continuous
"""

import sys
from itertools import product
from math import prod

import torch

import distq
from distq.agent.agent import Agent
from distq.maths.distribution import Distribution

ROUNDS, CHANCE = 5, 0.75


def score(agent: Agent, wins: tuple[bool, ...]) -> float:
    episode, reward, total = agent.episode(), 0.0, 0.0
    for number, is_won in enumerate(wins):
        stake = episode.act(number, reward).item()
        reward = stake if is_won else -stake
        total += reward
    return total


def main() -> None:
    ways = list(product([True, False], repeat=ROUNDS))
    chances = torch.tensor([prod(CHANCE if is_won else 1 - CHANCE for is_won in wins) for wins in ways])
    for folder in distq.results(sys.argv[1])["folder"]:
        agent = distq.load(folder)
        returns = Distribution(torch.tensor([score(agent, wins) for wins in ways]), chances)
        print(f"{folder}: CVaR {returns.cvar(agent.policy.alpha):.3f}, mean {returns.mean():.3f}")


if __name__ == "__main__":
    main()
