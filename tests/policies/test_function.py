import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

from distq.envs.observations import Extended
from distq.envs.spaces import Spaces
from distq.errors import ConfigError
from distq.maths.randomness import seeded
from distq.policies.function import Function

SPACES = Spaces.between(Box(0, 1), Discrete(2))


def probabilities(name, observation, spaces=SPACES):
    policy = Function(function=name)
    return policy.rule(spaces, policy.read(spaces), torch.device("cpu"))(observation, None)


def test_it_gets_its_own_observation_and_the_steps_left():
    spaces = Spaces.between(Dict(stock=Box(0, 2, (2,))), MultiDiscrete([3, 3])).model_copy(update={"horizon": 2})
    observation = Extended({"stock": torch.tensor([[2.0, 1], [2, 1]])}, steps_left=torch.tensor([2.0, 1]))
    assert probabilities("support.rules.restock", observation, spaces).argmax(1).tolist() == [7, 0]


def test_it_gets_the_mask_and_must_obey_it():
    observation = Extended(torch.zeros(2, 1), mask=torch.tensor([[1, 0], [1, 1]]))
    assert probabilities("support.rules.last_legal", observation).argmax(1).tolist() == [0, 1]
    with pytest.raises(ConfigError, match="returned 1, which the mask forbids"):
        probabilities("support.rules.second", observation)


def test_its_generator_follows_the_run_s_seed():
    def draws(seed):
        with seeded(seed):
            return probabilities("support.rules.coin", torch.zeros(2000, 1))[:, 1]

    assert draws(0).mean() == pytest.approx(0.25, abs=0.03)
    assert draws(0).equal(draws(0))
    assert not draws(0).equal(draws(1))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("support.rules.missing", "cannot be imported"),
        ("builtins.print", "is not a Python function"),
        ("support.rules.needs_more", "price"),
        ("support.rules.restock", "needs env.finite_horizon"),
        ("support.rules.third", "returned 2, and the actions are the whole numbers from 0 to 1"),
        ("support.rules.half", r"returned \[0.5\]"),
    ],
)
def test_a_function_that_cannot_be_used_is_an_error(name, cause):
    with pytest.raises(ConfigError, match=cause) as raised:
        probabilities(name, torch.zeros(1, 1))
    assert raised.value.key == "policy.function"
