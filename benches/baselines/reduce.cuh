// Block reductions for the baselines, and the grid-wide maximum by an atomic and one grid.sync().
#pragma once
#include "common.cuh"
#include <climits>

constexpr unsigned WHOLE_WARP = 0xffffffff;

template <class T> __device__ inline T sum_of_warp(T value) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) value += __shfl_xor_sync(WHOLE_WARP, value, distance);
  return value;
}

__device__ inline unsigned count_of_warp(unsigned count) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(WHOLE_WARP, count);
#else
  return sum_of_warp(count);
#endif
}

// Unsigned keys in the order of the floats, so that atomicMax and redux take any sign.
__device__ inline unsigned key_of(float value) {
  unsigned bits = __float_as_uint(value);
  return bits ^ (int(bits) >> 31 | 1u << 31);
}

__device__ inline float float_of(unsigned key) { return __uint_as_float(key ^ (int(~key) >> 31 | 1u << 31)); }

__device__ inline unsigned max_of_warp(unsigned key) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(WHOLE_WARP, key);
#else
  for (int distance = 1; distance < 32; distance *= 2) key = max(key, __shfl_xor_sync(WHOLE_WARP, key, distance));
  return key;
#endif
}

// Raises *result to the block's maximum.
__device__ inline void raise_by_block(float value, unsigned* result) {
  __shared__ unsigned keys[32];
  unsigned key = max_of_warp(key_of(value));
  if (threadIdx.x % 32 == 0) keys[threadIdx.x / 32] = key;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  key = max_of_warp(threadIdx.x < blockDim.x / 32 ? keys[threadIdx.x] : 0);
  if (threadIdx.x == 0) atomicMax(result, key);
}

// Four words take turns, so that one can be cleared while another is still being read. With RELAY,
// one thread of a block reads the result for the rest.
template <bool RELAY> __device__ inline float max_of_grid(float value, unsigned* words, int round) {
  unsigned* result = words + 64 * (round & 3);
  raise_by_block(value, result);
  if (blockIdx.x == 0 && threadIdx.x == 0) words[64 * (round + 1 & 3)] = 0;
  cg::this_grid().sync();
  if (!RELAY) return float_of(*result);
  __shared__ unsigned relayed;
  if (threadIdx.x == 0) relayed = __ldcg(result);
  __syncthreads();
  return float_of(relayed);
}
