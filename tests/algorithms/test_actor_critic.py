import numpy as np
import onnxruntime
import pytest
import torch
from scipy import stats
from support.running import Listener, StopAt, algorithm, checked, command, job, outcome, train, train_pack
from support.toys import toy
from torch import tensor

import distq
from distq.errors import ConfigError
from distq.maths.distribution import Distribution, mixture
from distq.maths.randomness import Noise
from distq.replay.batch import Sample

LEARN = (
    "steps=2500 env.num_envs=4 agent.train_every=1 agent.learning_starts=400 agent.epsilon.steps=800 agent.lr=0.01 "
    "agent.batch_size=64 agent.lr_scale.end=0.02 agent.lr_scale.steps=2500 network.hidden=[32,32] actor.hidden=[8] "
    "replay.capacity=2500 eval.every=0 log.every=0 checkpoint.every=0"
)
PENDULUM = "env=pendulum actor.hidden=[8]"


def steps(reward=1.0, discount=0.5):
    frames = torch.randn(2, 4, 1, 3, generator=torch.Generator().manual_seed(0)).view(torch.uint8)
    numbers = tensor([0.3, reward, discount, 1])[:, None].expand(4, 4)
    return Sample(frames, numbers).batch(checked(PENDULUM).spaces)


@pytest.mark.parametrize("head", ["c51", "qr actor.twins=true", "iqn head.num_atoms=8", "fqf head.num_atoms=8", "dqn"])
def test_each_head_finds_the_best_throw_and_its_return(tmp_path, head):
    train(tmp_path, f"{toy('Throw')} {LEARN} head={head}")
    agent = distq.load(tmp_path)
    assert agent.act([0]).item() == pytest.approx(3, abs=0.45)  # which costs at most a tenth of the return
    truth = Distribution.equal(tensor([2.0] if head == "dqn" else [0.5, 3.5]))
    assert distq.wasserstein(*agent.distribution([0], [3.0]), *truth) < 0.4


@pytest.mark.parametrize("overrides", ["head=c51 policy=step_cvar", "head=qr policy=cvar"])
def test_the_cvar_actor_takes_the_safer_throw(tmp_path, overrides):
    train(tmp_path, f"{toy('Throw', wind=2)} {LEARN} {overrides}")
    assert distq.load(tmp_path).episode().act([0]).item() == pytest.approx(2, abs=0.3)


def test_the_actors_noise_lowers_the_twins_return_and_not_the_reported_one(tmp_path):
    noisy = "actor.target_entropy=0.69 agent.n_step=3 agent.gamma=1"
    train(tmp_path, f"{toy('Balance')} {LEARN} head=dqn {noisy} actor.twins=true")
    agent = distq.load(tmp_path)
    assert agent.distribution([0], [0.0]).mean().item() == pytest.approx(0, abs=0.03)
    start, still = agent.network.features(torch.zeros(1, 1)), torch.zeros(1, 1)
    assert all(agent.head.z(twin).mean() < -0.1 for twin in agent.network.predict(start, still, twins=True))


def test_the_density_is_that_of_a_squashed_gaussian():
    actor = algorithm("env=pendulum actor.hidden=[]").online.actor
    actor.mlp.output.weight.data.zero_(), actor.mlp.output.bias.data.copy_(tensor([0.4, 0.0]))  # log σ = −1.5
    action, log_density = (each.detach().double().numpy() for each in actor.draw(torch.zeros(50, 3), Noise(0)))
    expected = stats.norm.logpdf(np.arctanh(action), 0.4, np.exp(-1.5)) - np.log(1 - action**2)
    assert log_density == pytest.approx(expected[:, 0], abs=1e-4)


def fixed_critics(overrides, *atoms):
    agent = algorithm(f"{PENDULUM} head=qr head.num_atoms=2 network.hidden=[] {overrides}")
    for critic, own in zip(agent.target.critics, atoms, strict=True):
        weight, bias = critic.parameters()
        weight.data.zero_(), bias.data.copy_(tensor(own))
    return agent


def test_the_default_target_is_the_plain_return_and_tqcs_is_not():
    assert fixed_critics("", [2, 4]).compute_target(steps()).atoms.tolist() == [[2, 3]] * 4
    dropped = fixed_critics("actor.critics=2 actor.drop=0.25", [2, 8], [4, 6])
    assert dropped.compute_target(steps()).atoms.tolist() == [[2, 3, 4]] * 4

    soft, data = fixed_critics("actor.entropy_bonus=true", [2, 4]), steps()
    _, log_density = soft.online.actor.draw(soft.target.features(data.next_observation), Noise(soft.noise.seed))
    torch.testing.assert_close(soft.compute_target(data).atoms, tensor([2, 3]) - 0.5 * 0.1 * log_density[:, None])
    assert [each.parts.actor.biases_z for each in (fixed_critics("", [0, 0]), dropped, soft)] == [False, True, True]


