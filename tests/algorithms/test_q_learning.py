import pytest
import torch
from support.running import algorithm, batch, train
from torch import nn, tensor

import distq
from distq.networks.network import Prediction


def answer(network, values):
    """Make a network with no hidden layer give `values` everywhere."""
    weight, bias = network.parameters()
    weight.data.zero_(), bias.data.copy_(tensor(values).flatten())


def flat(network):
    return nn.utils.parameters_to_vector(network.parameters()).detach()


def test_each_sample_has_its_own_discount():
    agent = algorithm("head.num_atoms=3 support.v_min=0 support.v_max=2 network.hidden=[]")
    answer(agent.target, [[-99.0, -99, 0]] * 2)
    moved = agent.compute_target(batch(reward=[0, 0], discount=[0.5, 0.25]))
    torch.testing.assert_close(
        agent.head.target(moved, agent.online.grid, agent.noise), tensor([[0, 1, 0], [0.5, 0.5, 0]])
    )


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [("agent.double=false", [-4, 16]), ("agent.double=true", [2, 3]), ("agent.double=false policy=step_cvar", [2, 3])],
)
def test_the_next_action_is_picked_by_the_policy_and_valued_by_the_target_network(overrides, expected):
    agent = algorithm(f"head=qr head.num_atoms=2 network.hidden=[] {overrides}")
    answer(agent.target, [[2.0, 4], [-10, 30]])
    answer(agent.online, [[9.0, 9], [0, 0]])
    assert agent.compute_target(batch(discount=[0.5, 0.5])).atoms[0].tolist() == expected


def test_munchausen_follows_the_policys_own_scores():
    agent = algorithm(
        "head=qr head.num_atoms=2 network.hidden=[] policy=step_cvar target=munchausen agent.double=false"
    )
    answer(agent.target, [[2.0, 4], [-10, 30]])  # CVaR prefers the first action so clearly that its log π is 0
    moved = agent.compute_target(batch(action=[0, 1], discount=[0.5, 0.5]))
    torch.testing.assert_close(moved.atoms, tensor([[2, 3], [2 - 0.9, 3 - 0.9]]))


def test_an_automatic_support_leaves_room_for_munchausens_bonus(tmp_path):
    train(tmp_path, "env=gym env.id=support.cues:Match target=munchausen")
    assert distq.load(tmp_path).network.grid[[0, -1]].tolist() == pytest.approx([-0.95, 1.05])


@pytest.mark.parametrize("double", [False, True])
def test_iqn_does_not_pick_a_gamble_because_its_draw_was_lucky(double):
    class SureOrGamble(nn.Module):
        """Action 0 pays nothing. Action 1 is uniform on [−11, 9]."""

        def forward(self, features, grid, noise):
            levels = grid.expand(100, 2) if noise is None else noise.uniform(100, 2)
            return Prediction(torch.stack([0 * levels, 20 * levels - 11], 1), levels[:, None])

    agent = algorithm(f"head=iqn head.num_atoms=2 agent.double={double}")
    agent.online.output = agent.target.output = SureOrGamble()
    assert agent.compute_target(batch(size=100)).atoms.unique().tolist() == [1]


@pytest.mark.parametrize(("hidden", "width"), [("[16]", 64), ("[16,8]", 16)])
def test_iqn_gates_learned_features_and_never_a_raw_observation(hidden, width):
    assert algorithm(f"head=iqn network.hidden={hidden}").online.output.embed.out_features == width


@pytest.mark.parametrize("head", ["c51", "qr", "dqn", "iqn", "fqf"])
def test_a_sample_of_weight_zero_adds_no_gradient(head):
    def gradient(second_reward, weight):
        agent = algorithm(f"head={head}")
        update = agent.update(batch(reward=[1, second_reward], weight=[1, weight]))
        return torch.cat([each.flatten() for each in update.gradients])

    assert gradient(-50, 0).equal(gradient(50, 0))
    assert not gradient(-50, 1).equal(gradient(50, 1))


@pytest.mark.parametrize(
    ("overrides", "kind", "arguments"),
    [
        ("", torch.optim.Adam, {"eps": 0.01}),
        ("optimizer=adamw +optimizer.weight_decay=0.5", torch.optim.AdamW, {"eps": 0.01, "weight_decay": 0.5}),
        ("optimizer=rmsprop +optimizer.eps=0.3", torch.optim.RMSprop, {"eps": 0.3}),
        ("optimizer=sgd +optimizer.momentum=0.9", torch.optim.SGD, {"momentum": 0.9}),
        ("optimizer._target_=torch.optim.Adafactor", torch.optim.Adafactor, {}),
    ],
)
def test_an_update_is_the_optimizers_own_step_on_the_clipped_gradient(overrides, kind, arguments):
    overrides += " head=dqn network.hidden=[] network.normalize=false"
    overrides += " agent.lr=0.1 agent.adam_eps=0.01 agent.max_grad_norm=0.5"
    agent, data = algorithm(overrides), batch(reward=[3, -1], discount=[0, 0])
    layer = nn.Linear(4, 2)
    nn.utils.vector_to_parameters(flat(agent.online), layer.parameters())
    plain = kind(layer.parameters(), lr=0.1, **arguments)
    for _ in range(3):
        agent.update(data)
        plain.zero_grad()
        ((layer(data.observation)[:, 0] - data.reward).square() / 2).mean().backward()
        nn.utils.clip_grad_norm_(layer.parameters(), 0.5)
        plain.step()
    torch.testing.assert_close(flat(agent.online), flat(layer))


