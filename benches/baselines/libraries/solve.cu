// Jacobi-preconditioned conjugate gradient on cuSPARSE and cuBLAS, in a graph, with its scalars on the
// device. The updates of the vectors are fused into two kernels, which beats a library call for each.
#include "../common.cuh"
#include <cublas_v2.h>
#include <cusparse.h>
#include <vector>

static void must(cublasStatus_t status) { must(status == CUBLAS_STATUS_SUCCESS ? cudaSuccess : cudaErrorUnknown); }
static void must(cusparseStatus_t status) { must(status == CUSPARSE_STATUS_SUCCESS ? cudaSuccess : cudaErrorUnknown); }

// Replaces `*place` with a copy of `values` on the device.
template <class T> static void upload(T** place, const T* values, size_t count) {
  must(cudaFree(*place));
  must(cudaMalloc(place, sizeof(T) * count));
  must(cudaMemcpy(*place, values, sizeof(T) * count, cudaMemcpyHostToDevice));
}

// r·z has two places, used in turn.
struct Scalars { double rho[2], curvature, squared; };

static int n, nonzeros, *starts, *columns;
static double *values, *reciprocals, *b, *x, *r, *z, *p, *q;
static Scalars* scalars;

// The matrix in compressed rows, for the calls of `solve` that follow. b is the sum of its columns.
extern "C" void set_matrix(int rows, const int* row_starts, const int* row_columns, const double* row_values) {
  n = rows, nonzeros = row_starts[rows];
  std::vector<double> sums(n), inverse(n);
  for (int row = 0; row < n; row++)
    for (int entry = row_starts[row]; entry < row_starts[row + 1]; entry++) {
      sums[row] += row_values[entry];
      if (row_columns[entry] == row) inverse[row] = 1 / row_values[entry];
    }
  upload(&starts, row_starts, n + 1);
  upload(&columns, row_columns, nonzeros);
  upload(&values, row_values, nonzeros);
  upload(&reciprocals, inverse.data(), n);
  for (double** vector : {&b, &x, &r, &z, &p, &q}) upload(vector, sums.data(), n);
  Scalars zeros = {};
  upload(&scalars, &zeros, 1);
}

static __global__ void begin(int n, const double* b, const double* reciprocals, double* x, double* r, double* p) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = 0, r[i] = b[i], p[i] = b[i] * reciprocals[i];
}

static __global__ void advance(int n, const Scalars* scalars, int turn, const double* __restrict__ p,
                               const double* __restrict__ q, const double* __restrict__ reciprocals,
                               double* __restrict__ x, double* __restrict__ r, double* __restrict__ z) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  double alpha = scalars->rho[turn] / scalars->curvature, residual = r[i] - alpha * q[i];
  x[i] += alpha * p[i], r[i] = residual, z[i] = residual * reciprocals[i];
}

static __global__ void redirect(int n, const Scalars* scalars, int turn, const double* __restrict__ z, double* __restrict__ p) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) p[i] = z[i] + scalars->rho[1 - turn] / scalars->rho[turn] * p[i];
}

// Microseconds for `rounds` iterations from x = 0. The variants are cuSPARSE's two algorithms.
extern "C" float solve(Request request) {
  if (request.variant > 1) return NO_SUCH_VARIANT;
  static cublasHandle_t blas;
  static cusparseHandle_t sparse;
  if (!blas) {
    void* room;
    must(cudaMalloc(&room, 32 << 20));
    must(cublasCreate(&blas));
    must(cublasSetStream(blas, stream()));
    // With a workspace of its own, cuBLAS puts no allocations in the graph.
    must(cublasSetWorkspace(blas, room, 32 << 20));
    must(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    must(cusparseCreate(&sparse));
    must(cusparseSetStream(sparse, stream()));
  }
  cusparseSpMatDescr_t a;
  cusparseDnVecDescr_t operand, product;
  must(cusparseCreateCsr(&a, n, n, nonzeros, starts, columns, values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                         CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
  must(cusparseCreateDnVec(&operand, n, p, CUDA_R_64F));
  must(cusparseCreateDnVec(&product, n, q, CUDA_R_64F));
  const double one = 1, zero = 0;
  auto multiplying = [&](auto function, auto last) {
    must(function(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a, operand, &zero, product, CUDA_R_64F,
                  request.variant ? CUSPARSE_SPMV_CSR_ALG2 : CUSPARSE_SPMV_CSR_ALG1, last));
  };
  size_t bytes;
  void* buffer;
  multiplying(cusparseSpMV_bufferSize, &bytes);
  must(cudaMalloc(&buffer, bytes + 1));
  multiplying(cusparseSpMV_preprocess, buffer);

  auto dot = [&](const double* u, const double* v, double* result) { must(cublasDdot(blas, n, u, 1, v, 1, result)); };
  int blocks = (n + 255) / 256;
  float time = graph_microseconds(1, [&] {
    begin<<<blocks, 256, 0, stream()>>>(n, b, reciprocals, x, r, p);
    dot(r, p, scalars->rho);
    for (int round = 0; round < request.rounds; round++) {
      multiplying(cusparseSpMV, buffer);
      dot(p, q, &scalars->curvature);
      advance<<<blocks, 256, 0, stream()>>>(n, scalars, round % 2, p, q, reciprocals, x, r, z);
      dot(r, z, scalars->rho + 1 - round % 2);
      dot(r, r, &scalars->squared);
      redirect<<<blocks, 256, 0, stream()>>>(n, scalars, round % 2, z, p);
    }
  });

  // The residual must have fallen.
  dot(b, b, &scalars->curvature);
  Scalars last;
  must(cudaMemcpy(&last, scalars, sizeof last, cudaMemcpyDeviceToHost));
  if (!(last.squared < last.curvature)) must(cudaErrorAssert);
  must(cudaFree(buffer));
  must(cusparseDestroySpMat(a));
  must(cusparseDestroyDnVec(operand));
  must(cusparseDestroyDnVec(product));
  return time;
}
