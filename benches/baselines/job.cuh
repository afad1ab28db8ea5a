// What the rivals of benches/jobs share. They work on buffers that the benchmark makes, which then compares their
// results with gridsync's. Variant 0 of each does the job once for a request, or can be repeated without harm.
#pragma once
#include "common.cuh"

#define UNROLL _Pragma("unroll")

extern "C" void* job_buffers[8];

template <class T = float> T* buffer(int which) { return static_cast<T*>(job_buffers[which]); }

// The time of one cooperative launch.
template <class... Params>
float cooperative(void (*kernel)(Params...), int blocks, int threads, std::common_type_t<Params>... args) {
  if (blocks > resident_blocks(kernel, threads)) return UNSUITED;
  void* arguments[] = {&args...};
  return microseconds([&] { must(cudaLaunchCooperativeKernel((void*)kernel, blocks, threads, arguments, 0, stream())); });
}

// The two halves of `follow_last_launch`, for a kernel that loads its weights between them.
__device__ inline void let_next_launch_start() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

__device__ inline void wait_for_last_launch() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}
