"""Failures that end the context or the driver, so that each needs a process of its own."""

import shutil
import subprocess

import pytest
from conftest import alone, need

START = """
import gridsync, pytest, sys, torch
kernels, x = gridsync.load(sys.argv[1]), torch.arange(1.0, 2**20, device="cuda")
def model(x):
    kernels.positive(x)
    return gridsync.center(x)
"""

#: Each leaves in `y` the output of a launch that fails, or of one behind it.
UNAWAITED = {
    "panic": """
y = torch.zeros(2, dtype=torch.uint32, device="cuda")
torch.cuda._sleep(100_000_000)
kernels.picky(y, wait=False)
""",
    "hang": """
y = torch.zeros(1, dtype=torch.uint32, device="cuda")
kernels.deserted(y, blocks=3, deadline=0.05, wait=False)
""",
    "graph": """
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = model(x)
graph.replay()
assert y[0] == 1 - 2**19
x.neg_()
graph.replay()
""",
    "compiled": """
compiled = torch.compile(model, mode="reduce-overhead", fullgraph=True)
for _ in range(4):
    assert compiled(x)[0] == 1 - 2**19
y = compiled(-x)
""",
}
REPORTS = {"panic": "one element, please", "hang": "block 1", "graph": "not positive", "compiled": "not positive"}


@pytest.mark.parametrize("case", UNAWAITED)
def test_nobody_reads_the_output_of_a_launch_that_failed_unawaited(built, case):
    need("torch")
    end = f"""
with pytest.raises(RuntimeError, match="CUDA error"):
    y.cpu()
with pytest.raises(gridsync.{"Hang" if case == "hang" else "Panic"}, match="{REPORTS[case]}"):
    gridsync.synchronize()
with pytest.raises(gridsync.Error):
    gridsync.synchronize()
"""
    assert REPORTS[case] in alone(START + UNAWAITED[case] + end, built)


def test_a_forked_worker_is_not_given_the_simulator():
    need("torch")
    alone("""
        import gridsync, pytest, torch

        def first():
            options = {"num_workers": 1, "multiprocessing_context": "fork", "batch_size": None}
            return next(iter(torch.utils.data.DataLoader([torch.ones(3)], collate_fn=gridsync.cumsum, **options)))

        assert first().tolist() == [1, 2, 3]
        for start in [lambda: torch.zeros(1, device="cuda"), lambda: gridsync.cumsum(torch.ones(3))]:
            start()
            with pytest.raises(gridsync.Error, match="forked .*spawn"):
                first()
    """)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize(("status", "cause"), [(100, None), (34, None), (3, "forked"), (803, "CUDA error 803")])
def test_only_a_machine_without_a_card_gets_the_simulator_unasked(tmp_path, status, cause):
    driver = f"int cuInit(unsigned flags) {{ return {status}; }}"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", tmp_path / "libcuda.so.1"], input=driver.encode(), check=True)
    program = f"""
        import contextlib, gridsync, numpy, pytest
        with pytest.raises(gridsync.Error, match="{cause}.*simulator") if {bool(cause)} else contextlib.nullcontext():
            assert gridsync.cumsum(numpy.ones(2)).tolist() == [1, 2]
        with gridsync.simulator():
            assert gridsync.cumsum(numpy.ones(2)).tolist() == [1, 2]
    """
    alone(program, LD_LIBRARY_PATH=str(tmp_path))
