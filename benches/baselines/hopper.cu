// Named barriers, mbarriers and cluster barriers: the twins of the loops in
// tests/kernels/src/timed.rs.
#include "common.cuh"
#include <cuda/ptx>

static __global__ void named_rounds(int rounds) {
  for (int round = 0; round < rounds; round++) __barrier_sync_count(9, 256);
}

template <int UNROLL> static __global__ void mbarrier_rounds(int rounds) {
#if __CUDA_ARCH__ >= 900
  __shared__ uint64_t barrier;
  if (threadIdx.x == 0) cuda::ptx::mbarrier_init(&barrier, blockDim.x);
  __syncthreads();
#pragma unroll UNROLL
  for (int round = 0; round < rounds; round++) {
    cuda::ptx::mbarrier_arrive(&barrier);
    while (!cuda::ptx::mbarrier_try_wait_parity(&barrier, round & 1)) {}
  }
#endif
}

static __global__ void cluster_rounds(int rounds) {
#if __CUDA_ARCH__ >= 900
  for (int round = 0; round < rounds; round++) cg::this_cluster().sync();
#endif
}

static float run(void (*kernel)(int), unsigned cluster, Request request) {
  if (request.variant > 0) return NO_SUCH_VARIANT;
  cudaLaunchAttribute size = {cudaLaunchAttributeClusterDimension};
  size.val.clusterDim = {cluster, 1, 1};
  cudaLaunchConfig_t config = {dim3(request.blocks), dim3(request.threads), 0, stream(), &size, cluster > 1};
  return microseconds([&] { must(cudaLaunchKernelEx(&config, kernel, request.rounds)); });
}

extern "C" float named_barrier(Request request) { return run(named_rounds, 1, request); }
extern "C" float mbarrier(Request request) {
  if (request.variant == 0) return run(mbarrier_rounds<1>, 1, request);
  request.variant--;
  return run(mbarrier_rounds<8>, 1, request);
}
extern "C" float cluster_barrier(Request request) { return run(cluster_rounds, 2, request); }
