import numpy as np
import pytest
import torch
from running import learner
from torch import nn, tensor
from torch.fx.experimental.proxy_tensor import make_fx

from distq.heads.support import Bounds
from distq.maths.randomness import Noise
from distq.networks.network import Prediction
from distq.replay.memory import Batch
from distq.training.graphs import capture
from distq.training.optimizer import PackAdam

AGENTS = [
    "head=c51",
    "head=c51 projection=stochastic support=symlog policy=cvar",
    "head=c51 projection=hl_gauss agent.max_grad_norm=0.1",
    "head=qr head.kappa=1 network.dueling=true",
    "head=iqn network.noisy=true",
    "head=dqn target=munchausen",
    "head=qr policy=uniform hardware.precision=bf16",
]


def batch(seed=0, members=1, size=2, **numbers):
    source = torch.Generator().manual_seed(seed)
    frames = torch.randn(2, members, size, 1, 4, generator=source).view(torch.uint8)
    values = {"action": [0] * size, "reward": [1] * size, "discount": [0.9] * size, "weight": [1] * size} | numbers
    return Batch(frames, tensor(list(values.values())).float()[:, None].repeat(1, members, 1))


def answer(network, values):
    """Make a network with no hidden layer give `values` everywhere."""
    weight, bias = network.parameters()
    weight.data.zero_(), bias.data.copy_(tensor(values).flatten())


def test_each_sample_has_its_own_discount():
    agent = learner("head.num_atoms=3 support.v_min=0 support.v_max=2 network.hidden=[]")
    answer(agent.target, [[-99.0, -99, 0]] * 2)
    moved = agent.bootstrap(batch(reward=[0, 0], discount=[0.5, 0.25]))
    torch.testing.assert_close(
        agent.head.target(moved, agent.grid[:, None], agent.noise)[0], tensor([[0, 1, 0], [0.5, 0.5, 0]])
    )


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [("agent.double=false", [-4, 16]), ("agent.double=true", [2, 3]), ("agent.double=false policy=cvar", [2, 3])],
)
def test_the_next_action_is_picked_by_the_policy_and_valued_by_the_target_network(overrides, expected):
    agent = learner(f"head=qr head.num_atoms=2 network.hidden=[] {overrides}")
    answer(agent.target, [[2.0, 4], [-10, 30]])
    answer(agent.online, [[9.0, 9], [0, 0]])
    assert agent.bootstrap(batch(discount=[0.5, 0.5])).atoms[0, 0].tolist() == expected


def test_munchausen_follows_the_policys_own_scores():
    agent = learner("head=qr head.num_atoms=2 network.hidden=[] policy=cvar target=munchausen agent.double=false")
    answer(agent.target, [[2.0, 4], [-10, 30]])  # CVaR prefers the first action so clearly that its log π is 0
    moved = agent.bootstrap(batch(action=[0, 1], discount=[0.5, 0.5]))
    torch.testing.assert_close(moved.atoms[0], tensor([[2, 3], [2 - 0.9, 3 - 0.9]]))


def test_an_automatic_support_leaves_room_for_munchausens_bonus():
    agent = learner("support=auto target=munchausen")
    agent.adapt(0, Bounds(0, 1))
    assert agent.grid[0, [0, -1]].tolist() == [-1, 1.25]  # the powers of 1.25 beyond −0.9 and 1


@pytest.mark.parametrize("double", [False, True])
def test_iqn_does_not_pick_a_gamble_because_its_draw_was_lucky(double):
    class SureOrGamble(nn.Module):
        """Action 0 pays nothing. Action 1 is uniform on [−11, 9]."""

        def forward(self, features, grid, noise):
            levels = grid.expand(1, 100, 2) if noise is None else noise.uniform(100, 2)
            return Prediction(torch.stack([0 * levels, 20 * levels - 11], 2), levels[:, :, None])

    agent = learner(f"head=iqn head.num_atoms=2 agent.double={double}")
    agent.online.top = agent.target.top = SureOrGamble()
    assert agent.bootstrap(batch(size=100)).atoms.unique().tolist() == [1]


@pytest.mark.parametrize(("hidden", "width"), [("[16]", 64), ("[16,8]", 16)])
def test_iqn_gates_learned_features_and_never_a_raw_observation(hidden, width):
    assert learner(f"head=iqn network.hidden={hidden}").online.top.embed.weight.shape[-1] == width


