import gymnasium as gym
import numpy as np
import pytest
import torch
from support.running import algorithm
from torch import nn, tensor
from torch.nn.functional import conv2d, gelu, layer_norm
from torch.testing import assert_close

from distq.envs.spaces import Spaces
from distq.maths.randomness import seeded
from distq.networks.encoder import Encoder, _interleave
from distq.networks.images import Deep, DeepMap, Impala, MotionConv, Pooled, PooledGrid, Small
from distq.networks.layers import Layers, NoisyLinear


def images(size, channels):
    return torch.rand(2, channels, size, size, generator=torch.Generator().manual_seed(1))


def test_dueling_adds_the_centred_advantage_to_the_value_atom_by_atom():
    values = Layers(actions=2, dueling=True).action_values(1, 2).requires_grad_(False)
    values.advantage.output.bias.copy_(tensor([1.0, 8, 3, 2]))
    values.value.output.bias.copy_(tensor([10.0, 20]))
    assert values(torch.zeros(1, 1))[0].tolist() == [[9, 23], [11, 17]]


def test_noisy_weights_are_the_mean_plus_scaled_factorised_noise():
    class Fixed:
        def normal(self, *shape):
            return tensor([4.0, -9])  # f gives 2 for the input and −3 for the output

    layer = NoisyLinear(1, 1, sigma=0.5).requires_grad_(False)
    layer.weight.fill_(1), layer.bias.fill_(2)
    assert layer(tensor([[5.0]]), Fixed()).item() == (1 + 0.5 * 2 * -3) * 5 + 2 + 0.5 * -3
    assert layer(tensor([[5.0]])).item() == 7


def test_the_noise_starts_at_sigma_over_the_root_of_the_inputs():
    network = algorithm("network.noisy=true network.noisy_sigma=0.1 network.hidden=[25]").online
    assert network.output.values.advantage.output.weight_scale.unique().tolist() == pytest.approx([0.1 / 5])


def test_a_hidden_layer_is_normalised_and_then_activated():
    block = algorithm("network.norm=layer network.activation=gelu network.hidden=[7,5]").online.hidden[0]
    x = images(2, 1).flatten(1)
    assert_close(block(x), gelu(layer_norm(block.layer(x), [7])))


def test_a_convolution_is_normalised_over_the_channels_of_each_pixel():
    block = Layers(actions=2, norm="layer").conv(3, 8, 3, 1)
    x = block.layer(images(5, 3))
    expected = (x - x.mean(1, keepdim=True)) / (x.var(1, correction=0, keepdim=True) + 1e-5).sqrt()
    assert_close(block(images(5, 3)), expected.relu())


@pytest.mark.parametrize("stack", [1, 4])
@pytest.mark.parametrize("channels", [1, 3])
def test_stacked_frames_become_the_last_axis_of_each_channel(stack, channels):
    frames = torch.randint(256, (3, stack, 5, 6, channels), generator=torch.Generator().manual_seed(0)).byte()
    assert _interleave(frames).equal(frames.movedim(1, -1).flatten(-2))


def test_the_product_over_patches_is_a_convolution():
    small, x = Small(10, 10, 4, Layers(actions=2)), images(10, 4)
    weight = small.filters.layer.weight.view(16, 3, 3, 4).permute(0, 3, 1, 2)
    assert_close(small(x), conv2d(x, weight, small.filters.layer.bias).relu().permute(0, 2, 3, 1).flatten(1))


def test_a_pooled_grid_has_each_filters_best_match_by_row_by_column_and_anywhere():
    pooled, x = PooledGrid(5, 7, 4, Layers(actions=2)), images(7, 4)[:, :, :5]
    matches = conv2d(x, pooled.filters.weight, pooled.filters.bias, padding=1).relu().permute(0, 2, 3, 1)
    expected = torch.cat([0.3 * matches.amax(2), 0.3 * matches.amax(1), matches.amax((1, 2))[:, None]], 1).flatten(1)
    assert expected.shape == (2, pooled.size)
    assert_close(pooled(x), expected)


def test_impala_is_three_stages_of_pooling_and_two_residual_blocks():
    impala, expected = Impala(21, 21, 4, Layers(actions=2)), images(21, 4)
    for entry, _, *blocks in impala.stages:
        expected = nn.MaxPool2d(3, 2, 1)(entry(expected))
        for block in blocks:
            expected = expected + block.outer(block.inner(expected.relu()).relu())
    assert expected.shape == (2, 32, 3, 3)
    assert_close(impala(images(21, 4)), expected.relu().permute(0, 2, 3, 1).flatten(1))


