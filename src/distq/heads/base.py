"""What every head provides."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

from pydantic import model_validator
from torch import Tensor, nn

from distq.component import Component
from distq.errors import ConfigError
from distq.heads.support import Bounds, Returns
from distq.maths.distribution import Distribution
from distq.maths.randomness import Noise
from distq.networks.layers import Layers
from distq.networks.network import OnGrid, Prediction

MISTAKEN = {"extra_loss": "extra_losses", "metric": "metrics", "learning_rate": "learning_rates", "top": "output_layer"}
# What a class may say of itself, and the methods that it rests on. A subclass that replaces one must say it again.
CLAIMS = {
    "allows_zero_output": ("loss",),
    "outputs_atoms": ("distribution", "output_layer"),
    "allows_uneven_atoms": ("grid", "target", "output_layer"),
}


class Head(Component):
    """A network predicts `values` over a `grid`: logits over atoms, say, or atoms over quantile levels.

    The head says what the two mean. Its tensors are (batch, action, atom), or (batch, atom) for the action taken.
    Its fields are its config keys, and it is given `num_atoms`, `kappa`, `support` and `projection` only if it
    declares them. Parameters and buffers belong in its `output_layer`.

    Its methods get and give returns in units of `prediction.scale`, so that it learns alike in any units.
    """

    draws_grid: ClassVar[bool] = False  # whether a pass with noise predicts at random points, and not on `grid`
    tuned_as: ClassVar[tuple[str, ...]] = ()  # the heads whose `tuned` values it takes, where it has none of its own
    allows_zero_output: ClassVar[bool] = False  # with it, outputs that a loss treats alike would stay equal for ever
    outputs_atoms: ClassVar[bool] = False  # whether the last layers' outputs are Z's atoms as they are
    allows_uneven_atoms: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for claim, methods in CLAIMS.items():
            nearest = next(vars(base) for base in cls.__mro__ if {claim, *methods} & vars(base).keys())
            setattr(cls, claim, nearest.get(claim, False))

    @abstractmethod
    def grid(self, returns: Bounds) -> Tensor:
        """Return the grid (N,), given the range of the returns seen so far."""

    @abstractmethod
    def distribution(self, prediction: Prediction) -> Distribution:
        """Return Z as atoms and their probabilities."""

    @abstractmethod
    def loss(self, prediction: Prediction, target: Tensor) -> Tensor:
        """Return the loss (batch,) of each sample."""

    @property
    def learns_distribution(self) -> bool:
        """Return whether `distribution` estimates the return's distribution, or only has the right mean."""
        return True

    @property
    def is_scaled(self) -> bool:
        """Return whether it works in units of the returns' scale. A head with a `support` works in real units."""
        return "support" not in type(self).model_fields

    @classmethod
    def atoms_for_tail(cls, alpha: float) -> int:
        """Return the least `num_atoms` with which it can tell the worst `alpha` of Z from the rest."""
        return 1

    def z(self, prediction: Prediction) -> Distribution:
        """Return `distribution` in real units."""
        atoms, probs = self.distribution(prediction)
        return Distribution(atoms if prediction.scale is None else atoms * prediction.scale, probs)

    def next_grid(self, grid: Tensor | None, returns: Returns, scale: float) -> Tensor:
        """Return the grid that suits these real `returns`. `grid` is the present one, if any has been fitted."""
        unit = scale if self.is_scaled else 1.0
        return self.grid(Bounds(returns.seen.low / unit, returns.seen.high / unit))

    def can_continue(self, grid: Tensor, returns: Bounds) -> bool:
        """Return whether outputs that were learned on `grid`, for these returns, mean the same to this head."""
        return True

    def output_layer(self, inputs: int, layers: Layers) -> nn.Module:
        """Return the network's last stage, a module called with features (batch, `inputs`), grid and noise or None."""
        return OnGrid(layers.action_values(inputs, len(self.grid(Bounds()))))

    def activations(self, width: int, actions: int) -> int:
        """Estimate how many numbers the output layer and the loss hold for one sample, after a layer of `width`."""
        return width + actions * len(self.grid(Bounds()))

    def learning_rates(self) -> dict[str, float]:
        """Return learning rates that replace `agent.lr`, by the name of an output layer's submodule or parameter."""
        return {}

    def target(self, moved: Distribution, grid: Tensor, noise: Noise) -> Tensor:
        """Return the target that `loss` takes, given r + γZ'."""
        return moved.atoms

    def extra_losses(self, prediction: Prediction, target: Tensor, step: Tensor) -> dict[str, Tensor]:
        """Return terms (batch,) or () to add to the loss and log as `loss/NAME`. `step` is in env steps."""
        return {}

    def metrics(self, prediction: Prediction, target: Tensor) -> dict[str, Tensor]:
        """Return metrics (batch,) or () of the prediction, whose means go into `metrics.csv` under these names."""
        return {}

    def diagnostics(self, moved: Distribution, grid: Tensor) -> dict[str, Tensor]:
        """Return metrics (batch,) or () of r + γZ', before it becomes the target."""
        return {}

    def priority(self, prediction: Prediction, target: Tensor) -> Tensor:
        """Return each sample's priority (batch,) for prioritized replay."""
        return self.loss(prediction, target)

    def project(self, z: Distribution, grid: Tensor, noise: Noise) -> Distribution:
        """Return the distribution that minimises the loss against `z`, for dynamic programming."""
        return Distribution.equal(z.quantiles(grid))

    def reported(self, z: Distribution) -> Distribution:
        """Return the Z to show to users. A histogram that only encodes a mean is reduced to that mean."""
        return (z if self.learns_distribution else Distribution.equal(z.mean()[..., None])).full()

    @model_validator(mode="after")
    def _nothing_ignored(self) -> Self:
        for wrong, right in MISTAKEN.items():
            if callable(getattr(self, wrong, None)) and right not in _defined_beside(type(self), wrong):
                raise ConfigError(f"nothing calls its method {wrong}. Name it {right}")
        for name, value in (vars(type(self)) | vars(self) | (self.__pydantic_private__ or {})).items():
            if isinstance(value, nn.Module | nn.Parameter):
                raise ConfigError(f"{name} would be neither trained nor saved. Make it part of the head's output_layer")
        return self


def _defined_beside(kind: type, method: str) -> set[str]:
    """Return the names in the class that defines `method` and in its subclasses."""
    return {name for base in kind.__mro__ if hasattr(base, method) for name in vars(base)}
