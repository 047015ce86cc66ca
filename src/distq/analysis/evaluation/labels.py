"""What plots and messages call an agent's actions and its Z."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # a report uses the words, and does not wait for PyTorch
    from distq.agent.agent import Agent
    from distq.envs.spaces import Action

BIASED_Z = "the target is shaped, so Z is biased and is not the distribution of the real return"
MOST_ENTRIES = 4


def action_label(agent: "Agent", action: "Action") -> str:
    env_action = agent.spaces.action(action)
    if not agent.spaces.is_continuous:
        return f"action {env_action}"
    entries = [f"{entry:.2f}" for entry in env_action.flat[:MOST_ENTRIES]]
    if env_action.size > MOST_ENTRIES:
        entries.append("…")
    return f"action [{' '.join(entries)}]"


def axis_label(agent: "Agent") -> str:
    if not agent.learns_distribution:
        return "Q (no distribution is learned)"
    return "shaped return (biased Z)" if agent.settings.biases_z else "discounted return"
