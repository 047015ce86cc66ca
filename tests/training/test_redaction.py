import re

import pytest

from distq.redaction import redact


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/ann/my maps/a.csv", "#/a.csv"),
        ("~/maps/a.csv", "#/a.csv"),
        ("env.kwargs.map=/home/ann/a.csv seed=0", "env.kwargs.map=#/a.csv seed=0"),
        ("No such file: '/home/ann/a.csv' (at step 3)", "No such file: '#/a.csv' (at step 3)"),
        ("env.kwargs.hf_token=abc seed=0", "env.kwargs.hf_token=# seed=0"),
        ("https://ann:abc@localhost/a/b", "https://localhost/a/b"),
        ("file:///home/ann/a.csv", "file://#/a.csv"),
        *[(text, text) for text in ("ALE/Breakout-v5", "../maps/a/b.csv", "eval/return", "1 / 2 / 3", "max_tokens=5")],
    ],
)
def test_text_loses_its_secrets_and_absolute_directories(text, expected):
    assert re.sub("<[0-9a-f]{4}>", "#", redact(text)) == expected


def test_files_of_one_name_in_two_directories_stay_apart():
    assert redact("/data/easy/map.csv") != redact("/data/hard/map.csv")
