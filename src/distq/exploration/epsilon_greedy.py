"""Random actions, for a share of the steps."""

from collections.abc import Callable

from distq.exploration.base import Decision, Exploration, Situation


class EpsilonGreedy(Exploration):
    """With the chance ε it takes a random action, and holds it for `agent.explore_for` steps of its environment."""

    def choose(self, situation: Situation, decide: Callable[[], Decision]) -> list[int]:
        if situation.step // situation.envs % situation.explore_for == 0:
            situation.state["draws"] = situation.rng.random((2, situation.envs)).tolist()
        whether, which = situation.state["draws"]
        greedy = decide().action.tolist() if max(whether) >= situation.epsilon else []
        return [
            int(which[env] * situation.actions) if whether[env] < situation.epsilon else greedy[env]
            for env in range(situation.envs)
        ]

    def metrics(self, situation: Situation) -> dict[str, float]:
        return {"train/epsilon": situation.epsilon}
