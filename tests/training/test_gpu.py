import pytest
import torch
from running import StopAt, checked, column, job, result, train, train_pack

import distq
from distq.replay.memory import Batch
from distq.training.learner import Learner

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
    "env=minatar",
    "env=breakout head=qr",
]


def batch(device, members=2):
    generator = torch.Generator().manual_seed(0)
    frames = torch.randn(2, members, 64, 1, 4, generator=generator).view(torch.uint8)
    numbers = torch.rand(4, members, 64, generator=generator)
    return Batch(frames.to(device), numbers.to(device))


def updated(overrides, device, captured):
    found = checked(overrides)
    learner = Learner([found.settings] * 2, found.spaces, None, torch.device(device))
    for update in range(8):
        learner.noise.seek(update)
        learner._update(*batch(device)) if captured else learner.update(batch(device))
    return learner


@pytest.mark.parametrize("overrides", ["head=c51", "head=qr head.kappa=1", "head=dqn"])
def test_the_graph_makes_the_cpus_updates(overrides):
    overrides += " agent.adam_eps=1e-3"  # with a tiny ε, Adam turns rounding into whole steps
    on_gpu, on_cpu = updated(overrides, "cuda", True), updated(overrides, "cpu", False)
    torch.testing.assert_close(on_gpu.online.flat.cpu(), on_cpu.online.flat, atol=1e-4, rtol=0)


def test_the_graph_draws_the_random_numbers_of_plain_calls():
    graphed, plain = (updated("head=iqn network.noisy=true", "cuda", captured) for captured in (True, False))
    torch.testing.assert_close(graphed.online.flat, plain.online.flat)


def test_an_update_never_waits_for_the_host():
    learner, data = updated("head=qr", "cuda", True), batch("cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        learner._update(*data)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert learner.tally.count.tolist() == [9, 9]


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
