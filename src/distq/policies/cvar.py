"""Control for the CVaR of the whole return."""

from pydantic import Field
from torch import Tensor

from distq.component import Number, Proportion
from distq.policies.utility import Utility

LEAST_MEAN_WEIGHT = 0.01  # once the threshold is safe, no action falls short of it, and the mean breaks the tie


class CVaR(Utility):
    """Maximises the mean of the worst `alpha` of the returns, mixed with `mean_weight` of the mean of all.

    That CVaR is the largest b − E[max(b − G, 0)] / α over thresholds b (Rockafellar and Uryasev 2000).
    """

    capturable = True

    alpha: Number = Field(gt=0, le=1)
    mean_weight: Proportion = 0.0

    def utility(self, surplus: Tensor) -> Tensor:
        weight = max(self.mean_weight, LEAST_MEAN_WEIGHT)
        return (1 - weight) / self.alpha * surplus.clamp(max=0) + weight * surplus