def picking_each_channel(convolution):
    """Make filter i read mixed channel i at one pixel."""
    with torch.no_grad():
        convolution.weight.zero_()[:, :, 0, 0].fill_diagonal_(1)
        convolution.bias.zero_()
    return convolution


def test_motion_is_each_colours_differences_and_its_newest_frame():
    red, green = [1.0, 2, 5], [7.0, 7, 7]
    convolution = picking_each_channel(MotionConv(channels=6, frames=3, filters=6, size=1, stride=1))
    mixed = convolution(tensor(red + green).view(1, 6, 1, 1))
    assert mixed.flatten().tolist() == pytest.approx([3 * 1, 3 * 3, 0.2 * 5, 0, 0, 0.2 * 7])


@pytest.mark.parametrize(("shape", "colours"), [((4, 40, 40), 1), ((4, 40, 40, 3), 3), ((2, 3, 40, 40), 3)])
def test_a_users_stack_of_equal_frames_has_no_motion(shape, colours):
    env = gym.make("CartPole-v1")
    env.observation_space = gym.spaces.Box(0, 255, shape, np.uint8)
    image = Encoder(Spaces.of(env), Layers(actions=2), "pooled", rescale=False, normalize=False).encoders[0]
    stack = (255 * torch.rand(shape[1:], generator=torch.Generator().manual_seed(0))).expand(shape)
    convolution = picking_each_channel(image.net.stages[0][0])
    mixed = convolution(image.arranged(stack).movedim(-1, 1))[0, : shape[0] * colours].unflatten(0, (colours, -1))
    assert mixed[:, :-1].abs().max() < 1e-3 < mixed[:, -1].max()


def test_motion_in_bf16_is_within_a_few_percent_of_float32():
    with seeded(0):
        convolution = MotionConv(channels=4, frames=4, filters=8, size=3, stride=1)
    frames = images(8, 1) + 0.1 * images(8, 4)  # nearly still, so that the mixed weights must cancel
    with torch.autocast("cpu", torch.bfloat16):
        rounded = convolution(frames)
    assert (rounded - convolution(frames)).norm() < 0.05 * convolution(frames).norm()


@pytest.mark.parametrize(("height", "width"), [(36, 36), (37, 50), (77, 78), (84, 84), (210, 160)])
@pytest.mark.parametrize("kind", [Pooled, DeepMap])
def test_an_encoder_that_pools_knows_its_size(kind, height, width):
    encoder = kind(height, width, channels=6, frames=2, layers=Layers(actions=2))
    assert encoder(torch.zeros(2, 6, height, width)).shape == (2, encoder.size)


def test_the_deep_encoder_finds_the_same_in_a_pattern_wherever_it_lies():
    deep, screens = Deep(channels=4, frames=4, layers=Layers(actions=2)), torch.zeros(3, 4, 400, 400)
    # Its strides multiply to 24, and both places are too far from the border for any filter to see that.
    screens[0, :, 180:188, 180:188] = screens[1, :, 204:212, 204:212] = 100 * images(8, 4)[0]
    here, there, blank = deep(screens)
    assert_close(here, there)
    assert here.shape == (deep.size,)
    assert (here - blank).abs().max() > 0.1


def test_the_deep_map_also_tells_where_a_pattern_lies():
    deep_map = DeepMap(400, 400, channels=4, frames=4, layers=Layers(actions=2))
    screens = torch.zeros(2, 4, 400, 400)
    screens[0, :, 180:188, 180:188] = screens[1, :, 204:212, 204:212] = 100 * images(8, 4)[0]
    anywhere, cells = deep_map(screens).split([64, 17 * 17 * 64], 1)
    here, there = cells.view(2, 17, 17, 64)
    assert_close(anywhere[0], anywhere[1])
    assert_close(here[5:11, 5:11], there[6:12, 6:12])
    assert (here - there).abs().max() > 0.02


def test_breakouts_network_has_the_published_size():
    assert algorithm("env=breakout head=qr recipe=paper").online.size == 8224 + 32832 + 36928 + 1606144 + 513 * 800


@pytest.mark.parametrize("overrides", ["head=qr", "head=iqn", "head=c51 network.dueling=true"])
def test_a_zero_output_predicts_0_everywhere_and_leaves_the_other_layers_as_they_were(overrides):
    plain, zeroed = (algorithm(f"{overrides} network.zero_output={flag}").online for flag in ("false", "true"))
    assert not zeroed(images(2, 1).flatten(1)).values.any()
    assert plain(images(2, 1).flatten(1)).values.all()
    assert zeroed.hidden[0].layer.weight.equal(plain.hidden[0].layer.weight)
