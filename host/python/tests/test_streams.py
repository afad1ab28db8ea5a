"""The caller's streams and graphs, which only a card has."""

import gc
import time
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
from conftest import OnlyCudaInterface, OnlyDlpack, alone, interrupted, need

import gridsync

#: Enough for a grid of many blocks.
LONG = 1 << 20


@pytest.fixture
def torch():
    # If an earlier test's Numba arrays were collected during a capture, their `cuMemFree` would spoil it.
    gc.collect()
    return need("torch")


def test_a_call_joins_the_current_stream_and_does_not_wait(torch):
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        x = torch.zeros(LONG, dtype=torch.int64, device="cuda")
        gridsync.cumsum(x.add_(0))
        torch.cuda._sleep(1_000_000_000)
        y = gridsync.cumsum(x.add_(1))
        assert not stream.query()
        assert y[-1].item() == LONG


def test_streams_in_threads_do_not_share_a_workspace(torch):
    def work(offset):
        with torch.cuda.stream(torch.cuda.Stream()):
            # Small grids, so that those of several streams are on the card together.
            x = torch.arange(12_000.0, device="cuda") + offset
            results = [gridsync.center(x) for _ in range(2000)]
            return bool((torch.stack(results) == x - (offset + 5999.5)).all())

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, [0, 100, 200, 300]))


