import pytest
from omegaconf import OmegaConf

from distq.config.composed import plain
from distq.errors import BadInput


def test_a_users_environment_may_have_a_field_named_like_a_section():
    config = {"env": {"_target_": "maze.Maze", "agent": {"speed": 2}}}
    assert plain(OmegaConf.create(config), []) == config


def test_a_file_that_extends_a_preset_without_its_header_is_told_so():
    config = {"env": {"_target_": "distq.envs.registered.Registered", "agent": {"gamma": 0.9}}}
    with pytest.raises(BadInput, match="env: its file needs the first line"):
        plain(OmegaConf.create(config), [])
