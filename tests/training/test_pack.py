import pytest
from support.running import Listener, StopAt, job, outcome, result, train, train_pack
from support.toys import toy

MEMBERS = ["seed=0", "seed=1 support.v_min=-7 agent.lr=0.01", "seed=2 support.v_max=33"]


@pytest.mark.parametrize(
    "overrides",
    [
        "head=c51 network.hidden=[128,128] agent.batch_size=64",
        "support=auto support.spacing=linear projection=stochastic env.num_envs=3 agent.batch_size=7",
        "head=c51 projection=hl_gauss support=symlog network.hidden=[13,7] agent.batch_size=5",
        "head=qr head.kappa=1 agent.max_grad_norm=0.1 replay=prioritized policy=step_cvar",
        "head=qr policy=cvar agent.epsilon.end=0.5",
        "head=iqn network.noisy=true network.dueling=true agent.batch_size=3",
        "head=dqn network.dueling=true network.hidden=[64] agent.batch_size=32",
        "head=dqn target=munchausen agent.batch_size=9",
        "env=minatar head=qr network.hidden=[128] agent.batch_size=32",
        "env=gym env.id=CartPole-v1 support.v_min=null support.v_max=null",
        "env=risky policy=uniform",
        "head=fqf head.num_atoms=5 network.norm=layer network.activation=silu network.hidden=[33,20] optimizer=adamw",
    ],
)
def test_a_packed_job_is_bit_for_bit_the_lone_job(tmp_path, overrides):
    overrides += " eval.every=0"
    train_pack(
        [job(tmp_path / str(index), f"{own} {overrides}") for index, own in enumerate(MEMBERS)], heard := Listener()
    )
    assert heard.said == []  # it was captured, and not given up
    train(tmp_path / "alone", f"{MEMBERS[1]} {overrides}")
    assert result(tmp_path / "1")["pack"] == 3
    assert outcome(tmp_path / "1") == outcome(tmp_path / "alone")


def test_a_member_continues_alone_and_then_in_another_pack(tmp_path):
    jobs = [job(tmp_path / str(index), own) for index, own in enumerate(MEMBERS)]
    train_pack(jobs[:2], StopAt(110))
    for one in jobs[1:]:
        train_pack([one], StopAt(220))
    train_pack(jobs[::-1])
    train(tmp_path / "alone", MEMBERS[1])
    assert outcome(tmp_path / "1") == outcome(tmp_path / "alone")


@pytest.mark.parametrize(
    ("trouble", "cause"), [("raise", "RuntimeError: the toy broke"), ("exit", "SystemExit"), ("huge", "not finite")]
)
def test_a_member_fails_alone(tmp_path, trouble, cause):
    overrides = f"{toy('Trouble', trouble=trouble, victim=0)} head=dqn replay=prioritized agent.max_grad_norm=1"
    overrides += " agent.batch_size=64"  # so that the huge reward is drawn
    failed, spared = train_pack([job(tmp_path / str(seed), f"{overrides} seed={seed}") for seed in range(2)])
    assert (failed["status"], spared["status"]) == ("failed", "finished")
    assert cause in failed["error"]
    assert "Traceback" in (tmp_path / "0/train.log").read_text()
    train(tmp_path / "alone", f"{overrides} seed=1")
    assert outcome(tmp_path / "1") == outcome(tmp_path / "alone")
