"""What is particular to PyTorch: gradients, bfloat16, and the compiler."""

import subprocess
import sys

import pytest
from conftest import need, samples

import gridsync


@pytest.fixture
def torch(tensors):
    return need("torch", gpu=False)


@pytest.fixture
def x(tensors):
    return tensors.put(samples((4, 50)))


@pytest.fixture
def backend(x):
    """The default one needs a C++ compiler for tensors on the host."""
    return "inductor" if x.is_cuda else "aot_eager"


def test_awkward_tensors_give_the_right_result(torch, x):
    for it in [x, x, x.T, x[:, 1::2], x.flatten()[1:], x[0, 0], x[:0], torch._neg_view(x), x.bfloat16()]:
        torch.testing.assert_close(gridsync.softmax(it), it.softmax(-1))


def test_gradients_are_never_silently_lost(torch, x):
    gridsync.center(x)
    weights = x.clone().requires_grad_()
    with pytest.raises(ValueError, match="x needs gradients"):
        gridsync.center(weights)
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


def test_compiling_keeps_one_graph(torch, x, backend, kernels):
    spread = kernels.spread

    def model(x, out):
        y = torch.empty_like(x)
        spread(gridsync.cumsum(x.sin()), y, 0.5)
        kernels.double_f32(y, blocks=2)
        gridsync.normalize(gridsync.rescale(y.abs(), 2), out=out)
        return gridsync.softmax(gridsync.center(y.T + 1), leave_free=1)

    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, backend=backend)
    for it in [x, x * 2, x[:3]]:
        outs = torch.zeros_like(it), torch.zeros_like(it)
        torch.testing.assert_close(compiled(it, outs[0]), model(it, outs[1]), rtol=1e-3, atol=1e-4)
        torch.testing.assert_close(*outs, rtol=1e-3, atol=1e-4)


def test_the_first_call_can_be_a_compiled_one(x):
    program = f"""
import gridsync, torch
center = torch.compile(lambda x: gridsync.center(x) * 2, fullgraph=True, backend="aot_eager")
assert center(torch.tensor([1.0, 2.0, 6.0], device="{x.device}")).tolist() == [-4, -2, 6]
"""
    subprocess.run([sys.executable, "-c", program], check=True)
