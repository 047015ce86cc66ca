"""Keys that have no meaning, or no effect, beside a run's environment and its other keys."""

from distq.envs.spaces import Spaces
from distq.errors import Impossible
from distq.settings import Settings
from distq.targets.bellman import Bellman


def check_actions(settings: Settings, spaces: Spaces) -> None:
    """Refuse what has no meaning for this kind of action."""
    network, actor = settings.network, settings.actor
    for_discrete = {
        f"policy={settings.policy.name}": settings.policy.fixed,
        f"target={settings.target.name}": type(settings.target) is not Bellman,
        "network.dueling": network.dueling,
        "network.noisy": network.noisy,
        "eval.epsilon": settings.eval.epsilon > 0,
    }
    for_continuous = {
        "actor.critics": actor.critics > 1,
        "actor.entropy_bonus": actor.entropy_bonus,
        "actor.drop": actor.drop > 0,
    }
    misplaced, needed = (for_discrete, "discrete") if spaces.is_continuous else (for_continuous, "continuous")
    if keys := [key for key, is_set in misplaced.items() if is_set]:
        raise Impossible(f"{keys[0]} is for {needed} actions, which this environment does not have")


def idle_keys(settings: Settings, spaces: Spaces) -> dict[str, str]:
    """Those that are stored, although they have nothing to do, and why."""
    causes = [
        (
            ["agent.adam_eps"],
            not settings.optimizer.takes_eps,
            f"optimizer={settings.optimizer.name} takes no such eps",
        ),
        (["agent.weight_decay"], not settings.optimizer.takes_decay, "it is for Adam with no weight_decay of its own"),
        (["agent.weight_decay"], settings.network.norm == "none", "it is for the layers that network.norm follows"),
        (["network.noisy_sigma"], not settings.network.noisy, "network.noisy is false"),
        (["network.rescale"], settings.network.standardizes, "network.normalize scales the observations"),
        (["network.normalize"], settings.network.user_encoder, "your encoder gets the space's own values"),
        (
            ["agent.n_step"],
            settings.policy.fixed and settings.agent.cut_traces,
            "a fixed policy's targets have one step under agent.cut_traces=true",
        ),
        (["agent.act_averaged"], settings.agent.target_tau is None, "agent.target_tau is null"),
        (["agent.double"], spaces.is_continuous, "the actor picks the next action"),
        (["actor.hidden", "actor.target_entropy"], not spaces.is_continuous, "the actions are discrete"),
    ]
    return {key: cause for keys, holds, cause in causes if holds for key in keys}
