import pytest

from distq.component import TargetConfig
from distq.errors import ConfigError


class Parent:
    def __init__(self, scale=1):
        self.scale = scale


class Child(Parent):
    def __init__(self, shift=4, **kwargs):
        self.seed = kwargs.pop("seed", None)
        super().__init__(**kwargs)


def build(**arguments):
    return TargetConfig(_target_=f"{__name__}.Child", **arguments).build(Parent, "algorithm")


@pytest.mark.parametrize(("typo", "meant"), [("shfit", "shift"), ("scael", "scale")])
def test_a_mistyped_argument_names_the_configured_class(typo, meant):
    with pytest.raises(ConfigError) as raised:
        build(**{typo: 4})
    assert str(raised.value) == f"algorithm: {__name__}.Child has no argument {typo}. Did you mean {meant}?"


def test_an_argument_may_be_read_from_kwargs():
    assert build(seed=3).seed == 3