def test_the_twins_learn_from_the_lower_one_and_the_reported_critic_from_itself():
    agent = algorithm(f"{PENDULUM} head=qr head.num_atoms=2 network.hidden=[] actor.twins=true agent.n_step=1")
    targets = [*agent.target.critics, *agent.target.twins]
    for critic, atoms in zip(targets, ([6.0, 8], [0.0, 10], [2.0, 4]), strict=True):
        weight, bias = critic.parameters()
        weight.data.zero_(), bias.data.copy_(tensor(atoms))
    learned, head_loss = [], agent.head_loss
    agent.head_loss = lambda *args: learned.append(args[1].atoms[0].tolist()) or head_loss(*args)
    agent.loss(steps())
    assert learned == [[4, 5], [2, 3], [2, 3]]
    assert agent.compute_target(steps()).atoms[0].tolist() == [4, 5]


def test_the_reported_critic_has_no_say_in_an_actor_that_twins_guide():
    def actors_gradient(critics_factor):
        agent = algorithm(f"{PENDULUM} head=qr actor.twins=true agent.n_step=1")
        agent.online.critics[0].output.values.advantage.output.weight.data *= critics_factor
        agent.loss(steps()).backward()
        return agent.online.actor.mlp.output.weight.grad

    assert actors_gradient(1).any()
    assert actors_gradient(1).equal(actors_gradient(-3))


def test_the_top_of_a_pooled_histogram_is_dropped_by_mass():
    halves = [Distribution(tensor([0.0, 1, 2]), tensor([probs])) for probs in ([0.5, 0.5, 0], [0, 0.5, 0.5])]
    assert mixture(halves).without_top(0.5).mean().item() == 0.5


def test_the_actors_loss_trains_the_actor_alone():
    agent, data = algorithm(f"{PENDULUM} network.encoder=support.own_parts.Stateful"), steps()
    agent.actor_loss(data.observation, agent.online.features(data.observation).detach()).backward()
    trained = {name.split(".")[0] for name, weight in agent.online.named_parameters() if weight.grad is not None}
    assert trained == {"actor"}


@pytest.mark.parametrize(
    "overrides",
    [
        f"{PENDULUM} head=c51 policy=cvar replay=prioritized env.num_envs=2",
        f"{PENDULUM} experiment=tqc",
        "env=hopper head=iqn head.num_atoms=4 actor.hidden=[8] optimizer=adamw agent.act_averaged=true",
    ],
)
def test_a_packed_and_interrupted_job_is_the_lone_job(tmp_path, overrides):
    jobs = [job(tmp_path / str(seed), f"{overrides} seed={seed}") for seed in range(2)]
    train_pack(jobs, StopAt(150))
    train_pack(jobs, heard := Listener())
    train(tmp_path / "alone", f"{overrides} seed=1")
    assert (outcome(tmp_path / "1"), heard.said) == (outcome(tmp_path / "alone"), [])
    assert outcome(tmp_path / "1")[0] == "finished"


def test_a_saved_actor_exports_and_is_filmed(tmp_path):
    train(tmp_path / "run", f"{PENDULUM} steps=100")
    agent, observations = distq.load(tmp_path / "run"), np.random.default_rng(0).normal(size=(5, 3)).astype("f4")
    agent.export(tmp_path / "policy.onnx")
    action, atoms, probs = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(
        None, {"observation": observations}
    )
    assert action == pytest.approx(np.array([agent.act(one) for one in observations]), abs=1e-5)
    torch.testing.assert_close((tensor(atoms), tensor(probs)), tuple(agent.distributions(observations, action)))
    with pytest.raises(ConfigError, match="not in the action space"):
        agent.distribution(observations[0], [2.5])

    assert command(tmp_path, "evaluate", "run", "eval.episodes=2", "--video-steps", 3, "--out", "out").code == 0
    assert (tmp_path / "out/video.gif").exists()
    assert "trained for one policy" in command(tmp_path, "evaluate", "run", "policy=cvar").text


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (toy("Throw", high="inf"), "unbounded"),
        ("env=pendulum policy=uniform", "policy=uniform is for discrete actions"),
        ("env=pendulum target=munchausen", "target=munchausen is for discrete actions"),
        ("env=pendulum network.dueling=true", "network.dueling is for discrete actions"),
        ("experiment=tqc env=cartpole", "actor.critics is for continuous actions"),
    ],
)
def test_what_has_no_meaning_for_the_actions_is_refused(overrides, cause):
    with pytest.raises(ConfigError, match=cause):
        checked(overrides)
