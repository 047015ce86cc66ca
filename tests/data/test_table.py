import io

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from support.running import checked, refused_key

from distq.data.buffer import LogBuffer
from distq.data.table import Table
from distq.envs.spaces import Spaces
from distq.errors import ConfigError
from distq.launch.config import machine

CLEAN = """episode,x,y,action,reward,terminated
a,0.1,1,0,1.5,false
a,0.2,2,2,-1,true
b,0.3,3,1,0.25,false
b,0.4,4,,,false
"""


def read(folder, text, spaces=None, finite_horizon=False, **keys):
    (path := folder / f"log-{len(list(folder.iterdir()))}.csv").write_text(text, encoding="utf-8", newline="")
    return Table(path=str(path), **keys).read(spaces, finite_horizon)


def transitions(log):
    buffer = LogBuffer(log, np.arange(len(log.starts)), 0.5, torch.device("cpu"))
    return buffer.read(np.arange(len(buffer)), 1.0).batch(log.spaces)


def test_rows_become_transitions(tmp_path):
    log = read(tmp_path, CLEAN)
    batch = transitions(log)
    assert log.spaces.actions == 3
    assert batch.observation[:, 1].tolist() == [1, 2, 3]
    assert batch.next_observation[[0, 2], 1].tolist() == [2, 4]
    assert (batch.action.tolist(), batch.reward.tolist()) == ([0, 2, 1], [1.5, -1, 0.25])
    assert batch.discount.tolist() == [0.5, 0, 0.5]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.upper().replace("\n", "\r\n"),
        "Our log\n\n" + CLEAN.replace("\n", ",\n,,,,,,\n\n"),
        CLEAN.replace("false", "0").replace("true", "1").replace("4,,,0", "4,,,"),
        CLEAN.replace("4,,,", "4,0,0,"),
    ],
)
def test_a_spreadsheet_s_spelling_makes_no_difference(tmp_path, text):
    assert read(tmp_path, text).sha256 == read(tmp_path, CLEAN).sha256


def test_parquet_in_float32_is_the_same_log(tmp_path):
    table = pd.read_csv(io.StringIO(CLEAN)).astype({"x": "float32", "action": "Int8"})
    table.set_index("episode").to_parquet(tmp_path / "log.parquet")
    assert Table(path=str(tmp_path / "log.parquet")).read(None).sha256 == read(tmp_path, CLEAN).sha256


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a,0.2,2", "\na,,2", "row 4, column x: the value is missing"),
        ("0.25", "", "row 4, column reward: the value is missing"),
        ("0.25", "n.a.", "row 4, column reward: 'n.a.' is not a number"),
        ("0.25", "inf", "row 4, column reward: inf is too large"),
        ("3,1,", "3,7,", "row 4, column action: 7 is outside the action space"),
        ("3,1,", "3,,", "row 4, column action: the value is missing"),
        ("b,0.4", "a,0.4", "row 5, column episode: episode a goes on after another"),
        ("b,0.3", ",0.3", "row 4, column episode: the value is missing"),
        ("1.5,false", "1.5,true", "row 2, column terminated: the episode ends here"),
        ("1.5,false", "1.5,2", "row 2, column terminated: 2 is not true or false"),
        ("-1,true", "-1,", "row 3, column terminated: the value is missing"),
        (",x,", ",step,", "row 3, column step: 0.2 is out of order"),
        ("0.1,", "0,1,", "row 2 has more cells than the header"),
        (",y,", ",X,", "two columns named x"),
        (",x,", ",,", "column 2 has no name"),
        ("reward", "rewards", "no column reward. Did you mean rewards"),
    ],
)
def test_a_wrong_cell_is_named(tmp_path, old, new, message):
    with pytest.raises(ConfigError, match=message) as raised:
        read(tmp_path, CLEAN.replace(old, new), actions=3)
    assert raised.value.key == "data.path"


