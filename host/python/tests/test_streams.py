"""The caller's streams and graphs, which only a card has."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy
import pytest
from conftest import interrupted, need

import gridsync

#: Enough for a grid of many blocks.
LONG = 1 << 20


@pytest.fixture
def torch():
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
        return [spread.clone(), gridsync.rescale(wide, 5), *(operation(x) for operation in others)]

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = calls()
    for _ in range(3):
        x.uniform_(), wide.uniform_()
        graph.replay()
        torch.testing.assert_close(results, calls(), rtol=0, atol=0)
    torch.testing.assert_close(results[0], (wide - wide.mean()) * 2)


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


def test_graphs_and_streams_that_are_gone_give_back_their_workspaces(torch):
    cupy, x = need("cupy"), torch.ones(100, device="cuda")

    def churn():
        for _ in range(45):
            graph, stream = torch.cuda.CUDAGraph(), cupy.cuda.Stream(non_blocking=True)
            with torch.cuda.stream(capturing):
                graph.capture_begin()
                gridsync.center(x, out=y)
                graph.capture_end()
            with stream:
                gridsync.center(cupy.from_dlpack(x))
            stream.synchronize()
        gc.collect()
        return gridsync._native.workspaces()

    capturing, y = torch.cuda.Stream(), x.clone()
    before = churn()
    assert churn() - before < 10


def test_compiling_into_graphs(torch):
    compiled = torch.compile(lambda x: gridsync.center(x * 2) + 1, fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        x = torch.rand(LONG, device="cuda")
        torch.testing.assert_close(compiled(x), (x - x.mean()) * 2 + 1)


def test_a_failure_that_was_not_waited_for_is_raised_later(torch, kernels):
    two, x = torch.zeros(2, dtype=torch.uint32, device="cuda"), torch.tensor([1.0, 2.0, 6.0], device="cuda")
    kernels.picky(two, wait=False)
    torch.cuda.synchronize()
    with pytest.raises(gridsync.Panic, match="earlier launch .* one element, please"):
        gridsync.center(x)
    assert gridsync.center(x).tolist() == [-2, -1, 3]

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kernels.picky(two)
    graph.replay()
    with pytest.raises(gridsync.Panic, match="one element, please"):
        gridsync.synchronize()

    kernels.endless(two, blocks=2, wait=False)
    with interrupted():
        gridsync.synchronize()
    gridsync.synchronize()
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
