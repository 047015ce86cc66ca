"""d3rlpy's discrete CQL on a table, with distq's network, batch and number of updates. `logs.py` runs it.

d3rlpy pins its own Gymnasium, so it has an environment of its own, which borrows PyTorch from the project's:

    .venv/bin/python -m venv benchmarks/.venv-d3rlpy
    echo $PWD/.venv/lib/python3*/site-packages > "$(echo benchmarks/.venv-d3rlpy/lib/python3*)/site-packages/distq.pth"
    benchmarks/.venv-d3rlpy/bin/pip install d3rlpy==2.8.1
"""

import json
import sys
import time
from pathlib import Path

import d3rlpy
import gymnasium as gym
import numpy as np
import pandas as pd
import structlog
import torch

EPISODES, WARM_UP = 20, 20

path, env_id, seed, updates, destination = sys.argv[1:6]
torch.set_num_threads(1)
structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
d3rlpy.seed(int(seed))
table = pd.read_csv(path)
dataset = d3rlpy.dataset.MDPDataset(
    table.filter(like="x_").to_numpy(np.float32),
    table["action"].fillna(0).to_numpy(int),
    table["reward"].fillna(0).to_numpy(np.float32),
    table["terminated"].to_numpy(float),
    table["action"].isna().to_numpy(float),  # d3rlpy, too, takes only the observation from a cut episode's last row
)
# Its default rate and period, 6.25e-5 and 8,000, are for a million updates on Atari.
cql = d3rlpy.algos.DiscreteCQLConfig(
    batch_size=128,
    learning_rate=1e-3,
    target_update_interval=20,
    observation_scaler=d3rlpy.preprocessing.StandardObservationScaler(),
    encoder_factory=d3rlpy.models.VectorEncoderFactory([128, 128], use_layer_norm=True),
).create("cpu:0")
stamps = []
cql.fit(
    dataset,
    int(updates),
    int(updates),
    logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
    show_progress=False,
    callback=lambda *_: stamps.append(time.time()),
)

env, score = gym.make(env_id), 0.0
for episode in range(EPISODES):
    observation, done = env.reset(seed=10_000 + episode)[0], False
    while not done:
        observation, reward, terminated, truncated, _ = env.step(cql.predict(observation[None])[0])
        score, done = score + reward / EPISODES, terminated or truncated
timed = {"updates": len(stamps) - 1 - WARM_UP, "start": stamps[WARM_UP], "end": stamps[-1]}
Path(destination).write_text(json.dumps({"score": round(score), **timed}))
