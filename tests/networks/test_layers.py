import itertools

import pytest
import torch
from running import learner
from torch import nn, tensor
from torch.nn.functional import conv2d
from torch.testing import assert_close

from distq.networks.encoder import _interleave
from distq.networks.images import Impala, Small, Stack
from distq.networks.layers import Layers, NoisyLinear
from distq.networks.products import affine


def layers(**style):
    return Layers([torch.Generator().manual_seed(0)], actions=2, **style)


def images(size, channels):
    return torch.rand(1, 2, size, size, channels, generator=torch.Generator().manual_seed(1))


def plain(conv, x, padding=0):
    return conv2d(x, conv.weight[0].permute(0, 3, 1, 2).contiguous(), conv.bias[0], conv.stride, padding)


@pytest.mark.parametrize("rows", [1, 3, 16])
def test_affine_is_the_plain_product_and_the_same_bits_alone(rows):
    source = torch.Generator().manual_seed(0)
    x, weight, bias = (torch.randn(3, *shape, generator=source) for shape in [(rows, 48), (48, 102), (1, 102)])
    together = affine(x, weight, bias)
    assert_close(together, x @ weight + bias, atol=1e-4, rtol=0)
    assert together[2:].equal(affine(x[2:].clone(), weight[2:].clone(), bias[2:].clone()))


def with_gradients(product, tensors):
    tensors = [tensor.clone().requires_grad_() for tensor in tensors]
    result = product(*tensors)
    return result, *torch.autograd.grad(result.square().mean((1, 2)).sum(), tensors)


def test_a_product_of_any_shape_has_the_same_bits_and_gradients_alone():
    source = torch.Generator().manual_seed(0)
    for rows, inputs, outputs in itertools.product([1, 2, 16, 64, 4096], [1, 2, 6, 16, 128], [1, 2, 16, 51, 128]):
        given = [torch.randn(2, *size, generator=source) for size in [(rows, inputs), (inputs, outputs), (1, outputs)]]
        together, alone = with_gradients(affine, given), with_gradients(affine, [tensor[1:] for tensor in given])
        assert all(a[1:].equal(b) for a, b in zip(together, alone, strict=True)), (rows, inputs, outputs)


@pytest.mark.parametrize("shape", [(64, 128, 102), (32, 1024, 128), (33, 1001, 131), (2048, 36, 16)])
def test_a_large_product_has_the_plain_gradients_and_the_same_bits_alone(shape):
    (rows, inputs, outputs), source = shape, torch.Generator().manual_seed(0)
    given = [torch.randn(8, *size, generator=source) for size in [(rows, inputs), (inputs, outputs), (1, outputs)]]
    together = with_gradients(affine, given)
    assert_close(together, with_gradients(lambda x, weight, bias: x @ weight + bias, given), atol=1e-3, rtol=0)
    alone = with_gradients(affine, [tensor[7:] for tensor in given])
    assert all(packed[7:].equal(lone) for packed, lone in zip(together, alone, strict=True))


@pytest.mark.parametrize("shape", [(64, 128, 128), (32, 3136, 512)])
def test_a_large_product_keeps_every_bit_of_float32_and_leaves_pytorchs_settings_alone(shape):
    (rows, inputs, outputs), before = shape, torch.backends.mkldnn.matmul.fp32_precision
    x = torch.rand(2, rows, inputs, generator=torch.Generator().manual_seed(0))
    first_columns = torch.eye(inputs, outputs).repeat(2, 1, 1)
    assert affine(x, first_columns, torch.zeros(2, 1, outputs)).equal(x[..., :outputs])
    assert torch.backends.mkldnn.matmul.fp32_precision == before


@torch.no_grad()
@pytest.mark.parametrize("threshold", [-9, 0, 9], ids=["no zeros", "half zeros", "all zeros"])
def test_one_wide_row_is_the_plain_product_and_the_same_bits_alone(threshold):
    source = torch.Generator().manual_seed(0)
    x, weight, bias = (torch.randn(2, *shape, generator=source) for shape in [(1, 1001), (1001, 251), (1, 251)])
    x *= x > threshold
    together = affine(x, weight, bias)
    assert_close(together, x @ weight + bias, atol=1e-3, rtol=0)
    assert together[1:].equal(affine(x[1:].clone(), weight[1:].clone(), bias[1:].clone()))


def test_dueling_adds_the_centred_advantage_to_the_value_atom_by_atom():
    top = layers(dueling=True).top(1, 2).requires_grad_(False)
    top.advantage.layers[0].bias.copy_(tensor([1.0, 8, 3, 2]))
    top.value.layers[0].bias.copy_(tensor([10.0, 20]))
    assert top(torch.zeros(1, 1, 1), None)[0, 0].tolist() == [[9, 23], [11, 17]]


def test_noisy_weights_are_the_mean_plus_scaled_factorised_noise():
    class Fixed:
        def normal(self, *shape):
            return tensor([[[4.0, -9]]])  # f gives 2 for the input and −3 for the output

    layer = NoisyLinear(1, 1, [torch.Generator()]).requires_grad_(False)
    layer.weight.fill_(1), layer.bias.fill_(2)
    assert layer(tensor([[[5.0]]]), Fixed()).item() == (1 + 0.5 * 2 * -3) * 5 + 2 + 0.5 * -3
    assert layer(tensor([[[5.0]]])).item() == 7


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("kind", ["nature", "efficient"])
def test_a_stack_is_pytorchs_convolutions(kind, batch):
    stack, x = Stack(84, 84, 4, layers(), kind), images(84, 4)[:, :batch]
    expected = x[0].permute(0, 3, 1, 2)
    for conv in stack.convs:
        expected = plain(conv, expected).relu()
    assert_close(stack(x)[0], expected.permute(0, 2, 3, 1).flatten(1))


@pytest.mark.parametrize("stack", [1, 4])
@pytest.mark.parametrize("channels", [1, 3])
def test_stacked_frames_become_the_last_axis_of_each_channel(stack, channels):
    frames = torch.randint(256, (2, 3, stack, 5, 6, channels), generator=torch.Generator().manual_seed(0)).byte()
    assert _interleave(frames).equal(frames.movedim(2, -1).flatten(-2))


def test_the_product_over_patches_is_a_convolution():
    small, x = Small(10, 10, 4, layers()), images(10, 4)
    weight = small.filters.weight[0].view(3, 3, 4, 16).permute(3, 2, 0, 1)
    expected = conv2d(x[0].permute(0, 3, 1, 2), weight, small.filters.bias[0, 0]).relu()
    assert_close(small(x)[0], expected.permute(0, 2, 3, 1).flatten(1))


def test_impala_is_three_stages_of_pooling_and_two_residual_blocks():
    impala, x = Impala(21, 21, 4, layers()), images(21, 4)
    expected = x[0].permute(0, 3, 1, 2)
    for stage in impala.stages:
        expected = nn.MaxPool2d(3, 2, 1)(plain(stage.entry, expected, 1))
        for inner, outer in zip(stage.inner, stage.outer, strict=True):
            expected = expected + plain(outer, plain(inner, expected.relu(), 1).relu(), 1)
    assert expected.shape == (2, 32, 3, 3)
    assert_close(impala(x)[0], expected.relu().permute(0, 2, 3, 1).flatten(1))


def test_breakouts_network_has_the_published_size():
    network = learner("env=breakout head=qr").online
    assert sum(parameter.numel() for parameter in network.parameters()) == 8224 + 32832 + 36928 + 1606144 + 513 * 800
