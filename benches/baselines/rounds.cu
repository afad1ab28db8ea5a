// Barriers and all-reduces by cooperative groups: the twins of tests/kernels/src/timed.rs.
#include "reduce.cuh"
#include "weather.cuh"

// A thread has 32 registers in a kernel for two such blocks, and 64 in one for one. The sums have both variants.
#define KERNEL_FOR(blocks) static __global__ __launch_bounds__(1024, blocks) void
#define KERNEL KERNEL_FOR(2)

KERNEL barriers(int rounds, unsigned*, float*) {
  for (int round = 0; round < rounds; round++) cg::this_grid().sync();
}

static __constant__ unsigned lateness;

KERNEL spins(int rounds, unsigned*, float*) {
  for (int round = 0; round < rounds; round++) spin(lateness);
}

KERNEL skewed(int rounds, unsigned*, float*) {
  for (unsigned round = 0, turn = blockIdx.x; round < rounds; round++, turn--) {
    if (turn == 0) turn = gridDim.x, spin(lateness);
    cg::this_grid().sync();
  }
}

KERNEL_FOR(1) loaded(int rounds, unsigned* words, float* data) {
  unsigned all = gridDim.x * blockDim.x, next = blockIdx.x * blockDim.x + threadIdx.x, seen = 0;
  for (int round = 0; round < rounds; round++, next += 4 * all) {
    uint4 runs[4] = {};
#pragma unroll
    for (int i = 0; i < 4; i++)
      if (threadIdx.x >= 32)  // Volatile, so that the load stays before the barrier.
        asm volatile("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(runs[i].x), "=r"(runs[i].y), "=r"(runs[i].z), "=r"(runs[i].w)
                     : "l"((uint4*)data + (next + i * all) % (STREAMED / 4)) : "memory");
    cg::this_grid().sync();
#pragma unroll
    for (int i = 0; i < 4; i++) seen |= runs[i].x | runs[i].y | runs[i].z | runs[i].w;
  }
  if (seen >> 31) words[FAULT] = 1;
}

KERNEL payload(int rounds, unsigned* words, float* data) {
  unsigned me = blockIdx.x * blockDim.x + threadIdx.x, all = gridDim.x * blockDim.x;
  unsigned next = (me + blockDim.x) % all;
  bool wrong = false;
  for (int round = 0; round < rounds; round++) {
    int* slots = (int*)data + round % 2 * all;
    slots[me] = round;
    cg::this_grid().sync();
    wrong |= slots[next] != round;
  }
  if (wrong) words[FAULT] = 1;
}

template <class T> __device__ inline T sum_of_block(T value, T* partials) {
  value = sum_of_warp(value);
  if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = value;
  __syncthreads();
  return sum_of_warp(threadIdx.x % 32 < blockDim.x / 32 ? partials[threadIdx.x % 32] : 0);
}

// A warp's share of the table, five loads at a time.
template <class T> __device__ inline T fold_by_warp(const T* table) {
  T sum = 0;
  for (unsigned first = threadIdx.x % 32; first < gridDim.x; first += 160) {
#pragma unroll
    for (unsigned slot = first, step = 0; step < 5; step++, slot += 32) sum += slot < gridDim.x ? table[slot] : 0;
  }
  return sum_of_warp(sum);
}

enum Fold { FIRST_WARP, EVERY_WARP, WHOLE_BLOCK };

// Each block's sum goes to one of two tables, which is folded after one barrier.
template <class T, Fold FOLD, int BLOCKS, bool BAD> KERNEL_FOR(BLOCKS) sums(int rounds, unsigned* words, float*) {
  __shared__ T partials[2][32], relayed;
  T excess = 0;
  for (int round = 0; round < rounds; round++) {
    Weather<BAD, 256>::dawdle(round, gridDim.x);
    Weather<BAD, 256> weather(round);
    T* table = (T*)words + round % 2 * 8192;
    T sum = sum_of_warp(excess + 1);
    if (threadIdx.x % 32 == 0) partials[0][threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x < 32) sum = sum_of_warp(threadIdx.x < blockDim.x / 32 ? partials[0][threadIdx.x] : 0);
    if (threadIdx.x == 0) table[blockIdx.x] = sum;
    cg::this_grid().sync();
    if (FOLD == FIRST_WARP) {
      if (threadIdx.x < 32) sum = fold_by_warp(table);
      if (threadIdx.x == 0) relayed = sum;
      __syncthreads();
      sum = relayed;
    } else if (FOLD == EVERY_WARP) {
      sum = fold_by_warp(table);
    } else {
      sum = 0;
      for (unsigned slot = threadIdx.x; slot < gridDim.x; slot += blockDim.x) sum += table[slot];
      sum = sum_of_block(sum, partials[1]);
    }
    weather.use(words);
    excess = sum - gridDim.x * blockDim.x;
  }
  if (excess != 0) words[FAULT] = 1;
}

