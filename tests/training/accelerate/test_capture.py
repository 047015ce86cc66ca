import numpy as np
import pytest
import torch
from support.running import CARTPOLE, Listener, algorithm, batch, outcome, sample, train
from support.toys import toy

from distq.envs.observations import decode
from distq.maths.randomness import Noise
from distq.training.accelerate import kernels, onednn
from distq.training.accelerate.algorithms import CapturedAlgorithms, fast_matmuls
from distq.training.accelerate.capture import Captured, Member
from distq.training.accelerate.rows import Rows

AGENTS = [
    "head=c51 network.hidden=[128,128]",
    "head=c51 projection=stochastic support=symlog policy=cvar",
    "head=c51 projection=hl_gauss agent.max_grad_norm=0.1 network.activation=tanh",
    "head=c51 projection=two_hot agent.target_tau=0.1 agent.act_averaged=true replay=prioritized",
    "head=c51 projection=nearest optimizer=sgd +optimizer.momentum=0.9 network.activation=elu",
    "head=qr head.kappa=1 network.dueling=true network.norm=layer network.activation=gelu agent.weight_decay=0.1",
    "head=iqn network.noisy=true network.rescale=true head.num_atoms=8",
    "head=fqf network.noisy=true head.num_atoms=8 optimizer=adamw",
    "head=dqn target=munchausen head.kappa=1 agent.double=false",
    "head=qr policy=uniform hardware.precision=bf16",
    "head=qr head._target_=support.own_parts.Capturable network.encoder=support.own_parts.Normed",
]


def state(agent):
    return agent.state_dict() | {"attributes": agent.metrics.means()}


@pytest.mark.parametrize(("members", "size", "with_onednn"), [(1, 16, False), (2, 5, False), (2, 32, True)])
@pytest.mark.parametrize("overrides", AGENTS)
def test_a_captured_pack_has_the_bits_of_plain_calls(monkeypatch, overrides, members, size, with_onednn):
    monkeypatch.setattr(onednn, "is_faster", lambda: with_onednn)
    own = [
        f"network.hidden=[32,48] {overrides} seed={n} agent.lr=0.0{n + 1} support.v_max={50 + n}"
        for n in range(members)
    ]
    packed, plain = [algorithm(one) for one in own], algorithm(own[-1])
    pack = CapturedAlgorithms(packed, pytest.fail)
    for update in range(6):
        batches = [sample(10 * update + n, size, action=[update % 2] * size) for n in range(members)]
        for agent in (*packed, plain):
            agent.begin_update(update * 60)
            agent.acting_noise.seek(update)
        thresholds = [torch.tensor([0.1 * update])] if plain.policy.has_threshold else []
        found = pack.update(batches)[-1], pack.act([[each.frames[0, :1], *thresholds] for each in batches])[-1]
        with fast_matmuls():
            expected = plain.update(batches[-1].batch(CARTPOLE))
        expected = expected, plain.act(decode(CARTPOLE, batches[-1].frames[0, :1]), *thresholds)
        torch.testing.assert_close(found, expected, atol=0, rtol=0)
    torch.testing.assert_close(state(packed[-1]), state(plain), atol=0, rtol=0)


@pytest.mark.parametrize("overrides", [f"{toy('Lights', size=36)} network.norm=layer", "env=minatar", "head=iqn"])
def test_a_captured_run_is_the_plain_run(tmp_path, monkeypatch, overrides):
    monkeypatch.setattr(onednn, "is_faster", lambda: False)
    train(tmp_path / "captured", f"{overrides} steps=120", heard := Listener())
    train(tmp_path / "plain", f"{overrides} steps=120 hardware.capture=false")
    assert (heard.said, outcome(tmp_path / "captured")) == ([], outcome(tmp_path / "plain"))


def test_onednn_keeps_every_bit_of_float32_and_leaves_pytorchs_settings_alone():
    x, before = torch.rand(32, 3136, generator=torch.Generator().manual_seed(0)), onednn.Products.matmul.fp32_precision
    with fast_matmuls():
        assert (x @ torch.eye(3136, 512)).equal(x[:, :512])
    assert onednn.Products.matmul.fp32_precision == before


HIDDEN = torch.zeros(1)


@pytest.mark.parametrize(
    ("double", "cause"),
    [
        (lambda x: torch.zeros(1).add_(2 * x), None),
        (lambda x: x * 0 + 2 * x.item(), "between tensors and Python"),
        (lambda x: torch.from_numpy(np.multiply(x.numpy(), 2)), "between tensors and Python"),
        (lambda x: x * 0 + 2 * x.tolist()[0], "between tensors and Python"),
        (lambda x: x[x >= 0] * 2, "between tensors and Python"),
        (lambda x: HIDDEN.copy_(x) * 2, "neither a parameter nor a buffer"),
        (lambda x: torch.rand(1) * 0 + 2 * x, "global generator"),
    ],
)
def test_a_captured_function_stays_right_whatever_it_does(double, cause):
    causes = []
    captured = Captured([Member(double, list, Noise(0))] * 2, Rows(2), causes.append)
    for x in range(8):
        assert [y.item() for y in captured([[torch.tensor([x + 0.0])], [torch.tensor([x + 9.0])]])] == [
            2 * x,
            2 * x + 18,
        ]
    assert [cause in said for said in causes] == [True] * bool(cause)


def refused(run):
    raise RuntimeError("CUDA error: operation not permitted when stream is capturing")


@pytest.mark.parametrize(
    ("graph", "cause"), [(refused, "operation not permitted"), (lambda run: lambda: (run(), run()), "differs")]
)
def test_a_graph_that_fails_or_is_wrong_is_given_up_and_costs_no_bit(tmp_path, monkeypatch, graph, cause):
    """These stand in for a GPU's graph."""
    train(tmp_path / "sound", "head=iqn steps=120")
    program = kernels.program
    monkeypatch.setattr(kernels, "program", lambda *args: graph(program(*args)))
    train(tmp_path / "faulty", "head=iqn steps=120", heard := Listener())
    assert any(said.startswith("The update could not") and cause in said for said in heard.said)
    assert outcome(tmp_path / "faulty") == outcome(tmp_path / "sound")


def test_the_optimizer_never_asks_for_a_gpu(monkeypatch):
    agent = algorithm("hardware=cpu")
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: pytest.fail("it would open a context"))
    agent.update(batch())
    assert not agent.optimizer.param_groups[0]["capturable"]  # of which a GPU's plain steps would warn
