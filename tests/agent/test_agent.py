import numpy as np
import pytest
import torch
from pytorch_lightning import Callback
from support.running import train
from support.toys import Shapes, toy

import distq
from distq.storage import checkpoint
from distq.storage.folder import RunFolder


def test_a_batch_gives_each_observations_own_distribution(tmp_path):
    train(tmp_path, f"{toy('Shapes', observations=2)} head=qr steps=60")
    agent, observations = distq.load(tmp_path), [Shapes.OBSERVATIONS[2].sample() for _ in range(3)]
    expected = torch.stack([agent.distribution(observation).atoms for observation in observations])
    columns = {key: np.stack([observation[key] for observation in observations]) for key in observations[0]}
    for batch in (observations, columns):
        torch.testing.assert_close(agent.distributions(batch).atoms, expected)


@pytest.mark.parametrize("callbacks", [[], [Callback()]])
def test_the_agent_is_the_polyak_average_if_that_acts(tmp_path, callbacks):
    train(tmp_path, "steps=100 agent.target_tau=0.01 agent.act_averaged=true", callbacks=callbacks)
    networks, saved = (
        checkpoint.load(RunFolder(tmp_path).checkpoint)["algorithm"],
        distq.load(tmp_path).saved["weights"],
    )
    assert all(weight.equal(networks[f"target.{name}"]) for name, weight in saved.items())
    assert not all(weight.equal(networks[f"online.{name}"]) for name, weight in saved.items())