// Each block's total goes to one of two tables. After one barrier its first warp, or else all, add up the earlier blocks' and everyone's.
template <bool ALL_WARPS> KERNEL_FOR(1) scans(int rounds, unsigned* words, float*) {
  __shared__ unsigned totals[32];
  __shared__ uint2 found[32];
  const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32, warps = blockDim.x / 32, readers = ALL_WARPS ? warps : 1;
  unsigned expected = (blockIdx.x + gridDim.x) * blockDim.x + threadIdx.x + 1, excess = 0;
  for (int round = 0; round < rounds; round++) {
    unsigned *table = words + round % 2 * 8192, running = excess + 1;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      unsigned below = __shfl_up_sync(WHOLE_WARP, running, distance);
      if (lane >= distance) running += below;
    }
    if (lane == 31) totals[warp] = running;
    __syncthreads();
    unsigned total = lane < warps ? totals[lane] : 0;
    running += count_of_warp(lane < warp ? total : 0);
    if (warp == 0) total = count_of_warp(total);
    if (threadIdx.x == 0) table[blockIdx.x] = total;
    cg::this_grid().sync();
    if (warp < readers) {
      uint2 sums = {};
      for (unsigned first = threadIdx.x; first < gridDim.x; first += 160 * readers) {
#pragma unroll
        for (unsigned slot = first, step = 0; step < 5; step++, slot += 32 * readers) {
          unsigned theirs = slot < gridDim.x ? table[slot] : 0;
          sums.x += slot < blockIdx.x ? theirs : 0, sums.y += theirs;
        }
      }
      sums = {count_of_warp(sums.x), count_of_warp(sums.y)};
      if (lane == 0) found[warp] = sums;
    }
    __syncthreads();
    uint2 sums = found[ALL_WARPS ? lane : 0];
    if (ALL_WARPS) sums = {count_of_warp(lane < warps ? sums.x : 0), count_of_warp(lane < warps ? sums.y : 0)};
    excess = running + sums.x + sums.y - expected;
  }
  if (excess != 0) words[FAULT] = 1;
}

template <bool RELAY, int BLOCKS> KERNEL_FOR(BLOCKS) maxima(int rounds, unsigned* words, float*) {
  unsigned me = blockIdx.x * blockDim.x + threadIdx.x;
  float largest = -100;
  for (int round = 0; round < rounds; round++)
    largest = max_of_grid<RELAY>(me == round * 37u % 4096 ? largest + 1 : largest, words, round);
  if (largest != rounds - 100) words[FAULT] = 1;
}

// The larger key of 64 bits has the larger value, or else the lower index.
__device__ inline uint2 best_of_warp(uint2 key) {
  unsigned high = max_of_warp(key.y);
  return {max_of_warp(key.y == high ? key.x : 0), high};
}

// As max_of_grid, in words of 64 bits.
template <bool RELAY> KERNEL_FOR(1) arg_maxima(int rounds, unsigned* words, float*) {
  __shared__ uint2 keys[32], relayed;
  unsigned me = blockIdx.x * blockDim.x + threadIdx.x;
  float largest = -100;
  bool wrong = false;
  for (int round = 0; round < rounds; round++) {
    unsigned raised = round * 37u % 4096;
    uint2 *result = (uint2*)words + 32 * (round & 3), key = best_of_warp({~me, key_of(me == raised ? largest + 1 : largest)});
    if (threadIdx.x % 32 == 0) keys[threadIdx.x / 32] = key;
    __syncthreads();
    if (threadIdx.x < 32) key = best_of_warp(threadIdx.x < blockDim.x / 32 ? keys[threadIdx.x] : uint2{});
    if (threadIdx.x == 0) atomicMax((unsigned long long*)result, (unsigned long long)key.y << 32 | key.x);
    if (me == 0) ((uint2*)words)[32 * (round + 1 & 3)] = {};
    cg::this_grid().sync();
    if (RELAY && threadIdx.x == 0) relayed = __ldcg(result);
    if (RELAY) __syncthreads();
    key = RELAY ? relayed : *result;
    largest = float_of(key.y), wrong |= ~key.x != raised;
  }
  if (wrong || largest != rounds - 100) words[FAULT] = 1;
}

static float run(std::initializer_list<Persistent> variants, Request request) {
  if (request.variant >= int(variants.size())) return NO_SUCH_VARIANT;
  return cooperative_microseconds(variants.begin()[request.variant], request, floats(1, 1 << 20));
}

extern "C" float barrier(Request request) { return run({barriers}, request); }
extern "C" float barrier_payload(Request request) { return run({payload}, request); }
template <class T, bool BAD> static float sum_in(Request request) {
  return run({sums<T, FIRST_WARP, 1, BAD>, sums<T, EVERY_WARP, 1, BAD>, sums<T, WHOLE_BLOCK, 1, BAD>,
              sums<T, FIRST_WARP, 2, BAD>, sums<T, EVERY_WARP, 2, BAD>, sums<T, WHOLE_BLOCK, 2, BAD>}, request);
}
extern "C" float sum(Request request) { return (is_bad(request) ? sum_in<float, true> : sum_in<float, false>)(request); }
extern "C" float wide_sum(Request request) { return sum_in<double, false>(request); }
extern "C" float scan(Request request) { return run({scans<false>, scans<true>}, request); }
extern "C" float maximum(Request request) {
  return run({maxima<false, 1>, maxima<true, 1>, maxima<false, 2>, maxima<true, 2>}, request);
}
extern "C" float arg_maximum(Request request) { return run({arg_maxima<false>, arg_maxima<true>}, request); }

// For these two, the size is the cycles by which a block is late.
static float run_late(Persistent kernel, Request request) {
  unsigned cycles = request.size;
  must(cudaMemcpyToSymbol(lateness, &cycles, 4));
  return run({kernel}, request);
}
extern "C" float lateness_alone(Request request) { return run_late(spins, request); }
extern "C" float barrier_skewed(Request request) { return run_late(skewed, request); }

extern "C" float barrier_loaded(Request request) {
  floats(1, STREAMED);
  return run({loaded}, request);
}
