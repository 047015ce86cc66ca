import pytest
import torch
from torch.nn.functional import max_pool2d

from distq.training.accelerate.light_kernels import in_numpy
from distq.training.accelerate.tape import Tape


def recorded_pooling(images, size=2, **options):
    def pool_and_differentiate():
        maxima = max_pool2d(images, size, **options)
        return torch.autograd.grad(maxima, images, maxima.detach() + 5)

    tape = Tape([])
    tape.record(pool_and_differentiate)
    return [call for call in tape.calls if call.name.startswith("max_pool")]


def tied_images(height, width, dtype):
    images = torch.randint(-2, 2, (3, height, width, 20), generator=torch.Generator().manual_seed(0)).to(dtype)
    images[0, 1, 1, 0] = torch.nan
    return images.movedim(-1, 1).requires_grad_()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("ceil_mode", [False, True])
@pytest.mark.parametrize(("height", "width"), [(4, 6), (5, 7)])
def test_the_compiled_loops_give_pytorchs_values_places_and_gradient(height, width, ceil_mode, dtype):
    forward, backward = recorded_pooling(tied_images(height, width, dtype), stride=2, ceil_mode=ceil_mode)
    backward.args[0].nan_to_num_()
    for call in (forward, backward):
        expected = call.func(*call.args)
        for output in call.outputs:
            output.fill_(99)
        (kernel,) = in_numpy(call)
        kernel()
        outputs = tuple(call.outputs) if call is forward else call.outputs[0]
        torch.testing.assert_close(outputs, expected, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("options", [{"size": 3, "stride": 2}, {"stride": 1}, {"stride": 2, "padding": 1}])
def test_any_other_window_is_left_to_pytorch(options):
    assert [in_numpy(call) for call in recorded_pooling(tied_images(6, 6, torch.float32), **options)] == [[], []]


@pytest.mark.parametrize("place", ["meta", torch.int64])
def test_images_off_the_cpu_or_of_integers_are_left_to_pytorch(place):
    forward, _ = recorded_pooling(tied_images(6, 6, torch.float32), stride=2)
    assert in_numpy(forward.map(lambda tensor: tensor.to(place))) == []
