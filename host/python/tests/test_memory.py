"""The card's memory. These tests fill it or measure it, so they need the card to themselves."""

import pytest
from conftest import alone, need

import gridsync


def test_the_caches_are_emptied_once_before_giving_up(monkeypatch):
    emptied = []
    monkeypatch.setattr(gridsync._libraries, "empty_caches", lambda: emptied.append(True))
    gridsync.Array((8,), "uint8", None)
    with pytest.raises(MemoryError):
        gridsync.Array((1 << 60,), "uint8", None)
    assert emptied == [True]


def test_graphs_take_little_memory_and_give_it_back():
    need("torch")
    alone("""
        import gridsync, time, torch
        x, stream = torch.ones(100, device="cuda"), torch.cuda.Stream()
        y = x.clone()

        def capture():
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.stream(stream):
                graph.capture_begin()
                gridsync.center(x, out=y)
                graph.capture_end()
            graph.replay()
            return graph

        def taken():
            torch.cuda.synchronize()
            return (free - torch.cuda.mem_get_info()[0]) >> 20

        first = capture()
        free = torch.cuda.mem_get_info()[0]
        graphs = [capture() for _ in range(200)]
        assert gridsync._native.workspaces() == 201
        most = taken()
        assert 0 < most < 400, most
        del graphs
        # The driver keeps a little of what it took for the graphs themselves.
        for _ in range(1000):
            if gridsync._native.workspaces() == 1 and taken() < most / 2:
                break
            time.sleep(0.01)
        assert taken() < most / 2, (taken(), most)
        # Those that die as the program ends must not disturb that.
        graphs = [capture() for _ in range(50)]
    """)


@pytest.mark.parametrize("allocate", ["torch.empty(size, dtype=torch.uint8, device='cuda')", "cupy.empty(size, 'u1')"])
def test_a_library_gives_back_its_cache_when_memory_runs_out(built, allocate):
    need("torch"), need("cupy")
    program = f"""
        import cupy, gridsync, numpy, pytest, scipy.sparse, sys, torch
        kernels, x = gridsync.load(sys.argv[1]), torch.tensor([1.0, 2.0, 6.0], device="cuda")
        y, host = x.clone(), numpy.ones(1 << 22)
        y.tolist()

        def fill():
            held = []
            for size in [1 << 32, 1 << 28, 1 << 24, 1 << 20]:
                with pytest.raises((torch.OutOfMemoryError, MemoryError)):
                    while True:
                        held.append({allocate})
            return held

        held = fill()
        with pytest.raises(MemoryError):
            gridsync.cumsum(host)
        held.clear()
        for call in [
            lambda: gridsync.center(x, out=y).tolist() == [-2, -1, 3],
            lambda: kernels.double_f32(y) or y.tolist() == [-4, -2, 6],
            lambda: gridsync.cumsum(host)[-1] == host.size,
            lambda: gridsync.solve(scipy.sparse.eye(host.size) * 2, host)[-1] == pytest.approx(0.5),
        ]:
            fill().clear()
            assert torch.cuda.mem_get_info()[0] < 1 << 24
            assert call()
    """
    alone(program, built)