@pytest.mark.parametrize("head", ["c51", "qr", "dqn", "iqn"])
def test_a_sample_of_weight_zero_adds_no_gradient(head):
    def gradient(second_reward, weight):
        agent = learner(f"head={head}")
        agent.update(batch(reward=[1, second_reward], weight=[1, weight]))
        return torch.cat([piece.grad for piece in agent.optimizer.pieces], 1)

    assert gradient(-50, 0).equal(gradient(50, 0))
    assert not gradient(-50, 1).equal(gradient(50, 1))


def test_each_member_takes_the_steps_of_pytorchs_adam_with_its_own_rate_and_clipping():
    rates, network = [0.1, 0.1, 0.01], learner("network.hidden=[5]", members=3).online
    packed = PackAdam(network, rates, eps=0.1, max_norm=3)
    alone = [
        [weight[member].detach().clone().requires_grad_() for weight in network.parameters()] for member in range(3)
    ]
    plain = torch.optim.Adam([{"params": own, "lr": rate} for own, rate in zip(alone, rates, strict=True)], eps=0.1)
    scales = tensor([0.01, 1, 100])  # the first member is never clipped
    for _ in range(3):
        packed.descend(scales * sum(weight.flatten(1).square().sum(1) for weight in network.parameters()))
        plain.zero_grad()
        for own, scale in zip(alone, scales, strict=True):
            (scale * sum(weight.square().sum() for weight in own)).backward()
            torch.nn.utils.clip_grad_norm_(own, 3)
        plain.step()
    torch.testing.assert_close([list(network.weights(member).values()) for member in range(3)], alone)


def test_targets_stay_float32_under_bf16():
    assert learner("head=qr hardware.precision=bf16").bootstrap(batch()).atoms.dtype == torch.float32


def test_the_learning_rate_follows_its_ramp_at_each_sync():
    agent = learner(
        "agent.lr=0.01 agent.lr_scale.end=0 agent.lr_scale.steps=1000 agent.target_every=250 agent.adam_eps=1e-20"
    )
    agent.sync_target(260)
    agent.update(batch())
    assert (agent.online.flat - agent.target.flat).abs().max().item() == pytest.approx(
        0.0075, rel=1e-3
    )  # Adam's first step


@pytest.mark.parametrize("overrides", AGENTS)
def test_the_tape_gives_the_bits_of_plain_calls(overrides):
    taped, plain = (learner(f"{overrides} network.hidden=[16,16]", members=2) for _ in range(2))
    for update in range(8):
        for agent, step in [(taped, lambda data: taped._update(*data)), (plain, plain.update)]:
            agent.sync_target(update * 60)
            agent.noise.seek(update)
            step(batch(update, members=2, size=5))
    assert taped._update.tape.faithful
    assert taped.online.flat.equal(plain.online.flat)
    assert taped.tally.means(1) == plain.tally.means(1)


def test_the_tape_gives_the_bits_of_plain_calls_through_convolutions():
    taped, plain = (learner("env=breakout head=qr network.hidden=[16] replay.capacity=10") for _ in range(2))
    for update in range(7):
        source = torch.Generator().manual_seed(update)
        data = batch()._replace(frames=torch.randint(256, (2, 1, 2, 4, 84 * 84), generator=source).byte())
        taped._update(*data), plain.update(data)
        seen = data.observation[:, :1]
        assert taped.act(seen, update).equal(plain.online(seen).values.mean(-1).argmax(-1))
    assert taped.online.flat.equal(plain.online.flat)


@pytest.mark.parametrize(
    "double",
    [
        lambda x: x * 0 + 2 * x.item(),
        lambda x: torch.from_numpy(np.multiply(x.numpy(), 2)),
        lambda x: x * 0 + 2 * x.tolist()[0],
        lambda x: torch.zeros(1).add_(2 * x),
    ],
)
def test_a_captured_function_stays_right_whatever_it_does(double):
    captured = capture(double, Noise([0]))
    assert [captured(tensor([float(x)])).item() for x in range(8)] == list(range(0, 16, 2))


@pytest.mark.parametrize("overrides", ["head=c51", "head=qr head.kappa=1", "head=dqn"])
def test_the_update_traces_as_one_graph_with_fixed_shapes(overrides):
    agent = learner(overrides, members=2)
    agent.update(batch(members=2))
    # Tracing fails if a value reaches the host.
    graph = make_fx(lambda *data: agent.update(Batch(*data))[1])(*batch(members=2))
    assert any("adam" in str(node.target) for node in graph.graph.nodes)
    assert not any(torch.Tag.dynamic_output_shape in getattr(node.target, "tags", ()) for node in graph.graph.nodes)
