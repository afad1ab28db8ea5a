// The stages of stages.cuh for long rows, where memory is the limit. A whole block takes a few rows, which stay as bf16 until
// they are used, so a multiprocessor has many more bytes in flight.
#pragma once
#include "stages.cuh"

// A thread has one chunk of the residual.
constexpr int ROW_THREADS = (HIDDEN / 8 + 31) / 32 * 32;

// ROWS rows of N, in the registers of a block. ROWS is a power of two, up to 16.
template <int N, int ROWS> struct BlockRows {
  static constexpr int CHUNKS = (N / 8 + ROW_THREADS - 1) / ROW_THREADS;
  uint4 weights[ROWS][CHUNKS];
  Eight gains;

  static DEVICE int column(int k) { return (k * ROW_THREADS + threadIdx.x) * 8; }
  static DEVICE bool has(int k) { return (k + 1) * ROW_THREADS * 8 <= N || column(k) < N; }

  template <class F> DEVICE BlockRows(u64 policy, F row, const bf16* norm = nullptr) {
    UNROLL for (int r = 0; r < ROWS; r++) UNROLL for (int k = 0; k < CHUNKS; k++)
      weights[r][k] = has(k) ? load_weights(row(r) + column(k), policy) : uint4{};
    gains = widen(norm && has(0) ? *(const uint4*)(norm + column(0)) : uint4{});
  }

  // Every thread calls it. In the first warp, lane n gets the product of row n % ROWS with x, or with its norm.
  template <bool NORMED, class T> DEVICE float times(const T* x, float epsilon = 0) const {
    constexpr int WARPS = ROW_THREADS / 32;
    __shared__ float partials[WARPS][ROWS], squares[WARPS];
    Eight vector[CHUNKS];
    UNROLL for (int k = 0; k < CHUNKS; k++) vector[k] = has(k) ? load_eight(x + column(k)) : Eight{};
    if (NORMED) {
      squares[threadIdx.x / 32] = sum_lanes(dot(vector[0], vector[0]));
      UNROLL for (int i = 0; i < 8; i++) vector[0].at[i] *= gains.at[i];
    }
    float sums[ROWS] = {};
    UNROLL for (int r = 0; r < ROWS; r++) UNROLL for (int k = 0; k < CHUNKS; k++) sums[r] += dot(widen(weights[r][k]), vector[k]);
    // At each step a lane keeps half of its rows, and hands the others over.
    UNROLL for (int half = ROWS / 2; half; half /= 2) UNROLL for (int r = 0; r < half; r++) {
      float kept = lane() & half ? sums[half + r] : sums[r], given = lane() & half ? sums[r] : sums[half + r];
      sums[r] = kept + __shfl_xor_sync(ALL_LANES, given, half);
    }
    UNROLL for (int bit = ROWS; bit < 32; bit *= 2) sums[0] += __shfl_xor_sync(ALL_LANES, sums[0], bit);
    if (lane() < ROWS) partials[threadIdx.x / 32][lane()] = sums[0];
    __syncthreads();
    float product = 0, total = 0;
    if (threadIdx.x < 32) UNROLL for (int w = 0; w < WARPS; w++) product += partials[w][lane() % ROWS], total += NORMED ? squares[w] : 0;
    return NORMED ? product * rsqrtf(total * (1.f / N) + epsilon) : product;
  }
};

template <bool FIRST, int ROWS> __global__ void __launch_bounds__(ROW_THREADS) project_by_block(Order order, Projection p) {
  begin(order);
  int first = blockIdx.x * ROWS / 2;
  BlockRows<HIDDEN, ROWS> rows(order.policy, [&](int r) { return p.matrix + (p.row_of(first + r / 2) + r % 2 * HALF) * HIDDEN; }, p.norm);
  Projected element(p, first + lane() % ROWS / 2, lane() % 2);
  await_input(order);
  float own = FIRST ? rows.template times<true>(p.embedded(), p.epsilon) : rows.template times<true>(p.x, p.epsilon);
  float other = __shfl_xor_sync(ALL_LANES, own, 1);
  if (threadIdx.x < ROWS) element.store(lane() % 2 ? float2{other, own} : float2{own, other});
  p.finish<FIRST>();
}

template <int N, int ROWS>
__global__ void __launch_bounds__(ROW_THREADS) add_product_by_block(Order order, const bf16* matrix, const float* input, float* x) {
  begin(order);
  BlockRows<N, ROWS> rows(order.policy, [&](int r) { return matrix + (blockIdx.x * ROWS + r) * N; });
  await_input(order);
  float product = rows.template times<false>(input);
  if (threadIdx.x < ROWS) atomicAdd(x + blockIdx.x * ROWS + threadIdx.x, product);
}

template <int ROWS>
__global__ void __launch_bounds__(ROW_THREADS)
    gate_by_block(Order order, const bf16* norm, const bf16* matrices, float epsilon, const float* x, float* inner) {
  begin(order);
  int first = blockIdx.x * ROWS / 2;
  BlockRows<HIDDEN, ROWS> rows(order.policy, [&](int r) { return matrices + (r % 2 * INNER + first + r / 2) * HIDDEN; }, norm);
  await_input(order);
  float own = rows.template times<true>(x, epsilon), up = __shfl_xor_sync(ALL_LANES, own, 1);
  if (threadIdx.x < ROWS && lane() % 2 == 0) inner[first + lane() / 2] = activation(own, up);
}

// As `choose`, it never lets the next kernel start early.
template <int ROWS>
__global__ void __launch_bounds__(ROW_THREADS)
    choose_by_block(Order order, const bf16* norm, const bf16* matrix, int vocabulary, float epsilon, const float* x,
                    float* logits, u64* choice) {
  order.early = false;
  auto token = [&](int r) { return min(int(blockIdx.x) * ROWS + r, vocabulary - 1); };
  BlockRows<HIDDEN, ROWS> rows(order.policy, [&](int r) { return matrix + size_t(token(r)) * HIDDEN; }, norm);
  await_input(order);
  float logit = rows.template times<true>(x, epsilon);
  if (threadIdx.x >= 32) return;
  if (logits && lane() < ROWS) logits[token(lane())] = logit;
  u64 best = choice_of(logit, token(lane() % ROWS));
  UNROLL for (int bit = 1; bit < ROWS; bit *= 2) best = max(best, __shfl_xor_sync(ALL_LANES, best, bit));
  if (lane() == 0) atomicMax(choice, best);
}
