// What the baselines share: error handling, buffers, and timing by the card's own timer.
#pragma once
#include <cooperative_groups.h>
#include <cstdio>
#include <cstdlib>

namespace cg = cooperative_groups;

// One measurement that the benchmark asks for. A baseline has several variants, of which the
// benchmark keeps the fastest; each answers NO_SUCH_VARIANT past its last, and UNSUITED to skip one.
struct Request {
  long long size;
  int blocks, threads, variant, rounds;
  unsigned late, loaded;  // as in weather.cuh
};
constexpr float NO_SUCH_VARIANT = -1, UNSUITED = -2;

inline void must(cudaError_t result) {
  if (result == cudaSuccess) return;
  fprintf(stderr, "a baseline failed: %s\n", cudaGetErrorString(result));
  exit(1);
}

inline cudaStream_t stream() {
  static cudaStream_t made = nullptr;
  if (!made) must(cudaStreamCreate(&made));
  return made;
}

inline int multiprocessors() {
  int count;
  must(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0));
  return count;
}

static __global__ void scatter(float* values, size_t count) {
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    values[i] = 0.01f + (unsigned(i) * 2654435761u >> 8) / float(1 << 24);
}

// Buffer number `which`, of at least `count` floats between 0 and about 1. It is kept for later calls.
inline float* floats(int which, size_t count) {
  static float* buffers[2];
  static size_t sizes[2];
  if (sizes[which] < count) {
    must(cudaFree(buffers[which]));
    must(cudaMalloc(&buffers[which], 4 * (sizes[which] = count)));
    scatter<<<1024, 256, 0, stream()>>>(buffers[which], count);
  }
  return buffers[which];
}

// A megabyte of zeros. A kernel that reads a wrong value sets its last word.
constexpr int SCRATCH_WORDS = 1 << 18, FAULT = SCRATCH_WORDS - 1;
inline unsigned* scratch() {
  static unsigned* words = nullptr;
  if (!words) must(cudaMalloc(&words, 4 * SCRATCH_WORDS));
  must(cudaMemsetAsync(words, 0, 4 * SCRATCH_WORDS, stream()));
  return words;
}

template <class Work> float microseconds(Work enqueue) {
  cudaEvent_t start, end;
  must(cudaEventCreate(&start));
  must(cudaEventCreate(&end));
  must(cudaEventRecord(start, stream()));
  enqueue();
  must(cudaEventRecord(end, stream()));
  must(cudaEventSynchronize(end));
  must(cudaGetLastError());
  float milliseconds;
  must(cudaEventElapsedTime(&milliseconds, start, end));
  must(cudaEventDestroy(start));
  must(cudaEventDestroy(end));
  return 1000 * milliseconds;
}

// The time of a graph that holds `rounds` copies of what `enqueue` launches, once it is warm.
template <class Work> float graph_microseconds(int rounds, Work enqueue) {
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  must(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal));
  for (int round = 0; round < rounds; round++) enqueue();
  must(cudaStreamEndCapture(stream(), &graph));
  must(cudaGraphInstantiate(&runnable, graph));
  must(cudaGraphLaunch(runnable, stream()));
  must(cudaStreamSynchronize(stream()));
  float time = microseconds([&] { must(cudaGraphLaunch(runnable, stream())); });
  must(cudaGraphExecDestroy(runnable));
  must(cudaGraphDestroy(graph));
  return time;
}

// Launches a kernel, which may start before the last has ended if it is `dependent`.
template <class... Params, class... Args>
void launch(void (*kernel)(Params...), dim3 blocks, int threads, bool dependent, Args... args) {
  cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {blocks, dim3(threads), 0, stream(), &early, dependent};
  must(cudaLaunchKernelEx(&config, kernel, args...));
}

// The first thing in a kernel that may be dependent.
__device__ inline void follow_last_launch() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory");
#endif
}

inline bool has_dependent_launch() {
  int major;
  must(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  return major >= 9;
}

template <class Kernel> int resident_blocks(Kernel kernel, int threads) {
  int each;
  must(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, 0));
  return each * multiprocessors();
}

// A kernel that loops `rounds` times, with zeroed scratch words and some data.
using Persistent = void (*)(int rounds, unsigned* words, float* data);

inline void check_no_fault(const unsigned* words) {
  unsigned fault;
  must(cudaMemcpy(&fault, words + FAULT, 4, cudaMemcpyDeviceToHost));
  if (fault) must(cudaErrorAssert);
}

inline float cooperative_microseconds(Persistent kernel, Request request, float* data) {
  if (request.blocks > resident_blocks(kernel, request.threads)) return UNSUITED;
  unsigned* words = scratch();
  void* arguments[] = {&request.rounds, &words, &data};
  float time = microseconds([&] {
    must(cudaLaunchCooperativeKernel((void*)kernel, request.blocks, request.threads, arguments, 0, stream()));
  });
  check_no_fault(words);
  return time;
}