def test_weight_decay_is_adamws_on_the_weights_that_layer_norm_follows():
    overrides = "head=dqn network.hidden=[3] network.norm=layer network.normalize=false agent.lr=0.1"
    agent, data = algorithm(f"{overrides} agent.weight_decay=2"), batch(reward=[3, -1], discount=[0, 0])
    network = nn.Sequential(nn.Linear(4, 3), nn.LayerNorm(3), nn.ReLU(), nn.Linear(3, 2))
    nn.utils.vector_to_parameters(flat(agent.online), network.parameters())
    first, *others = network.parameters()
    plain = torch.optim.AdamW([{"params": [first], "weight_decay": 2}, {"params": others, "weight_decay": 0}], lr=0.1)
    for _ in range(3):
        agent.update(data)
        plain.zero_grad()
        ((network(data.observation)[:, 0] - data.reward).square() / 2).mean().backward()
        plain.step()
    torch.testing.assert_close(flat(agent.online), flat(network), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("overrides", ["optimizer=sgd", "optimizer=adamw", "+optimizer.weight_decay=0.1"])
def test_weight_decay_leaves_an_optimizer_of_your_choice_alone(overrides):
    agents = [algorithm(f"{overrides} network.norm=layer agent.weight_decay={decay}") for decay in (0, 2)]
    agents[1].online.load_state_dict(agents[0].online.state_dict())
    agents[1].target.load_state_dict(agents[0].target.state_dict())
    data = batch()
    for agent in agents:
        agent.update(data)
    assert torch.equal(flat(agents[0].online), flat(agents[1].online))


def test_a_noisy_layers_noise_decays_with_its_weights():
    agent = algorithm("network.hidden=[3] network.norm=layer network.noisy=true agent.lr=0.1 agent.weight_decay=2")
    layer = agent.online.output.values.advantage.hidden[0].layer
    before = layer.weight.clone(), layer.weight_scale.clone()
    agent.update(batch(weight=[0, 0]))
    torch.testing.assert_close((layer.weight, layer.weight_scale), tuple(0.8 * each for each in before))


def test_a_frozen_layer_does_not_decay():
    agent = algorithm("network.norm=layer agent.weight_decay=2")
    before = flat(agent.online.hidden.requires_grad_(False))
    agent.update(batch())
    assert torch.equal(flat(agent.online.hidden), before)


def test_an_optimizer_that_evaluates_the_loss_itself_solves_a_batch_in_one_update():
    agent = algorithm("head=dqn network.hidden=[] agent.lr=1 optimizer._target_=torch.optim.LBFGS")
    agent.update(data := batch(reward=[3, -1], discount=[0, 0]))
    assert agent.online(data.observation).values[:, 0, 0].tolist() == pytest.approx([3, -1], abs=1e-3)


def test_a_polyak_target_moves_its_share_after_each_update_and_is_never_copied():
    agent = algorithm("agent.target_tau=0.25 agent.target_every=1")
    for _ in range(3):
        agent.begin_update(0)
        before = flat(agent.target)
        agent.update(batch())
        torch.testing.assert_close(flat(agent.target), 0.75 * before + 0.25 * flat(agent.online))
    assert not torch.allclose(before, flat(agent.online), atol=1e-4)


@pytest.mark.parametrize(
    ("overrides", "action"),
    [("agent.target_tau=0.1", 0), ("agent.target_tau=0.1 agent.act_averaged=true", 1), ("agent.act_averaged=true", 0)],
)
def test_the_polyak_average_acts_if_asked_and_a_stale_copy_never_does(overrides, action):
    agent = algorithm(f"head=dqn network.hidden=[] {overrides}")
    answer(agent.online, [[1.0], [0]])
    answer(agent.target, [[0.0], [1]])
    assert agent.act(batch().observation).action.tolist() == [action, action]


def test_mean_q_and_the_gradient_are_reported():
    agent = algorithm("head=qr head.num_atoms=2 network.hidden=[]")
    answer(agent.online, [[2.0, 4], [10, 30]])
    update = agent.update(batch(action=[0, 1], reward=[50, 50], discount=[0, 0]))
    assert agent.metrics.means()["train/q"] == (3 + 20) / 2
    assert update.gradients[1].tolist() == [-0.25 / 2, -0.75 / 2] * 2  # each quantile is pulled up by its level


def test_targets_stay_float32_under_bf16():
    assert algorithm("head=qr hardware.precision=bf16").compute_target(batch()).atoms.dtype == torch.float32


@pytest.mark.parametrize(("start", "end", "expected"), [(1, 0, 0.007), (0, 1, 0.003)])
def test_the_learning_rate_follows_its_ramp_without_any_target_sync(start, end, expected):
    ramp = f"agent.lr_scale.start={start} agent.lr_scale.end={end} agent.lr_scale.steps=1000"
    agent = algorithm(f"agent.lr=0.01 {ramp} agent.target_every=100000 agent.adam_eps=1e-20")
    agent.optimizer.step()  # with no gradient, as PyTorch's schedulers expect a step first
    for step in (100, 200, 300):
        agent.end_update(step)
    agent.update(batch())
    largest = (flat(agent.online) - flat(agent.target)).abs().max().item()
    assert largest == pytest.approx(expected, rel=1e-3)  # Adam's first step is its learning rate


def test_a_heads_own_rate_holds_for_its_part_alone():
    agent = algorithm("head=fqf agent.lr=0.01 head.fraction_lr=0.0005 agent.adam_eps=1e-20")
    agent.update(batch())
    pairs = zip(agent.online.named_parameters(), agent.target.parameters(), strict=True)
    moved = {name: (weight - initial).abs().max().item() for (name, weight), initial in pairs}
    assert moved == pytest.approx({name: 0.0005 if ".proposal." in name else 0.01 for name in moved}, rel=1e-2)
