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
        ("url=https://localhost/?a=1&token=abc&b=2", "url=https://localhost/?a=1&token=#&b=2"),
        ("https://ann:abc@localhost/a/b", "https://#@localhost/a/b"),
        ("file:///home/ann/a.csv", "file://#/a.csv"),
        *[(text, text) for text in ("ALE/Breakout-v5", "../maps/a/b.csv", "eval/return", "1 / 2 / 3", "max_tokens=5")],
    ],
)
def test_text_loses_its_secrets_and_absolute_directories(text, expected):
    assert re.sub("<[0-9a-f]{4}>", "#", redact(text)) == expected


@pytest.mark.parametrize(
    "key", ["secret_key", "aws_access_key_id", "OPENAI_KEY", "licenseKey", "key", "db_password_ro", "Authorization"]
)
def test_a_secret_is_known_by_any_word_of_its_key(key):
    assert "abc" not in str(redact({"env": {"kwargs": {key: "abc"}}}).values())


@pytest.mark.parametrize("key", ["obs_key", "monkey", "max_tokens", "author"])
def test_other_keys_keep_their_values(key):
    assert redact({key: "abc"}) == {key: "abc"}


def test_files_of_one_name_in_two_directories_stay_apart():
    assert redact("/data/easy/map.csv") != redact("/data/hard/map.csv")
