"""A target network that is a moving average of the online one."""

import torch
from torch import nn

STATISTICS = ("running_mean", "running_var")  # BatchNorm's


@torch.no_grad()
def average_into(target: nn.Module, online: nn.Module, tau: float, with_statistics: bool) -> None:
    """Move the parameters a share `tau` of the way, and copy all other state.

    An average that acts needs `with_statistics`, since BatchNorm's newest ones do not fit older weights.
    """
    torch._foreach_lerp_(list(target.parameters()), list(online.parameters()), tau)
    for (name, average), newest in zip(target.named_buffers(), online.buffers(), strict=True):
        if with_statistics and name.endswith(STATISTICS):
            average.lerp_(newest, tau)
        else:
            average.copy_(newest)
    for follower, leader in zip(target.modules(), online.modules(), strict=True):
        if type(leader).get_extra_state is not nn.Module.get_extra_state:
            follower.set_extra_state(leader.get_extra_state())
