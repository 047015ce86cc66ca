import pytest
from support.running import Listener, checked, train

from distq.errors import ConfigError

EXPECTED = [[0.25, 0.75], [1, 0], [0.5, 0.5], [0, 1]]
PLAIN = "0.25,0.75\n1,0\n0.5,0.5\n0,1\n"


def read(tmp_path, data):
    (tmp_path / "policy.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
    launch = checked(f"env=risky policy=table policy.path={tmp_path}/policy.csv")
    return launch.settings.policy.read(launch.spaces).tolist()


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeffsafe,risky\r\n" + PLAIN.replace("\n", ",\r\n") + "\r\n,,\r\n",
        "0,1\n" + PLAIN,
        'state, a0, a1\n3, 0, 1\n"0",".25",0.75\n1,1,0\n2,5e-1,0.5',
        ",0,1\n0,0.25,0.75\n1,1,0\n2,0.5,0.5\n3,0,1\n",
        "state,1,0\n0,0.75,0.25\n1,0,1\n2,0.5,0.5\n3,1,0\n",
        "state,1.0,0.0\n0,0.75,0.25\n1,0,1\n2,0.5,0.5\n3,1,0\n",
        "bet5,bet10\n" + PLAIN,
        "sell1,buy0\n" + PLAIN,
        "a1,a0\n0.75,0.25\n0,1\n0.5,0.5\n1,0\n",
        "action-2,action-1\n0.75,0.25\n0,1\n0.5,0.5\n1,0\n",
        "1,State,0\n1,3,0\n0.75,0,0.25\n0,1,1\n0.5,2,0.5\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == EXPECTED


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (PLAIN.encode("utf-16"), "not UTF-8"),
        (PLAIN.replace(",", ";"), "line 1 .* commas, not semicolons"),
        (PLAIN.replace("1,0", "1,0.5"), "line 2: probabilities must be 0 or more and sum to 1"),
        (PLAIN.replace("1,0", "nan,0"), "line 2: probabilities"),
        (PLAIN.replace("1,0", "2,-1"), "line 2: probabilities"),
        ("1,0\n" + PLAIN, "5 rows for 4 states, and the first, 1,0, may be probabilities or a header"),
        ("2,1,0\n0,1,0\n1,1,0\n2,0,1\n3,1,0\n", "5 rows for 4 states"),
        (PLAIN[:-4], "state 3 has no row"),
        ("0,1,0\n0,1,0\n", "line 2: state 0 is repeated"),
        ("a0,a0\n" + PLAIN, "must number each action once"),
        ("state,1,0\n" + PLAIN, "the header has 3 cells"),
        ("", "state 0 has no row"),
    ],
)
def test_a_bad_table_is_an_error_with_the_cause(tmp_path, data, cause):
    with pytest.raises(ConfigError, match=f"policy.path: .*{cause}"):
        read(tmp_path, data)


def test_an_update_under_a_table_is_captured(tmp_path):
    (tmp_path / "table.csv").write_text("0.5,0.5\n" * 4)
    run_result = train(
        tmp_path / "run", f"env=risky policy=table policy.path={tmp_path}/table.csv", listener := Listener()
    )
    assert (run_result["updates"], listener.said) == (65, [])
