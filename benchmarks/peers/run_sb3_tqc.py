"""sb3-contrib's TQC on the benchmark's work. Its defaults are those of experiment=tqc."""

from harness import begin, make_env
from sb3_contrib import TQC

work = begin()
TQC(
    "MlpPolicy",
    make_env(work.env),
    learning_rate=work.lr,
    buffer_size=work.capacity,
    learning_starts=work.learning_starts,
    batch_size=work.batch,
    train_freq=work.train_every,
    policy_kwargs={"n_quantiles": work.atoms, "net_arch": work.hidden},
    device=work.device,
    seed=0,
).learn(10**9)
