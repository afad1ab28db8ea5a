"""PyTorch's compiler, its tracers, and saved graphs."""

import io
import zipfile

import numpy
import pytest
import scipy.sparse
from conftest import alone, need

import gridsync

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")


@pytest.fixture
def torch(tensors):
    torch = need("torch", gpu=False)
    torch.compiler.reset()
    return torch


@pytest.fixture
def backend(x):
    """The default one needs a C++ compiler for tensors on the host."""
    return "inductor" if x.is_cuda else "aot_eager"


@pytest.fixture(params=["compile", "export", "make_fx", "symbolic", "pre_dispatch", "jit"])
def record(request, torch, backend):
    """Makes a graph of a function, given arguments for it."""
    from torch.fx.experimental.proxy_tensor import make_fx

    def saved(save, load, graph):
        file = io.BytesIO()
        save(graph, file)
        return load(io.BytesIO(file.getvalue()))

    def record(function, *arguments):
        class Model(torch.nn.Module):
            def forward(self, *arguments):
                return function(*arguments)

        match request.param:
            case "compile":
                return torch.compile(function, fullgraph=True, backend=backend)
            case "export":
                program = torch.export.export(Model(), arguments).run_decompositions()
                return saved(torch.export.save, torch.export.load, program).module()
            case "jit":
                if not hasattr(torch.jit, "save"):
                    pytest.skip("this PyTorch has no TorchScript")
                return saved(torch.jit.save, torch.jit.load, torch.jit.trace(function, arguments))
        options = {"symbolic": {"tracing_mode": "symbolic"}, "pre_dispatch": {"pre_dispatch": True}}
        graph = make_fx(function, **options.get(request.param, {}))(*arguments)
        graph.graph.eliminate_dead_code()
        graph.recompile()
        return graph

    return record