def test_every_call_works_in_a_graph_with_no_warm_up(torch, kernels):
    x = torch.zeros(8, LONG // 8, dtype=torch.bfloat16, device="cuda")
    wide, spread = torch.zeros(LONG, device="cuda"), torch.zeros(LONG, device="cuda")

    def calls():
        kernels.spread(wide, spread, 2.0)
        others = (gridsync.center, gridsync.softmax, gridsync.cumsum, gridsync.normalize)
        rows = gridsync.cumsum(x, -1)
        return [
            spread.clone(),
            gridsync.softmax(rows, 0, out=rows),
            gridsync.rescale(wide, 5),
            *(operation(x) for operation in others),
        ]

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = calls()
    for _ in range(3):
        x.uniform_(), wide.uniform_()
        graph.replay()
        torch.testing.assert_close(results, calls(), rtol=0, atol=0)
    torch.testing.assert_close(results[0], (wide - wide.mean()) * 2)


def test_what_a_call_leaves_can_be_freed_during_a_capture(torch):
    x, graph = torch.tensor([1.0, 2.0, 6.0], device="cuda"), torch.cuda.CUDAGraph()
    with pytest.raises(gridsync.Unsolved) as raised:
        gridsync.power(need("scipy.sparse").diags([1.0, -1.0]), max_iterations=3)
    left = [raised, gridsync.center(OnlyCudaInterface(x)), gridsync.center(OnlyDlpack(x))]
    del raised
    with torch.cuda.graph(graph):
        left.clear()
        gc.collect()
        y = gridsync.center(x)
    graph.replay()
    assert y.tolist() == [-2, -1, 3]


def test_two_graphs_replay_at_once_on_two_streams(torch):
    runs = []
    for offset in (0, 100):
        x, graph = torch.arange(12_000.0, device="cuda") + offset, torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            results = [gridsync.center(x) for _ in range(200)]
        runs.append((graph, torch.cuda.Stream(), x, results))
    torch.cuda.synchronize()
    for graph, stream, _, _ in runs * 20:
        with torch.cuda.stream(stream):
            graph.replay()
    gridsync.synchronize()
    expected = torch.arange(12_000.0, device="cuda") - 5999.5
    assert all((torch.stack(results) == expected).all() for *_, results in runs)


def test_a_later_stream_takes_only_a_workspace_whose_work_has_ended():
    need("cupy")
    alone("""
        import cupy, gridsync
        spin = 'extern "C" __global__ void spin() { for (auto end = clock64() + 3000000000; clock64() < end;); }'
        spin, x = cupy.RawKernel(spin, "spin"), cupy.array([1.0, 2.0, 6.0])
        spin.compile()
        results = []

        def on_new_stream(busy=False):
            with cupy.cuda.Stream(non_blocking=True) as stream:
                if busy:
                    spin((1,), (1,), ())
                results.append((stream, gridsync.center(x)))
                if not busy:
                    stream.synchronize()
            return gridsync._native.workspaces()

        assert [on_new_stream() for _ in range(45)] == [*range(1, 42), 41, 41, 41, 41]
        assert [on_new_stream(busy=True), on_new_stream(), on_new_stream()] == [41, 42, 42]
        gridsync.synchronize()
        assert all(y.tolist() == [-2, -1, 3] for _, y in results)
    """)


def test_new_streams_and_dying_graphs_leave_another_threads_capture_alone(torch):
    cupy, driver, x = need("cupy"), need("cuda.bindings.driver"), torch.tensor([1.0, 2.0, 6.0], device="cuda")
    streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(60)]
    graph, doomed, y = torch.cuda.CUDAGraph(), cupy.cuda.Stream(non_blocking=True), x.clone()

    def on(stream):
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            gridsync.center(x, out=y)

    def destroy():
        # Only a thread in this mode may destroy a graph during another's capture.
        driver.cuThreadExchangeStreamCaptureMode(driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
        graphs.clear()

    doomed.begin_capture()
    on(doomed)
    graphs = [doomed.end_capture()]
    with torch.cuda.graph(graph), ThreadPoolExecutor(1) as pool:
        result = gridsync.center(x * 2)
        list(pool.map(on, streams))
        before = gridsync._native.workspaces()
        pool.submit(destroy).result()
        for _ in range(1000):
            time.sleep(0.01)
            if gridsync._native.workspaces() < before:
                break
        assert gridsync._native.workspaces() < before
    graph.replay()
    assert result.tolist() == [-4, -2, 6]


@pytest.mark.parametrize("non_blocking", [False, True])
def test_a_static_has_one_copy_which_outlives_graphs(built, non_blocking):
    need("cupy")
    program = f"""
        import cupy, gridsync, sys, time
        kernels, y = gridsync.load(sys.argv[1]), cupy.zeros(1, "int32")
        cupy.cuda.Device().synchronize()
        with cupy.cuda.Stream(non_blocking={non_blocking}) as stream:
            stream.begin_capture()
            kernels.tally(y)
            graph = stream.end_capture()
            graph.launch(stream), graph.launch(stream)
            assert y.get() == 2
        del graph
        while gridsync._native.workspaces():
            time.sleep(0.01)
        for count in [3, 4]:
            with cupy.cuda.Stream():
                kernels.tally(y)
                assert y.get() == count
    """
    alone(program, built)


def test_compiling_into_graphs(torch, kernels):
    def model(x):
        y = gridsync.center(x * 2)
        kernels.double_f32(y)
        return y + 1

    compiled, counters = torch.compile(model, fullgraph=True, mode="reduce-overhead"), torch._dynamo.utils.counters
    counters.clear()
    for _ in range(4):
        x = torch.rand(LONG, device="cuda")
        torch.testing.assert_close(compiled(x), (x - x.mean()) * 4 + 1)
    assert not counters["inductor"]["cudagraph_skips"]


def test_ctrl_c_ends_a_launch_that_was_not_waited_for(torch, kernels):
    kernels.endless(torch.zeros(1, dtype=torch.uint32, device="cuda"), blocks=2, wait=False)
    with interrupted():
        gridsync.synchronize()
    gridsync.synchronize()
    assert gridsync.center(torch.tensor([1.0, 2.0, 6.0], device="cuda")).tolist() == [-2, -1, 3]


@pytest.mark.parametrize("kind", ["green", "plain"])
def test_another_context_is_refused(torch, kind):
    driver, x = need("cuda.bindings.driver"), torch.tensor([1.0, 2.0, 6.0], device="cuda")
    y = gridsync.center(x)

    def checked(status, value=None):
        assert status == 0
        return value

    if kind == "green":
        green = torch.cuda.green_contexts.GreenContext.create(16, 0)
        green.set_context()
    else:
        context = checked(*driver.cuCtxCreate(None, 0, 0))
    try:
        stream = torch.cuda.ExternalStream(int(checked(*driver.cuStreamCreate(1))))
        with pytest.raises(gridsync.Error, match="not the primary context"):
            gridsync.center(x, out=y)
    finally:
        green.pop_context() if kind == "green" else checked(*driver.cuCtxPopCurrent())
    with torch.cuda.stream(stream), pytest.raises(gridsync.Error, match="not the primary context"):
        gridsync.center(x, out=y)
    if kind == "plain":
        checked(*driver.cuCtxDestroy(context))
    assert gridsync.center(x).tolist() == [-2, -1, 3]


@pytest.mark.parametrize("non_blocking", [False, True])
def test_cupys_current_stream_and_its_capture(non_blocking):
    cupy = need("cupy")
    with cupy.cuda.Stream(non_blocking=non_blocking) as stream:
        x, y = cupy.zeros(LONG, "int64"), cupy.zeros(LONG, "int64")
        stream.begin_capture()
        gridsync.cumsum(x, out=y)
        graph = stream.end_capture()
        x += 1
        graph.launch(stream)
        assert y[-1].get() == LONG
        assert gridsync.cumsum(x[::2])[-1].get() == LONG // 2


def test_a_numba_array_keeps_its_stream():
    cuda = need("numba.cuda")
    stream = cuda.stream()
    y = gridsync.cumsum(cuda.to_device(numpy.ones(LONG), stream=stream))
    assert y.stream is stream
    assert y.copy_to_host()[-1] == LONG


def test_two_libraries_on_two_streams_in_one_call(torch):
    out = need("cupy").zeros(LONG, "int64")
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        gridsync.cumsum(torch.ones(LONG, dtype=torch.int64, device="cuda"), out=out)
    assert out[-1].get() == LONG
