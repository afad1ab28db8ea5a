// gridsync's barrier and all-reduce, for CUDA C++17. Link the file that `python -m gridsync.cuda` writes, and launch
// cooperatively.
//
// Every thread of the grid makes the same calls, as with __syncthreads(). A state serves launch after launch, but only
// one at a time. A wait that outlasts its deadline prints a line, and traps.
#pragma once

namespace gridsync {

// Global memory, from `make_state` or from Python.
struct State;

constexpr unsigned STATE_BYTES = 2097152;
constexpr unsigned DEADLINE_MS = 10000;

struct Options {
  // So many consecutive blocks meet. With zero, the grid does.
  unsigned blocks = 0;
  // The sleep between polls doubles up to this.
  unsigned sleep_ns = 0;
  unsigned deadline_ms = DEADLINE_MS;
};

namespace c {
// Of a state. Every language passes it as a number.
using Address = unsigned long long;
extern "C" __device__ unsigned gridsync_sync(Address);
extern "C" __device__ unsigned gridsync_sync_with(Address, unsigned blocks, unsigned sleep_ns, unsigned deadline_ms);
extern "C" __device__ unsigned gridsync_arrive(Address, unsigned blocks);
extern "C" __device__ unsigned gridsync_wait(Address, unsigned token, unsigned blocks, unsigned sleep_ns,
                                             unsigned deadline_ms);
}  // namespace c

// Waits for the other blocks, and orders memory among them.
__device__ inline void sync(State* state) { c::gridsync_sync(c::Address(state)); }
__device__ inline void sync(State* state, Options options) {
  c::gridsync_sync_with(c::Address(state), options.blocks, options.sleep_ns, options.deadline_ms);
}

struct Arrival {
  State* state;
  unsigned token;
  Options options;
};

// The same in two halves. No other of these calls may come between them.
[[nodiscard]] __device__ inline Arrival arrive(State* state, Options options = {}) {
  return {state, c::gridsync_arrive(c::Address(state), options.blocks), options};
}
__device__ inline void wait(Arrival it) {
  c::gridsync_wait(c::Address(it.state), it.token, it.options.blocks, it.options.sleep_ns, it.options.deadline_ms);
}

struct Sum {};
struct Min {};
struct Max {};

// all_reduce(state, value, Sum{}) gives every thread the sum of all their values. It orders no other memory.
#define GRIDSYNC_ALL_REDUCE(T, Op, Passed, name)                                                  \
  namespace c {                                                                                   \
  extern "C" __device__ Passed name(Address, Passed, unsigned once_for_each_block, unsigned);     \
  }                                                                                               \
  __device__ inline T all_reduce(State* state, T value, Op, unsigned deadline_ms = DEADLINE_MS) { \
    return c::name(c::Address(state), value, 0, deadline_ms);                                     \
  }
// Sums wrap, so one function serves both signs.
#define GRIDSYNC_TYPE(T, Summed, summed, Compared, compared)      \
  GRIDSYNC_ALL_REDUCE(T, Sum, Summed, gridsync_sum_##summed)      \
  GRIDSYNC_ALL_REDUCE(T, Min, Compared, gridsync_min_##compared)  \
  GRIDSYNC_ALL_REDUCE(T, Max, Compared, gridsync_max_##compared)
GRIDSYNC_TYPE(float, float, f32, float, f32)
GRIDSYNC_TYPE(double, double, f64, double, f64)
GRIDSYNC_TYPE(int, unsigned, u32, int, i32)
GRIDSYNC_TYPE(unsigned, unsigned, u32, unsigned, u32)
GRIDSYNC_TYPE(long, unsigned long long, u64, long long, i64)
GRIDSYNC_TYPE(long long, unsigned long long, u64, long long, i64)
GRIDSYNC_TYPE(unsigned long, unsigned long long, u64, unsigned long long, u64)
GRIDSYNC_TYPE(unsigned long long, unsigned long long, u64, unsigned long long, u64)
#undef GRIDSYNC_TYPE
#undef GRIDSYNC_ALL_REDUCE

#ifndef __CUDACC_RTC__
// Makes a state on the current card: its size, and zeros. cudaFree frees it.
inline cudaError_t make_state(State** state) {
  const unsigned bytes = STATE_BYTES;
  if (cudaError_t error = cudaMalloc(state, bytes)) return error;
  cudaError_t error = cudaMemset(*state, 0, bytes);
  if (!error) error = cudaMemcpy(*state, &bytes, sizeof bytes, cudaMemcpyHostToDevice);
  // Both must have landed for every stream.
  if (!error) error = cudaDeviceSynchronize();
  if (error) cudaFree(*state), *state = nullptr;
  return error;
}

// The largest grid that fits the current card, in blocks of so many threads.
template <class Kernel> cudaError_t max_blocks(int* blocks, Kernel kernel, int threads, size_t shared_bytes = 0) {
  int card = 0, multiprocessors = 0, each = 0;
  cudaError_t error = cudaGetDevice(&card);
  if (!error) error = cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, card);
  if (!error) error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, shared_bytes);
  *blocks = each * multiprocessors;
  return error;
}
#endif

}  // namespace gridsync