def test_a_mark_that_may_separate_thousands_must_be_explained(tmp_path):
    text = "episode;x;action;reward;terminated\n0;0;0;1,500;1\n"
    with pytest.raises(ConfigError, match=r"data\.decimal"):
        read(tmp_path, text)
    assert read(tmp_path, text, decimal="comma").reward.tolist() == [1.5]


def test_columns_find_their_parts_by_name_and_the_steps_left_by_their_place(tmp_path):
    spaces = Spaces.between(Dict(day=Discrete(3, start=1), stock=Box(0, 9, (2,))), MultiDiscrete([2, 3]))
    text = "episode,stock_a,stock_b,day,action_1,action_0,reward,terminated\n0,4,5,1,2,1,1,0\n0,6,7,3,1,0,2,0\n"
    batch = transitions(read(tmp_path, text, spaces.model_copy(update={"horizon": 2})))
    observation, _, steps_left = batch.observation
    assert (observation["day"].tolist(), observation["stock"].tolist()) == ([1, 3], [[4, 5], [6, 7]])
    assert (steps_left.tolist(), batch.action.tolist(), batch.discount.tolist()) == ([2, 1], [5, 1], [0.5, 0])
    with pytest.raises(ConfigError, match="row 3, column day: 4 is outside"):
        read(tmp_path, text.replace("7,3", "7,4"), spaces)
    assert read(tmp_path, text, finite_horizon=True).spaces.horizon == 2


def test_continuous_actions_are_scaled_by_their_bounds(tmp_path):
    text = CLEAN.replace("1,0,1.5", "1,0.5,1.5")
    assert read(tmp_path, text, actions=[0, 2]).action.tolist() == [[-0.5], [1], [0]]
    with pytest.raises(ConfigError, match=r"row 2, column action: 0\.5 .* Give the bounds"):
        read(tmp_path, text)


def test_timestamps_keep_their_differences(tmp_path):
    log = read(
        tmp_path, CLEAN.replace(",0.", ",170000000", 2).replace(",0.3", ",1700000003").replace(",0.4", ",1700000004")
    )
    assert transitions(log).observation[:, 0].diff().tolist() == [1, 1]


def test_masks_are_read_and_bind(tmp_path):
    text = "episode,x,action_mask_0,action_mask_1,action,reward,terminated\n0,0,0,1,1,0,0\n0,1,1,0,0,0,1\n"
    assert transitions(read(tmp_path, text)).observation.mask.tolist() == [[0, 1], [1, 0]]
    with pytest.raises(ConfigError, match=r"row 3, column action: 1 .* forbids"):
        read(tmp_path, text.replace("1,0,0,0,1", "1,0,1,0,1"))


def test_frames_are_stacked_within_their_episode(tmp_path):
    spaces = Spaces.between(Box(0, 9, (2,)), Discrete(3)).model_copy(update={"frame_stack": 2})
    batch = transitions(read(tmp_path, CLEAN, spaces))
    assert batch.observation[:, :, 1].tolist() == [[1, 1], [1, 2], [3, 3]]
    assert batch.next_observation[2, :, 1].tolist() == [3, 4]


def test_a_log_of_another_environment_is_an_error(tmp_path):
    with pytest.raises(ConfigError, match=r"has 4 numbers, and the table has 2.*env=none"):
        read(tmp_path, CLEAN, Spaces.of(gym.make("CartPole-v1")))


def test_a_log_that_would_not_fit_is_an_error_before_it_is_read(tmp_path, monkeypatch):
    (tmp_path / "log.csv").write_text(CLEAN + "a row that reading would refuse\n")
    monkeypatch.setattr(machine, "total_memory", lambda: 100)
    with pytest.raises(ConfigError, match=r"data\.path: the log needs"):
        checked(f"env=none data=table data.path={tmp_path}/log.csv")


def test_missing_keys_are_named(tmp_path):
    assert refused_key("env=none") == "env"
    assert refused_key("env=none data=table") == "data.path"
    assert refused_key(f"env=none data=table data.path={tmp_path}/none.csv") == "data.path"
