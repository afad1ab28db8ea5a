// The rival of benches/jobs/src/gru.rs. Its buffers are the weights, the gates and the output.
#include "job.cuh"

void* job_buffers[8];

namespace {

// Sums each of N values over the warp. Lane l gets the sum of element l / (32 / N).
template <int N> __device__ __forceinline__ float fold_lanes(float (&v)[N]) {
  UNROLL for (int step = 0; step < 5; step++) {
    int bit = 16 >> step, half = N >> (step + 1);
    if (half == 0) v[0] += __shfl_xor_sync(~0u, v[0], bit);
    UNROLL for (int i = 0; i < N / 2; i++) if (i < half) {
      bool up = threadIdx.x & bit;
      float a = v[i], b = v[i + half];
      v[i] = (up ? b : a) + __shfl_xor_sync(~0u, up ? a : b, bit);
    }
  }
  return v[0];
}

__device__ __forceinline__ float dot4(float4 a, float4 b, float s) {
  return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, s))));
}

__device__ float sigmoid(float x) {
  x = 1.f + __expf(-x);
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Steps t0 to t1: with grid.sync() between them, or if DEPENDENT, one step to a launch.
template <int K, int B, bool DEPENDENT> __global__ __launch_bounds__(256)
void gru(const float4* __restrict__ weights, const float* __restrict__ gates, float* out, int t0, int t1) {
  constexpr int H = 128 * K, RUNS = H * B / 4, EACH = (RUNS + 255) / 256;
  __shared__ float4 h[RUNS];
  int me = threadIdx.x, lane = me % 32, unit = blockIdx.x * 8 + me / 32, batch = lane / (32 / B);
  if (DEPENDENT) let_next_launch_start();
  float4 w[3][K];
  UNROLL for (int g = 0; g < 3; g++)
    UNROLL for (int k = 0; k < K; k++) w[g][k] = weights[(g * H + unit) * (H / 4) + k * 32 + lane];
  float next[3], x[3], mine = 0;
  UNROLL for (int g = 0; g < 3; g++) next[g] = gates[((t0 * B + batch) * 3 + g) * H + unit];
  if (DEPENDENT) wait_for_last_launch();
  for (int t = t0; t < t1; t++) {
    uint4 got[EACH] = {};
    const uint4* last = (const uint4*)out + (t - 1) * RUNS;
    if (t > 0 && me < RUNS) UNROLL for (int i = 0; i < EACH; i++) got[i] = __ldcg(last + i * 256 + me);
    UNROLL for (int i = 0; i < EACH; i++) if (me < RUNS) ((uint4*)h)[i * 256 + me] = got[i];
    __syncthreads();
    if (DEPENDENT) mine = ((float*)h)[batch * H + unit];
    UNROLL for (int g = 0; g < 3; g++) x[g] = next[g], next[g] = gates[(((t + 1) * B + batch) * 3 + g) * H + unit];
    float acc[3][B] = {};
    UNROLL for (int b = 0; b < B; b++)
      UNROLL for (int k = 0; k < K; k++) {
        float4 v = h[(b * K + k) * 32 + lane];
        UNROLL for (int g = 0; g < 3; g++) acc[g][b] = dot4(w[g][k], v, acc[g][b]);
      }
    float r = sigmoid(x[0] + fold_lanes(acc[0])), z = sigmoid(x[1] + fold_lanes(acc[1]));
    float n = 2 * sigmoid(2 * (x[2] + r * fold_lanes(acc[2]))) - 1;
    mine = n + z * (mine - n);
    if (lane % (32 / B) == 0) __stcg(out + (t * B + batch) * H + unit, mine);
    if (!DEPENDENT) cg::this_grid().sync();
  }
}

template <int K, int B> float run(Request request) {
  const float4* weights = buffer<float4>(0);
  const float* gates = buffer(1);
  if (request.variant == 0) return cooperative(gru<K, B, false>, 16 * K, 256, weights, gates, buffer(2), 0, request.rounds);
  if (request.variant > 1) return NO_SUCH_VARIANT;
  int t = 0;
  return graph_microseconds(request.rounds, [&] {
    launch(gru<K, B, true>, 16 * K, 256, has_dependent_launch(), weights, gates, buffer(2), t, t + 1);
    t++;
  });
}

}  // namespace

// The size is the batch times the hidden units, which are 8 to a block.
extern "C" float job_gru(Request request) {
  bool one = request.size == 8 * request.blocks;
  if (request.blocks == 64) return one ? run<4, 1>(request) : run<4, 8>(request);
  return one ? run<8, 1>(request) : run<8, 8>(request);
}
