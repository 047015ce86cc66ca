"""Policies as functions."""

import numpy as np


def first(observation):
    return 0


def second(observation):
    return 1


def third(observation):
    return 2


def half(observation):
    return [0.5]


def coin(observation, rng):
    return rng.random() < 0.25


def last_legal(observation, mask):
    return np.flatnonzero(mask)[-1]


def restock(observation, steps_left):
    return observation["stock"] * (steps_left > 1)


def needs_more(observation, price):
    return 0
