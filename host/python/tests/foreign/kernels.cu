#include <gridsync.cuh>

enum How { NEVER, WHOLE, HALVES, SOME, FORSAKEN };

extern "C" __global__ void meet(gridsync::State* state, int* slots, int* faults, int rounds, How how, unsigned p) {
  unsigned me = blockIdx.x * blockDim.x + threadIdx.x, count = p * blockDim.x;
  if (how == FORSAKEN && blockIdx.x > 0) gridsync::sync(state, {0, 0, 200});
  for (int turn = 1; turn <= rounds && blockIdx.x < p; turn++) {
    if (blockIdx.x == turn % p) __nanosleep(1000);
    slots[turn % 2 * count + me] = turn;
    if (how == WHOLE) gridsync::sync(state);
    if (how == HALVES) gridsync::wait(gridsync::arrive(state));
    if (how == SOME) gridsync::sync(state, {p, 200});
    if (slots[turn % 2 * count + (me + blockDim.x) % count] != turn) *faults = 1;
  }
  if (how == SOME) gridsync::sync(state);
}

#define REDUCE(name, T)                                                        \
  extern "C" __global__ void name(gridsync::State* state, T* x, T* out) {      \
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x, count = gridDim.x * blockDim.x; \
    out[i] = gridsync::all_reduce(state, x[i], gridsync::Sum{});               \
    out[count + i] = gridsync::all_reduce(state, x[i], gridsync::Min{});       \
    out[2 * count + i] = gridsync::all_reduce(state, x[i], gridsync::Max{});   \
  }
REDUCE(reduce_float32, float)
REDUCE(reduce_float64, double)
REDUCE(reduce_int32, int)
REDUCE(reduce_uint32, unsigned)
REDUCE(reduce_int64, long long)
REDUCE(reduce_uint64, unsigned long)
