// The rival of benches/jobs/src/attention.rs, for 32 heads. Its buffers are the queries, keys and values, the partial
// results and the output.
#include "job.cuh"
#include <cfloat>
#include <cuda_fp16.h>

namespace {

constexpr int PART = 132;
struct alignas(16) H8 { __half h[8]; };

__device__ __forceinline__ float3 merge(const float* parts, int count, int d) {
  float top = -FLT_MAX, sum = 0, weight = 0;
  for (int p = 0; p < count; p++) top = fmaxf(top, parts[p * PART + 128]);
  for (int p = 0; p < count; p++) {
    float e = __expf(parts[p * PART + 128] - top);
    sum = fmaf(e, parts[p * PART + d], sum), weight = fmaf(e, parts[p * PART + 129], weight);
  }
  return {sum, top, weight};
}

// With `counts`, each head's last block combines. Without, `combine` follows by dependent launch.
__global__ __launch_bounds__(256, 2) void partial(const H8* __restrict__ queries, const uint4* __restrict__ keys,
    const uint4* __restrict__ values, int length, int splits, float* parts, unsigned* counts, float* out) {
  __shared__ float near[16 * PART];
  int me = threadIdx.x, lane = me % 16, span = length / splits, head = blockIdx.x / splits;
  let_next_launch_start();
  wait_for_last_launch();
  H8 half = queries[head * 16 + lane];
  float q[8], sums[8] = {}, top = -FLT_MAX, weight = 0;
  UNROLL for (int c = 0; c < 8; c++) q[c] = float(half.h[c]) * 0.088388348f;
  for (int at = blockIdx.x * span; at < (blockIdx.x + 1) * span; at += 64) {
    H8 k[4], v[4];
    float s[4] = {}, old = top;
    UNROLL for (int u = 0; u < 4; u++) (uint4&)k[u] = keys[(at + u * 16) * 16 + me];
    UNROLL for (int u = 0; u < 4; u++) (uint4&)v[u] = values[(at + u * 16) * 16 + me];
    UNROLL for (int u = 0; u < 4; u++) {
      UNROLL for (int c = 0; c < 8; c++) s[u] = fmaf(q[c], float(k[u].h[c]), s[u]);
      UNROLL for (int bit = 8; bit; bit /= 2) s[u] += __shfl_xor_sync(~0u, s[u], bit);
      top = fmaxf(top, s[u]);
    }
    float shrink = __expf(old - top);
    weight *= shrink;
    UNROLL for (int c = 0; c < 8; c++) sums[c] *= shrink;
    UNROLL for (int u = 0; u < 4; u++) {
      float e = __expf(s[u] - top);
      weight += e;
      UNROLL for (int c = 0; c < 8; c++) sums[c] = fmaf(e, float(v[u].h[c]), sums[c]);
    }
  }
  UNROLL for (int c = 0; c < 8; c++) near[me / 16 * PART + lane * 8 + c] = sums[c];
  if (lane == 0) near[me / 16 * PART + 128] = top, near[me / 16 * PART + 129] = weight;
  __syncthreads();
  if (me < 128) {
    float3 m = merge(near, 16, me);
    parts[blockIdx.x * PART + me] = m.x;
    if (me == 0) parts[blockIdx.x * PART + 128] = m.y, parts[blockIdx.x * PART + 129] = m.z;
  }
  if (!counts) return;
  __syncthreads();
  bool last = false;
  if (me == 0) __threadfence(), last = atomicInc(counts + head * 32, splits - 1) == splits - 1, __threadfence();
  if (__syncthreads_or(last) && me < 128) {
    float3 m = merge(parts + head * splits * PART, splits, me);
    out[head * 128 + me] = m.x / m.z;
  }
}

__global__ void combine(const float* parts, int splits, float* out) {
  let_next_launch_start();
  wait_for_last_launch();
  float3 m = merge(parts + blockIdx.x * splits * PART, splits, threadIdx.x);
  out[blockIdx.x * 128 + threadIdx.x] = m.x / m.z;
}

}  // namespace

// The size is the number of positions.
extern "C" float job_attention(Request request) {
  if (request.variant > 3) return NO_SUCH_VARIANT;
  int splits = 4 << request.variant / 2;
  unsigned* counts = request.variant % 2 ? scratch() : nullptr;
  return graph_microseconds(request.rounds, [&] {
    launch(partial, 32 * splits, 256, has_dependent_launch(), buffer<const H8>(0), buffer<const uint4>(1),
           buffer<const uint4>(2), int(request.size), splits, buffer(3), counts, buffer(4));
    if (!counts) launch(combine, 32, 128, has_dependent_launch(), buffer<const float>(3), splits, buffer(4));
  });
}
