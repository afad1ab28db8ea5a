"""The solvers on each library's sparse matrices."""

import pickle

import numpy
import pytest
import scipy.sparse
from conftest import need, samples
from numpy.testing import assert_allclose

import gridsync

#: Its last diagonal entry sets the dominant eigenvalue well apart.
A = scipy.sparse.diags([[-1.0] * 19, [4.0] * 19 + [40.0], [-1.0] * 19], [-1, 0, 1], format="csr")
B = samples(20, "float64")


def check(a, put, get):
    b = put(B)
    x = gridsync.solve(a, b)
    assert type(x) is type(b)
    assert_allclose(A @ get(x), B, rtol=1e-8)
    value, vector = gridsync.power(a)
    assert type(vector) is type(b)
    assert value == pytest.approx(numpy.linalg.eigvalsh(A.toarray())[-1])
    assert_allclose(A @ get(vector), value * get(vector), atol=1e-7)


@pytest.mark.parametrize("convert", [scipy.sparse.csr_matrix, scipy.sparse.coo_array, lambda a: a.astype(int).tolil()])
def test_scipy_matrices(convert):
    check(convert(A), numpy.array, numpy.asarray)


def test_a_matrix_with_repeated_entries_is_summed_and_left_as_it_was():
    halves = scipy.sparse.csr_matrix((numpy.repeat(A.data / 2, 2), numpy.repeat(A.indices, 2), 2 * A.indptr))
    check(halves, numpy.array, numpy.asarray)
    assert len(halves.data) == 2 * A.nnz


def test_cupy_matrices():
    check(need("cupyx.scipy.sparse").csr_matrix(A), need("cupy").array, need("cupy").asnumpy)


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", ["to_sparse_coo", "to_sparse_csr"])
def test_torch_matrices(tensors, layout):
    check(getattr(tensors.put(A.toarray()), layout)(), tensors.put, tensors.get)


def test_the_answer_is_of_the_right_hand_sides_library(library):
    b = library.put(B.astype("float32"))
    x = gridsync.solve(A, b)
    assert type(x) is (library.result or type(b))
    assert_allclose(A @ library.get(x), B, rtol=1e-6)


def test_a_run_goes_on_from_where_another_ended(library):
    b = library.put(B)
    with pytest.raises(gridsync.Unsolved) as caught:
        gridsync.solve(A, b, max_iterations=8)
    so_far, (iterations, residual) = caught.value.vector, caught.value.report
    assert type(so_far) is (library.result or type(b))
    assert (iterations, caught.value.eigenvalue) == (8, None)
    assert residual == pytest.approx(numpy.linalg.norm(B - A @ library.get(so_far)) / numpy.linalg.norm(B))
    x, resumed = gridsync.solve(A, b, x0=so_far, full_output=True)
    assert_allclose(A @ library.get(x), B, rtol=1e-8)
    assert resumed.residual <= 1e-10
    assert 0 < resumed.iterations < gridsync.solve(A, b, full_output=True)[1].iterations


def test_the_start_can_be_of_any_real_type_or_the_output():
    x = numpy.ones(20)
    assert gridsync.solve(A, A @ x, x0=x.astype(int), full_output=True)[1] == (0, 0.0)
    assert gridsync.solve(A, B, x0=x, out=x) is x
    assert_allclose(A @ x, B, rtol=1e-8)


@pytest.mark.parametrize("dtype", ["bool", ">f8", ">i2"])
def test_the_right_hand_side_can_be_of_any_real_type(dtype):
    assert_allclose(A @ gridsync.solve(A, numpy.ones(20, dtype)), 1, rtol=1e-8)


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize(("array", "cause"), [(0, "out of order"), (1, "outside the matrix")])
@pytest.mark.parametrize("added", [1 << 32, -(1 << 32)])
def test_an_index_is_never_cut_to_32_bits(tensors, array, cause, added):
    torch, a = need("torch", gpu=False), A.copy()
    a.indptr, a.indices = indices = [it.astype("int64") for it in (a.indptr, a.indices)]
    indices[array][1] += added
    a.has_canonical_format = True
    of_torch = torch.sparse_csr_tensor(*map(tensors.put, [*indices, a.data]), a.shape, check_invariants=False)
    for matrix in [a, of_torch]:
        with pytest.raises(ValueError, match=cause):
            gridsync.power(matrix)


def test_power_reports_how_far_it_got():
    value, _, report = gridsync.power(A, full_output=True)
    with pytest.raises(gridsync.Unsolved) as caught:
        gridsync.power(A, max_iterations=report.iterations - 4)
    # As when it leaves a worker process.
    error = pickle.loads(pickle.dumps(caught.value))
    assert report.residual <= 1e-10 < error.report.residual < 1e-5
    assert error.eigenvalue == pytest.approx(value)
    assert_allclose(A @ error.vector, value * error.vector, atol=1e-3)


def test_jax_never_rounds_the_answer():
    jax = need("jax", gpu=False)
    with jax.enable_x64(False), pytest.raises(TypeError, match="float64, which jax.numpy turns into float32.*x64"):
        gridsync.solve(A, jax.numpy.array(B))
    with jax.enable_x64(True):
        assert_allclose(A @ numpy.asarray(gridsync.solve(A, jax.numpy.array(B))), B, rtol=1e-8)


def test_the_answer_can_replace_the_right_hand_side():
    b = B.copy()
    assert gridsync.solve(A, b, out=b) is b
    assert_allclose(A @ b, B, rtol=1e-8)


def test_failures_name_the_cause():
    out = B.copy()
    for a, b, options, error, cause in [
        (A, B, {"max_iterations": 1}, gridsync.Unsolved, "no convergence"),
        (A, B, {"tolerance": 0}, ValueError, "tolerance"),
        (scipy.sparse.triu(A), B, {}, ValueError, "not symmetric"),
        (A * numpy.nan, B, {}, ValueError, "not finite"),
        (A[:5], B, {}, ValueError, "square"),
        (A, B[:5], {}, ValueError, "b has the shape"),
        (A, B, {"x0": B[:5]}, ValueError, "x0 has the shape"),
        (A, B, {"x0": B * numpy.nan}, ValueError, "start from is NaN"),
        (A * 1j, B, {}, TypeError, "a is complex"),
        (A, B * 1j, {}, TypeError, "b is complex"),
        (A.toarray(), B, {}, TypeError, "not a sparse matrix"),
    ]:
        with pytest.raises(error, match=cause):
            gridsync.solve(a, b, out=out, **options)
    assert (out == B).all()
