"""What must tell two runs apart, and what must not."""

import numpy as np
import pytest
from pytorch_lightning import Callback
from support.running import checked, command, refused_key

from distq.storage.identity import differences
from distq.storage.provenance import provenance, with_launch


def with_kwargs(**kwargs):
    config = checked().settings.dump()
    config["env"]["kwargs"] = kwargs
    return config


def test_null_differs_from_no_value_and_nan_does_not_differ_from_itself():
    assert differences(with_kwargs(), with_kwargs(limit=None))
    assert not differences(with_kwargs(limit=float("nan")), with_kwargs(limit=float("nan")))


def test_a_file_that_moves_within_a_data_folder_changes_its_hash(tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
    (tmp_path / "a/1.txt").write_text("1")
    before = provenance(with_kwargs(data=str(tmp_path)))
    (tmp_path / "a/1.txt").rename(tmp_path / "b/1.txt")
    assert provenance(with_kwargs(data=str(tmp_path))) != before


class Watching(Callback):
    def __init__(self, steps):
        self.steps = steps


@pytest.mark.parametrize("kind", [set, np.array])
def test_callbacks_with_other_collections_are_other_settings(kind):
    first, same, other = (with_launch({}, False, [Watching(kind(steps))]) for steps in ([1, 2], [1, 2], [3]))
    assert first == same != other


def test_an_empty_tuned_section_is_nothing_and_a_number_there_raises(tmp_path):
    (tmp_path / "experiment").mkdir()
    for name, value in [("empty", ""), ("number", "3")]:
        (tmp_path / f"experiment/{name}.yaml").write_text(f"# @package _global_\ntuned: {value}\n")
    assert checked("experiment=empty", tmp_path).settings == checked().settings
    assert refused_key("experiment=number", tmp_path) == "tuned"


def test_the_command_that_continues_keeps_a_long_variable_that_is_no_secret(tmp_path):
    words = "steps=1", "logger=none", "eval.episodes=1", "+hydra.job.env_set.CUDA_VISIBLE_DEVICES=1"
    assert "CUDA_VISIBLE_DEVICES=1" in command(tmp_path, "train", *words).text
