"""What every head provides."""

from abc import abstractmethod
from typing import ClassVar

from torch import Tensor, nn

from distq.component import Component
from distq.heads.support import Bounds
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise
from distq.networks.layers import Layers
from distq.networks.network import OnGrid, Prediction


class Head(Component):
    """A network predicts `values` over a `grid`: logits over atoms, say, or atoms over quantile levels.

    The head says what the two mean. It holds no state, and its tensors are (member, batch, ..., atom).
    It is given `num_atoms`, `kappa`, `support` and `projection` only if it declares them as fields.
    """

    draws_grid: ClassVar[bool] = False  # whether a pass with noise predicts at random points, and not on `grid`

    @abstractmethod
    def grid(self, seen: Bounds) -> Tensor:
        """One member's grid (N,), given the range of the returns that it has seen so far."""

    @abstractmethod
    def distribution(self, prediction: Prediction) -> Distribution:
        """Z, as atoms and their probabilities."""

    @abstractmethod
    def loss(self, prediction: Prediction, target: Tensor) -> Tensor:
        """The loss (member, batch) of each sample."""

    @property
    def learns_distribution(self) -> bool:
        """Whether `distribution` estimates the return's distribution, or only has the right mean."""
        return True

    def top(self, inputs: int, layers: Layers) -> nn.Module:
        """The network's last stage, from `inputs` features to a `Prediction`."""
        return OnGrid(layers.top(inputs, len(self.grid(Bounds()))))

    def belief(self, z: Distribution) -> Distribution:
        """What may be shown as Z. A histogram that only encodes a mean is reduced to that mean."""
        return (z if self.learns_distribution else Distribution.equal(z.mean()[..., None])).full()

    def target(self, moved: Distribution, grid: Tensor, noise: Noise) -> Tensor:
        """What `loss` compares with, given r + γZ'."""
        return moved.atoms

    def priority(self, prediction: Prediction, target: Tensor) -> Tensor:
        """How much there is to learn from each sample, for prioritized replay."""
        return self.loss(prediction, target)

    def diagnostics(self, moved: Distribution, grid: Tensor) -> dict[str, Tensor]:
        """Figures (member, batch) whose means go into `metrics.csv`."""
        return {}

    def project(self, z: Distribution, grid: Tensor, noise: Noise) -> Distribution:
        """The distribution that minimises the loss against `z`, for dynamic programming."""
        return Distribution.equal(z.quantiles(grid))
