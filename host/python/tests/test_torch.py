"""What is particular to PyTorch: gradients, and its kinds of tensor."""

import pytest
import scipy.sparse
from conftest import need

import gridsync


@pytest.fixture
def torch(tensors):
    return need("torch", gpu=False)


def test_awkward_tensors_give_the_right_result(torch, x):
    for it in [x, x, x.T, x[:, 1::2], x.flatten()[1:], x[0, 0], x[:0], torch._neg_view(x), x.bfloat16()]:
        torch.testing.assert_close(gridsync.softmax(it), it.softmax(-1))


def test_a_result_is_an_ordinary_tensor(torch, x):
    for it in [x, x[None, :, None], x[0, 0], x[:1].T, x.half()]:
        y = gridsync.center(it)
        assert (type(y), y.shape, y.dtype, y.device) == (torch.Tensor, it.shape, it.dtype, it.device)
        assert y.is_contiguous() and not y.is_inference()
    with torch.inference_mode():
        assert gridsync.center(x).is_inference()


def test_gradients_are_never_silently_lost(torch, x):
    gridsync.center(x)
    weights = x.clone().requires_grad_()
    for call in [
        lambda: gridsync.rescale(weights, 1),
        lambda: gridsync.center(weights, out=x),
        lambda: gridsync.softmax(weights, 0, out=x),
    ]:
        with pytest.raises(ValueError, match="x needs gradients"):
            call()
    with pytest.raises(ValueError, match="out needs gradients"):
        gridsync.center(x, out=weights)
    with torch.no_grad():
        torch.testing.assert_close(gridsync.center(weights), x - x.mean())
    loss = (weights * x).sum()
    gridsync.center(x * 2, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        torch.testing.assert_close(gridsync.center(x), x)


def test_other_devices_and_layouts_are_refused(torch, x):
    gridsync.center(x)
    with pytest.raises(ValueError, match="'meta'"):
        gridsync.center(x.to("meta"))
    with pytest.raises(TypeError, match="not a plain dense tensor"):
        gridsync.center(x.to_sparse())
    if x.is_cuda:
        with pytest.raises(ValueError, match="x is on card 0, and out on the host"):
            gridsync.center(x, out=x.cpu())


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_a_tangent_is_never_silently_lost(torch, x, kernels):
    dual = torch.autograd.forward_ad
    gridsync.center(x)
    with dual.dual_level():
        both, y = dual.make_dual(x.clone(), torch.ones_like(x)), torch.zeros_like(x)
        for call in [
            lambda: gridsync.rescale(both, 1),
            lambda: gridsync.center(both, out=y),
            lambda: gridsync.center(x, out=both),
            lambda: kernels.spread(both, y, 1),
            lambda: kernels.spread(x, both, 1),
            lambda: kernels.spread(x, y, both[0, 0]),
            lambda: gridsync.solve(scipy.sparse.eye(50), both[0]),
        ]:
            with torch.no_grad(), pytest.raises(ValueError, match="is a dual tensor"):
                call()
        torch.testing.assert_close(gridsync.center(x), x - x.mean())


def test_a_refused_call_leaves_the_gradient_alone(torch, x, kernels):
    out, vector = x.clone(), x[0].double()
    weights, a = x.clone().requires_grad_(), scipy.sparse.diags([1.0, 3.0, 1.0], [-1, 0, 1], (50, 50))
    loss = (weights * out).sum() + (weights[0].double() * vector).sum()
    for call in [
        lambda: gridsync.center(x.double(), out=out),
        lambda: gridsync.center(x[1:], out=out),
        lambda: kernels.spread(out[:3], out[1:], 1),
        lambda: gridsync.center(x.T, out=out.T),
        lambda: gridsync.center(x, out=out, leave_free=1000),
        lambda: kernels.spread(x, out, 1e39),
        lambda: kernels.spread(x, out, 1, threads=65),
        lambda: gridsync.solve(a, x[0], out=vector, tolerance=0),
        lambda: gridsync.solve(a, x[0], out=vector, max_iterations=1),
    ]:
        with pytest.raises((TypeError, ValueError, gridsync.Unsolved)):
            call()
    loss.backward()
    torch.testing.assert_close(weights.grad[1:], x[1:])


def test_autograd_hears_of_every_write(torch, x, kernels):
    vector, two = x[0].double(), torch.zeros(2, dtype=torch.uint32, device=x.device)
    before = vector._version, two._version
    gridsync.solve(scipy.sparse.eye(50), x[1], out=vector)
    with pytest.raises(gridsync.Panic):
        kernels.picky(two)
    assert vector._version > before[0] and two._version > before[1]


def test_conjugated_and_negated_views_have_their_own_values(torch, x, kernels):
    z = torch.complex(x, x + 1)
    for view in [torch.conj, torch._neg_view, lambda it: torch._neg_view(it.conj())]:
        y = torch.zeros_like(z)
        kernels.lift(view(z), y)
        torch.testing.assert_close(y.imag, view(z).imag)
        y = view(z.clone())
        kernels.lift(z, y)
        torch.testing.assert_close(y, view(z) + 1j * z.imag)


def test_a_tensor_that_stands_for_others_is_refused(torch, x):
    class Wrapper(torch.Tensor):
        @classmethod
        def __torch_dispatch__(cls, *arguments):
            raise NotImplementedError

    with pytest.raises(TypeError, match="x is not a plain dense tensor"):
        gridsync.center(torch.Tensor._make_wrapper_subclass(Wrapper, x.shape, device=x.device))
