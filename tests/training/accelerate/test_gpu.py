import pytest
import torch
from support.running import CARTPOLE, StopAt, algorithm, column, job, result, sample, train, train_pack

import distq
from distq.training.accelerate.algorithms import CapturedAlgorithms

pytestmark = pytest.mark.gpu
AGENTS = [
    "head=c51",
    "head=c51 projection=stochastic support=symlog",
    "head=c51 projection=hl_gauss support=auto",
    "head=qr head.kappa=1 policy=cvar",
    "head=iqn network.noisy=true network.dueling=true",
    "head=dqn target=munchausen agent.max_grad_norm=1",
    "head=qr replay=prioritized policy=uniform",
    "head=qr hardware.precision=bf16",
    "env=pendulum head=qr actor.hidden=[8]",
    "env=gym env.id=Taxi-v4 env.finite_horizon=true",
    "env=minatar",
    "env=breakout head=qr",
]


def updated(overrides, device, captured):
    agents = [algorithm(f"{overrides} seed={seed}", device) for seed in range(2)]
    pack = CapturedAlgorithms(agents, pytest.fail)
    for update in range(8):
        batches = [sample(update, 64, device)] * 2
        for agent in agents:
            agent.begin_update(update)
        pack.update(batches) if captured else [agent.update(batches[0].batch(CARTPOLE)) for agent in agents]
    return pack, agents[1].online.state_dict()


@pytest.mark.parametrize("overrides", ["head=c51", "head=qr head.kappa=1", "head=dqn", "head=fqf"])
def test_the_graph_makes_the_cpus_updates(overrides):
    overrides += " agent.adam_eps=1e-3"  # with a tiny ε, Adam turns rounding into whole steps
    (_, on_gpu), (_, on_cpu) = updated(overrides, "cuda", True), updated(overrides, "cpu", False)
    torch.testing.assert_close(on_gpu, on_cpu, atol=1e-4, rtol=0, check_device=False)


def test_the_graph_draws_the_random_numbers_of_plain_calls():
    overrides = "head=iqn network.noisy=true agent.adam_eps=1e-3"
    graphed, plain = (updated(overrides, "cuda", captured)[1] for captured in (True, False))
    torch.testing.assert_close(graphed, plain, atol=1e-4, rtol=0)


def test_an_update_never_waits_for_the_host():
    (pack, _), data = updated("head=qr", "cuda", True), sample(0, 64, "cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        updates = pack.update([data] * 2)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert updates[1].gradients[0].norm() > 0


@pytest.mark.parametrize("overrides", AGENTS)
def test_a_pack_trains_stops_and_resumes(tmp_path, overrides):
    jobs = [job(tmp_path / str(seed), f"{overrides} seed={seed}") for seed in range(2)]
    assert [one["status"] for one in train_pack(jobs, StopAt(130), "cuda:0")] == ["interrupted"] * 2
    assert [(one["error"], one["updates"]) for one in train_pack(jobs, device="cuda:0")] == [(None, 65)] * 2
    assert list(column(tmp_path / "1", "eval/return")) == [100, 200, 300]


def test_a_run_moves_to_the_cpu_and_says_that_it_is_no_longer_exact(tmp_path):
    train(tmp_path, device="cuda:0")
    assert train(tmp_path, "steps=400")["status"] == "finished"
    assert not result(tmp_path)["exact_resume"]


@pytest.mark.parametrize("precision", ["float32", "bf16"])
def test_it_learns_the_uniform_return(tmp_path, precision):
    overrides = (
        "env=coin env.num_envs=8 steps=6000 replay.capacity=6000 agent.batch_size=256 agent.lr=3e-3 eval.every=0"
    )
    train(tmp_path, f"{overrides} hardware.precision={precision}", device="cuda:0")
    uniform = torch.linspace(0, 2, 1001), torch.full((1001,), 1 / 1001)
    assert distq.wasserstein(*distq.load(tmp_path).distribution(0), *uniform) < 0.07
