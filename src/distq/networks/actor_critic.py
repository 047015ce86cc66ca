"""The network for continuous actions: an actor that proposes one, and critics that predict its return."""

from itertools import pairwise
from math import log, pi

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import softplus

from distq.component import Int, Number, Section, Widths
from distq.envs.observations import Observation
from distq.envs.spaces import Spaces
from distq.maths.randomness import Noise
from distq.networks.layers import MLP, Layers
from distq.networks.network import Network, NetworkConfig, OutputLayer, Prediction

LOWEST_LOG_SIGMA, HIGHEST_LOG_SIGMA = -5.0, 2.0
FIRST_TEMPERATURE = 0.1
OUTPUT_LAYER = r"((critics|twins)\.\d+\.)?output\."  # how the names of a head's weights start, here and in a QNetwork


class ActorConfig(Section):
    """The keys that only continuous actions use."""

    hidden: Widths = (128, 128)
    target_entropy: Number = Field(-1.0, lt=log(2))  # for each dimension. A uniform action has log 2
    critics: Int = Field(1, ge=1, le=100)
    twins: bool = False  # whether two more critics guide the actor, by the lower of their Z
    entropy_bonus: bool = False  # whether the target counts entropy as reward, as SAC's does
    drop: Number = Field(0.0, ge=0, lt=1)  # the share of the target's mass that is cut from its top, as in TQC

    @property
    def biases_z(self) -> bool:
        return self.entropy_bonus or self.drop > 0

    def needs_first_steps(self, n_step: int) -> bool:
        """Return whether the critics learn from each transition's first step, and only the twins from all n."""
        return self.twins and n_step > 1


class Actor(nn.Module):
    """A Gaussian that tanh squashes into [−1, 1] (Haarnoja et al. 2018)."""

    def __init__(self, inputs: int, hidden: tuple[int, ...], dimensions: int, layers: Layers) -> None:
        super().__init__()
        sizes = [inputs, *hidden]
        self.mlp = MLP([layers.dense(*pair) for pair in pairwise(sizes)], nn.Linear(sizes[-1], 2 * dimensions))
        self.log_temperature = nn.Parameter(torch.full((1,), log(FIRST_TEMPERATURE)))

    def forward(self, features: Tensor) -> Tensor:
        """Return the action (batch, dimension) at the Gaussian's centre, which a trained agent takes."""
        return self.mlp(features.float()).chunk(2, -1)[0].tanh()

    def draw(self, features: Tensor, noise: Noise) -> tuple[Tensor, Tensor]:
        """Sample actions (batch, dimension), and return them with their log-densities (batch,)."""
        centre, spread = self.mlp(features.float()).chunk(2, -1)
        log_sigma = LOWEST_LOG_SIGMA + (HIGHEST_LOG_SIGMA - LOWEST_LOG_SIGMA) * spread.sigmoid()
        normal = noise.normal(*centre.shape)
        raw = centre + log_sigma.exp() * normal
        log_gaussian = -normal.square() / 2 - log(2 * pi) / 2 - log_sigma
        log_slope = 2 * (log(2) - raw - softplus(-2 * raw))  # of tanh, in a form that cannot overflow
        return raw.tanh(), (log_gaussian - log_slope).sum(-1)


class Critic(nn.Module):
    def __init__(self, hidden: nn.Module, output: nn.Module) -> None:
        super().__init__()
        self.hidden, self.output = hidden, output

    def forward(self, inputs: Tensor, grid: Tensor, noise: Noise | None) -> Prediction:
        return self.output(self.hidden(inputs), grid, noise)


class ActorCriticNetwork(Network):
    """The actor and the critics share the encoder. A prediction's action axis has the one action that was given."""

    def __init__(
        self,
        architecture: NetworkConfig,
        spaces: Spaces,
        grid: Tensor,
        takes_threshold: bool,
        output_layer: OutputLayer,
        config: ActorConfig,
    ) -> None:
        super().__init__(architecture, spaces, grid, takes_threshold)
        dimensions = len(spaces.action_low)
        inputs = self.feature_size + dimensions
        self.critics = nn.ModuleList(Critic(*self.value_layers(inputs, output_layer)) for _ in range(config.critics))
        self.actor = Actor(self.feature_size, config.hidden, dimensions, self.layers)
        self.twins = nn.ModuleList(Critic(*self.value_layers(inputs, output_layer)) for _ in range(2 * config.twins))

    def forward(
        self, observation: Observation, action: Tensor | None = None, noise: Noise | None = None
    ) -> tuple[Tensor, Prediction]:
        """Return an action and the first critic's prediction. By default it is the actor's, with any `noise`."""
        features = self.features(observation)
        if action is None:
            action = self.actor(features) if noise is None else self.actor.draw(features, noise)[0]
        with self.precision():
            return action, self.finished(self.critics[0](torch.cat([features, action], 1), self.grid, None))

    def predict(
        self, features: Tensor, action: Tensor, noise: Noise | None = None, frozen: bool = False, twins: bool = False
    ) -> list[Prediction]:
        """Return each critic's prediction. If `frozen`, gradients reach the action and not the critics' weights."""
        arguments = torch.cat([features, action], 1), self.grid, noise
        critics = self.twins if twins else self.critics
        with self.precision():
            if not frozen:
                return [self.finished(critic(*arguments)) for critic in critics]
            return [self.finished(functional_call(critic, _detached(critic), arguments)) for critic in critics]


def _detached(module: nn.Module) -> dict[str, Tensor]:
    return {name: weight.detach() for name, weight in module.named_parameters()}
