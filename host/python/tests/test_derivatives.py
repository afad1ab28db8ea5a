"""Gradients, tangents and batches in PyTorch, against its own operations and against differences."""

import pytest
from conftest import need, samples

import gridsync

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script")

PAIRS = {
    "center": (gridsync.center, lambda x: x - x.mean()),
    "softmax": (gridsync.softmax, lambda x: x.softmax(-1)),
    "first softmax": (lambda x: gridsync.softmax(x, 0), lambda x: x.softmax(0)),
    "cumsum": (gridsync.cumsum, lambda x: x.flatten().cumsum(0).view(x.shape)),
    "first cumsum": (lambda x: gridsync.cumsum(x, 0), lambda x: x.cumsum(0)),
    "normalize": (gridsync.normalize, lambda x: (x - x.mean()) / x.std(correction=0)),
}


@pytest.fixture
def torch(tensors):
    return need("torch", gpu=False)


@pytest.mark.filterwarnings("ignore:Input #. requires gradient and is not a double")
@pytest.mark.parametrize("name", PAIRS)
def test_derivatives_match_differences(torch, tensors, name):
    x = tensors.put(samples((2, 2), "float64")).requires_grad_()
    ours = PAIRS[name][0]
    assert torch.autograd.gradcheck(ours, x, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(ours, x, check_fwd_over_rev=True)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("name", PAIRS)
def test_gradients_have_their_types_precision(torch, x, name, dtype):
    x = x.to(getattr(torch, dtype))
    weights = x.flip(1).sin()

    def gradient(function, x):
        x = x.clone().requires_grad_()
        return torch.autograd.grad(function(x), x, weights.to(x.dtype))[0]

    ours, right = gradient(PAIRS[name][0], x), gradient(PAIRS[name][1], x.double())
    assert ours.dtype == x.dtype
    assert (ours - right).abs().max() <= 8 * torch.finfo(x.dtype).eps * right.abs().max()


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_normalize_has_gradients_at_any_scale(torch, x, scale):
    small, scaled = x.clone().requires_grad_(), (x * scale).requires_grad_()
    for it in small, scaled:
        gridsync.normalize(it).backward(x.sin())
    torch.testing.assert_close(scaled.grad * scale, small.grad)


@pytest.mark.parametrize("name", PAIRS)
def test_transforms_and_their_compositions(torch, tensors, name):
    func, x = torch.func, tensors.put(samples((2, 2, 2)))

    def loss(f):
        return lambda x: (f(x) * x).sin().sum()

    for transform in [
        func.vmap,
        lambda f: func.vmap(func.vmap(f, 1), 2),
        lambda f: lambda x: func.jvp(f, (x,), (x.cos(),)),
        lambda f: func.vmap(func.grad(loss(f))),
        lambda f: func.grad(loss(func.vmap(f))),
        lambda f: lambda x: func.hessian(loss(f))(x[0]),
        lambda f: lambda x: func.jacrev(func.grad(loss(f)))(x[0]),
        lambda f: lambda x: func.jacfwd(func.jacfwd(f))(x[0]),
    ]:
        torch.testing.assert_close(*(transform(f)(x) for f in PAIRS[name]), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("name", [name for name in PAIRS if name != "normalize"])
@pytest.mark.parametrize("shape", [(3,), (3, 0), (0, 3)])
def test_batches_of_lone_numbers_and_of_nothing(torch, tensors, name, shape):
    x = tensors.put(samples(shape)).requires_grad_()
    ours, right = torch.vmap(PAIRS[name][0])(x), torch.stack([*map(PAIRS[name][1], x)]) if len(x) else x
    torch.testing.assert_close(ours, right)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (ours, right)))
    if len(x):
        gradients = (torch.vmap(torch.func.grad(lambda x, f=f: f(x).sum()))(x) for f in PAIRS[name])
        torch.testing.assert_close(*gradients)


def with_tangent(torch, f, x):
    dual = torch.autograd.forward_ad
    with dual.dual_level():
        return dual.unpack_dual(f(dual.make_dual(x, x.cos()))).tangent


TRANSFORMED = {
    "vmap of grad": lambda torch, f, x: torch.vmap(torch.func.grad(lambda x: (f(x) * x).sum()))(x),
    "jvp": lambda torch, f, x: torch.func.jvp(f, (x,), (x.cos(),)),
    "hessian": lambda torch, f, x: torch.func.hessian(lambda x: f(x).square().sum())(x[0, :3]),
    "dual": with_tangent,
}


@pytest.mark.parametrize(
    ("transform", "name"), [*((it, "softmax") for it in TRANSFORMED), *(("jvp", it) for it in ["cumsum", "normalize"])]
)
def test_the_compiler_takes_transforms(torch, x, transform, name):
    def model(f):
        # With a second way from x, a tangent that is lost is no error, only wrong.
        return lambda x: TRANSFORMED[transform](torch, lambda x: f(x) + x, x)

    torch.compiler.reset()
    compiled = torch.compile(model(PAIRS[name][0]), fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(x), model(PAIRS[name][1])(x), rtol=1e-4, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Attempted to insert a get_attr")
@pytest.mark.parametrize("name", PAIRS)
def test_tangents_pass_through_a_dispatch_mode(torch, x, name):
    torch.testing.assert_close(*(torch.func.linearize(f, x)[1](x.cos()) for f in PAIRS[name]), rtol=1e-3, atol=1e-3)


def test_a_kernel_runs_in_a_dispatch_mode_beside_tangents(torch, x, kernels):
    from torch.utils.flop_counter import FlopCounterMode

    y, dual = x.clone(), torch.autograd.forward_ad
    with dual.dual_level(), FlopCounterMode(display=False):
        kernels.double_f32(y, blocks=2)
        with pytest.raises(ValueError, match="dual tensor"):
            kernels.double_f32(dual.make_dual(y, x), blocks=2)
    torch.testing.assert_close(y, 2 * x)