def test_every_call_is_recorded(torch, x, kernels, record):
    def model(x, out):
        y = torch.empty_like(x)
        kernels.spread(gridsync.cumsum(x.sin()), y, 0.5)
        kernels.double_f32(y, blocks=2, deadline=None)
        gridsync.normalize(gridsync.rescale(y.abs(), 2), out=out)
        gridsync.cumsum(out, 0, out=out)
        return gridsync.softmax(gridsync.center(y.T + 1), dim=0, leave_free=1)

    # Eager calls come first, as they open a shorter way for the later ones.
    expected = [(it, out, model(it, out)) for it in [x * 2, x * 3] for out in [torch.zeros_like(x)]]
    graph = record(model, x, torch.zeros_like(x))
    for it, out, result in expected:
        written = torch.zeros_like(x)
        torch.testing.assert_close((graph(it, written), written), (result, out), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("record", ["jit"], indirect=True)
def test_a_trace_serves_other_ranks_and_types(torch, x, record):
    cube = x.view(4, 5, 10)
    torch.testing.assert_close(record(lambda x: gridsync.softmax(x, 1), x)(cube), cube.softmax(1))
    for example, given in [(x.int(), x), (x, x.int())]:
        torch.testing.assert_close(record(lambda x: gridsync.cumsum(x, -1), example)(given), given.cumsum(-1))


def test_compiled_calls_do_not_read_the_table_of_modules(torch, x, kernels):
    def model(x):
        y = gridsync.cumsum(x, 0)
        kernels.double_f32(y, blocks=2)
        return gridsync.softmax(y, out=y)

    guards = [guard.name for guard in torch._dynamo.explain(model)(x).out_guards]
    assert any("gridsync" in name for name in guards)
    assert [name for name in guards if "sys.modules" in name] == []


def test_a_kernel_runs_though_nothing_uses_what_it_writes(torch, x, kernels, record):
    def model(x):
        kernels.positive(x - 1)
        first, unused, last = (torch.empty(1, dtype=torch.int32, device=x.device) for _ in range(3))
        for y in first, unused, last:
            kernels.tally(y)
        return last - first

    graph = record(model, x)
    assert graph(x).item() == 2
    with pytest.raises(RuntimeError, match="not positive"):
        graph(-x)


def test_a_graph_has_gradients(torch, x, record):
    def model(x):
        return gridsync.softmax(gridsync.normalize(gridsync.cumsum(gridsync.center(x), 1)))

    graph, weights = record(model, x), x.clone().requires_grad_()
    torch.testing.assert_close(*(torch.autograd.grad(it(weights), weights, x) for it in (graph, model)))


def test_a_graph_never_silently_loses_a_derivative(torch, x, kernels):
    from torch.fx.experimental.proxy_tensor import make_fx

    dual = torch.autograd.forward_ad
    for function in [lambda x: gridsync.rescale(x, 1), lambda x: kernels.positive(x)]:
        graph = make_fx(function)(x)
        with pytest.raises(ValueError, match="needs gradients"):
            graph(x.clone().requires_grad_())
        with dual.dual_level(), pytest.raises(ValueError, match="dual tensor"):
            graph(dual.make_dual(x, x))


@pytest.mark.parametrize("record", ["make_fx", "pre_dispatch", "jit"], indirect=True)
def test_a_call_that_cannot_be_recorded_is_refused(x, kernels, record):
    host = x.cpu().numpy()
    for function in [
        lambda x: gridsync.solve(scipy.sparse.eye(50), x[0]),
        lambda x: gridsync.center(host, out=x),
        lambda x: kernels.spread(x, host, 1),
    ]:
        with pytest.raises(ValueError, match="cannot trace this call"):
            record(function, x)


def test_the_compiler_leaves_such_calls_out_of_its_graph(torch, x, kernels):
    a = scipy.sparse.eye(50) * 2

    def model(x, host):
        y = numpy.zeros_like(host)
        kernels.spread(gridsync.cumsum(host + 1), y, 2)
        return gridsync.solve(a, x[0] + 1) * 2, y + 1

    compiled = torch.compile(model, backend="aot_eager")
    for it in [x, x * 2]:
        torch.testing.assert_close(compiled(it, it.cpu().numpy()), model(it, it.cpu().numpy()))


def test_one_compiled_function_takes_other_shapes_and_numbers(torch, x, backend, kernels):
    def model(x, value):
        y = torch.empty(1, dtype=torch.uint64, device=x.device)
        kernels.flood(value, y)
        return gridsync.softmax(x), y

    compiled = torch.compile(model, fullgraph=True, backend=backend)
    for it, value in [(x, 2**63), (x[:3], 5), (x[:2], 2**64 - 1), (x, 2**63 - 1)]:
        result, y = compiled(it, value)
        torch.testing.assert_close(result, it.softmax(-1))
        assert y.item() == value
    for value in [-1, 2**64]:
        with pytest.raises(ValueError, match="does not fit in uint64"):
            torch.compile(lambda x, value=value: model(x, value), backend=backend)(x)


@pytest.mark.parametrize("record", ["compile", "symbolic", "jit"], indirect=True)
def test_a_size_is_not_fixed_in_the_graph(torch, x, kernels, record, request):
    def spread(x):
        y = torch.empty_like(x)
        kernels.spread(x, y, x.shape[0])
        return y

    def flood(x):
        y = torch.empty(1, dtype=torch.uint64, device=x.device)
        kernels.flood(x.shape[0], y)
        return y

    for function in [spread, flood, lambda x: gridsync.rescale(x, x.shape[0] - 2)]:
        if request.node.callspec.params["record"] == "jit":
            with pytest.raises(ValueError, match="cannot trace this call"):
                record(function, x)
            continue
        graph = record(function, x)
        for it in [x, x[:3], x[:2]]:
            assert graph(it).tolist() == function(it).tolist()


def test_the_first_call_can_be_a_compiled_one(x):
    alone(f"""
        import gridsync, torch
        center = torch.compile(lambda x: gridsync.center(x) * 2, fullgraph=True, backend="aot_eager")
        assert center(torch.tensor([1.0, 2.0, 6.0], device="{x.device}")).tolist() == [-4, -2, 6]
    """)


@pytest.mark.parametrize("modules", ["gridsync, torch", "torch, gridsync"])
def test_a_saved_graph_runs_its_own_kernel_or_names_it(torch, x, built, kernels, tmp_path, modules):
    class Model(torch.nn.Module):
        def forward(self, x):
            y = gridsync.center(x)
            kernels.double_f32(y)
            return y

    torch.export.save(torch.export.export(Model(), (x.new_zeros(3),)), tmp_path / "model.pt2")
    # Another build, whose kernels have the same names.
    with zipfile.ZipFile(built) as old, zipfile.ZipFile(tmp_path / "other.gridsync", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name) + (b"\0" if name.endswith(".so") else b""))
    program = f"""
        import sys, pytest, {modules}
        model, x = torch.export.load(sys.argv[1]).module(), torch.tensor([1.0, 2.0, 6.0], device="{x.device}")
        gridsync.load(sys.argv[2])
        with pytest.raises(gridsync.Error, match="kernel `double_f32` .* is not loaded"):
            model(x)
        gridsync.load(sys.argv[3])
        assert model(x).tolist() == [-4, -2, 6]
    """
    alone(program, tmp_path / "model.pt2", tmp_path / "other.gridsync", built)
