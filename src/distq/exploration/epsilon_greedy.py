"""Random actions, for a share of the steps."""

from collections.abc import Callable

from distq.envs.masks import random_action
from distq.envs.spaces import Action
from distq.exploration.base import Decision, Exploration, Situation


class EpsilonGreedy(Exploration):
    """With the chance ε it takes a random action, and holds it for `agent.explore_for` steps of its environment."""

    capturable = True

    @property
    def is_trusted(self) -> bool:
        return type(self) is EpsilonGreedy

    def choose(self, situation: Situation, decide: Callable[[], Decision]) -> list[Action]:
        if situation.step // situation.envs % situation.explore_for == 0:
            rows = 1 + (situation.actions if situation.is_continuous else 1)
            situation.state["draws"] = situation.rng.random((rows, situation.envs)).tolist()
        explore_draws, *action_draws = situation.state["draws"]
        greedy = decide().action.tolist() if max(explore_draws) >= situation.epsilon else []

        def random(env: int) -> Action:
            if situation.is_continuous:
                return [2 * row[env] - 1 for row in action_draws]
            legal = None if situation.legal is None else situation.legal[env]
            return random_action(action_draws[0][env], situation.actions, legal)

        return [random(env) if explore_draws[env] < situation.epsilon else greedy[env] for env in range(situation.envs)]

    def metrics(self, situation: Situation) -> dict[str, float]:
        return {"train/epsilon": situation.epsilon}
