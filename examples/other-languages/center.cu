// Subtracts the mean of an array and reverses it, in one kernel.
//
//   python -m gridsync.cuda --architecture 90 build/gridsync.ptx
//   nvcc -arch=sm_90 -dc build/gridsync.ptx -o build/gridsync.o
//   nvcc -arch=sm_90 -rdc=true -Ibuild center.cu build/gridsync.o -o build/center
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <gridsync.cuh>
#include <vector>

__global__ void center_and_reverse(gridsync::State* state, float* x, float* y, int n) {
  int first = blockIdx.x * blockDim.x + threadIdx.x, step = gridDim.x * blockDim.x;
  float sum = 0;
  for (int i = first; i < n; i += step) sum += x[i];
  float mean = gridsync::all_reduce(state, sum, gridsync::Sum{}) / n;
  for (int i = first; i < n; i += step) x[i] -= mean;
  gridsync::sync(state);
  for (int i = first; i < n; i += step) y[i] = x[n - 1 - i];
}

static void must(cudaError_t error) {
  if (error) fprintf(stderr, "%s\n", cudaGetErrorString(error)), exit(1);
}

int main() {
  int n = 1000000, blocks;
  std::vector<float> values(n), result(n);
  for (int i = 0; i < n; i++) values[i] = i % 100;

  gridsync::State* state;
  float *x, *y;
  must(gridsync::make_state(&state));
  must(gridsync::max_blocks(&blocks, center_and_reverse, 256));
  must(cudaMalloc(&x, n * sizeof(float)));
  must(cudaMalloc(&y, n * sizeof(float)));
  must(cudaMemcpy(x, values.data(), n * sizeof(float), cudaMemcpyHostToDevice));
  void* arguments[] = {&state, &x, &y, &n};
  must(cudaLaunchCooperativeKernel((void*)center_and_reverse, blocks, 256, arguments));
  must(cudaMemcpy(result.data(), y, n * sizeof(float), cudaMemcpyDeviceToHost));

  for (int i = 0; i < n; i++)
    if (!(std::fabs(result[i] - (values[n - 1 - i] - 49.5f)) < 1e-4f)) return fprintf(stderr, "wrong at %d\n", i), 1;
  printf("centred and reversed %d values in one launch of %d blocks\n", n, blocks);
}
