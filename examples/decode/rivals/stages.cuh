// The stages of a Llama layer as separate kernels, for programmatic dependent launch. Each starts while earlier ones
// still run, loads all that does not depend on them into registers, and only then waits for its input.
#pragma once
#include <cuda_bf16.h>

#include <cmath>
#include <cstdint>

// SmolLM2-135M's, unless the compiler is given -DSHAPES_360M or -DSHAPES_1B.
#if defined(SHAPES_1B)
constexpr int HIDDEN = 2048, INNER = 8192, HEADS = 32, KV_HEADS = 8, HEAD_DIM = 64;
#elif defined(SHAPES_360M)
constexpr int HIDDEN = 960, INNER = 2560, HEADS = 15, KV_HEADS = 5, HEAD_DIM = 64;
#else
constexpr int HIDDEN = 576, INNER = 1536, HEADS = 9, KV_HEADS = 3, HEAD_DIM = 64;
#endif
constexpr int QUERIES = HEADS * HEAD_DIM, KEYS = KV_HEADS * HEAD_DIM, HALF = HEAD_DIM / 2;
static_assert(HIDDEN % 8 == 0 && INNER % 8 == 0 && HEAD_DIM == 64);

using bf16 = __nv_bfloat16;
using u64 = unsigned long long;
#define DEVICE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
constexpr unsigned ALL_LANES = ~0u;
constexpr int MOST_THREADS = 384;

// Bytes that later kernels will read, to be brought into L2.
struct Range {
  const char* start;
  unsigned per_block, bytes;
};

// What every stage is told.
struct Order {
  Range weights, cache;
  // Whether the next kernel may start at once, or only when this one's input is there.
  bool early;
  // For `load_weights`.
  u64 policy;
  // Equal to nothing, which the compiler cannot know.
  float never = NAN;
};

DEVICE void prefetch(Range range) {
  unsigned from = blockIdx.x * range.per_block;
  if (threadIdx.x == 0 && from < range.bytes)
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(range.start + from),
                 "r"(min(range.per_block, range.bytes - from)));
}
DEVICE void begin(const Order& order) {
  if (order.early) asm volatile("griddepcontrol.launch_dependents;");
}
// ptxas puts off arithmetic until after the wait if it can. It cannot for the values that `prepared` was made from.
DEVICE void await_input(const Order& order, float prepared = 0) {
  prefetch(order.weights), prefetch(order.cache);
  if (prepared == order.never) __trap();
  asm volatile("griddepcontrol.wait;" ::: "memory");
  if (!order.early) asm volatile("griddepcontrol.launch_dependents;");
}

// A chunk is 8 weights. The load is volatile, so that it stays before the wait, and leaves L1 to the activations.
DEVICE uint4 load_chunk(const bf16* at) {
  uint4 v;
  asm volatile("ld.global.L1::no_allocate.v4.u32 {%0,%1,%2,%3}, [%4];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(at) : "memory");
  return v;
}
// The same for a matrix, with the hint that tells L2 how soon to drop it.
DEVICE uint4 load_weights(const bf16* at, u64 policy) {
  uint4 v;
  asm volatile("ld.global.L1::no_allocate.L2::cache_hint.v4.u32 {%0,%1,%2,%3}, [%4], %5;"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(at), "l"(policy) : "memory");
  return v;
}
__global__ void make_policies(u64* policies) {
  asm("createpolicy.fractional.L2::evict_normal.b64 %0, 1.0;" : "=l"(policies[0]));
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policies[1]));
}
struct Eight {
  float at[8];
};
DEVICE Eight widen(uint4 chunk) {
  unsigned words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
  Eight wide;
  UNROLL for (int i = 0; i < 8; i++) wide.at[i] = __uint_as_float(i % 2 ? words[i / 2] & 0xffff0000 : words[i / 2] << 16);
  return wide;
}
DEVICE Eight load_eight(const float* at) {
  float4 a = ((const float4*)at)[0], b = ((const float4*)at)[1];
  return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
}
DEVICE Eight load_eight(const bf16* at) { return widen(load_chunk(at)); }
DEVICE Eight load_eight(const bf16* at, u64 policy) { return widen(load_weights(at, policy)); }
DEVICE float dot(const Eight& a, const Eight& b) {
  float sum = a.at[0] * b.at[0];
  UNROLL for (int i = 1; i < 8; i++) sum += a.at[i] * b.at[i];
  return sum;
}
// Over each group of LANES neighbouring lanes.
template <int LANES = 32> DEVICE float sum_lanes(float v) {
  UNROLL for (int bit = 1; bit < LANES; bit *= 2) v += __shfl_xor_sync(ALL_LANES, v, bit);
  return v;
}
// Floats as integers of the same order, and back.
DEVICE int flip(int bits) { return bits ^ (bits >> 31 & 0x7fffffff); }
DEVICE float warp_max(float v) { return __int_as_float(flip(__reduce_max_sync(ALL_LANES, flip(__float_as_int(v))))); }
DEVICE int lane() { return threadIdx.x % 32; }
DEVICE int warp_in_grid() { return (blockIdx.x * blockDim.x + threadIdx.x) / 32; }

// A vector of N, in the registers of a warp.
template <int N> struct Vector {
  static constexpr int CHUNKS = (N + 255) / 256;
  Eight part[CHUNKS];

  Vector() = default;
  template <class T, class... Policy> DEVICE explicit Vector(const T* from, Policy... policy) {
    UNROLL for (int k = 0; k < CHUNKS; k++) {
      int i = k * 256 + lane() * 8;
      part[k] = k < N / 256 || i < N ? load_eight(from + i, policy...) : Eight{};
    }
  }
  DEVICE void scale(const Vector& by) {
    UNROLL for (int k = 0; k < CHUNKS; k++) UNROLL for (int i = 0; i < 8; i++) part[k].at[i] *= by.part[k].at[i];
  }
  DEVICE float digest() const {
    unsigned bits = 0;
    UNROLL for (int k = 0; k < CHUNKS; k++) UNROLL for (int i = 0; i < 8; i++) bits += __float_as_uint(part[k].at[i]);
    return __uint_as_float(bits);
  }
  DEVICE float times(const Vector& other) const {
    float sum = dot(part[0], other.part[0]);
    UNROLL for (int k = 1; k < CHUNKS; k++) sum += dot(part[k], other.part[k]);
    return sum_lanes(sum);
  }
  DEVICE float inverse_rms(float epsilon) const { return rsqrtf(times(*this) * (1.f / N) + epsilon); }
};

// Two rows of a matrix, with the norm's weights folded in.
struct NormedPair {
  Vector<HIDDEN> a, b;

  DEVICE NormedPair(const bf16* first, const bf16* second, const bf16* norm, u64 policy) : a(first, policy), b(second, policy) {
    Vector<HIDDEN> weights(norm);
    a.scale(weights), b.scale(weights);
  }
  DEVICE float digest() const { return a.digest() + b.digest(); }
  DEVICE float2 times(const Vector<HIDDEN>& x, float epsilon) const {
    float scale = x.inverse_rms(epsilon);
    return {a.times(x) * scale, b.times(x) * scale};
  }
};

// A layer's cache is in pages of 32 positions. A page has each head's keys, a row for a position, and then each head's
// values, a column for a position. `element` counts through a position's keys, and then its values.
constexpr int PAGE = 32 * 2 * KEYS;
DEVICE int cached(int position, int element) {
  int key = element / HEAD_DIM * 32 * HEAD_DIM + position % 32 * HEAD_DIM + element % HEAD_DIM;
  return position / 32 * PAGE + (element < KEYS ? key : element * 32 + position % 32);
}

// A choice has the logit above the token's complement, so the highest choice is the best token, or the lowest of equals.
__host__ DEVICE unsigned token_of(u64 choice) { return ~unsigned(choice); }
DEVICE u64 choice_of(float logit, unsigned token) { return u64(flip(__float_as_int(logit)) ^ 0x80000000u) << 32 | ~token; }
DEVICE float activation(float gate, float up) { return __fdividef(gate * up, 1 + __expf(-gate)); }

// What the first stage of a layer is given.
struct Projection {
  const bf16 *norm, *matrix;
  const float2* turns;
  float epsilon;
  int position;
  // The residual, and a vector to clear for `mix`, or null.
  float *x, *cleared;
  bf16 *queries, *cache;
  // The first layer's input is the embedding of the choice, which it also copies to x.
  const u64* choice;
  const bf16* embedding;

  // The first row of a pair that turns together. The other is HALF after it.
  static DEVICE int row_of(int pair) { return pair / HALF * HEAD_DIM + pair % HALF; }
  DEVICE const bf16* embedded() const { return embedding + size_t(token_of(*choice)) * HIDDEN; }
  template <bool FIRST> DEVICE void finish() const {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < HIDDEN && (FIRST || cleared); i += gridDim.x * blockDim.x) {
      if (FIRST) x[i] = embedded()[i];
      if (cleared) cleared[i] = 0;
    }
  }
};

// One element of the queries, keys and values: how it is turned, and where it goes.
// A query is kept as two bf16 that add up to it, QUERIES apart, for the tensor cores.
struct Projected {
  float2 turn;
  bf16* to;
  bool is_query, is_second;

  DEVICE Projected(const Projection& p, int pair, bool is_second) : is_second(is_second) {
    int row = p.row_of(pair) + is_second * HALF;
    is_query = row < QUERIES;
    turn = row < QUERIES + KEYS ? p.turns[pair % HALF] : float2{1, 0};
    if (is_query) turn.x *= rsqrtf(HEAD_DIM), turn.y *= rsqrtf(HEAD_DIM);
    to = is_query ? p.queries + row : p.cache + cached(p.position, row - QUERIES);
  }
  DEVICE float digest() const { return turn.x + turn.y + float(size_t(to)); }
  DEVICE void store(float2 y) const {
    float turned = is_second ? y.y * turn.x + y.x * turn.y : y.x * turn.x - y.y * turn.y;
    bf16 rounded = turned;
    *to = rounded;
    if (is_query) to[QUERIES] = turned - float(rounded);
  }
};

// The norm, Q, K and V, and rotary positions. A warp makes the two elements that turn together.
template <bool FIRST> __global__ void __launch_bounds__(MOST_THREADS, 1) project(Order order, Projection p) {
  begin(order);
  int pair = min(warp_in_grid(), QUERIES / 2 + KEYS - 1), row = p.row_of(pair);
  NormedPair rows(p.matrix + row * HIDDEN, p.matrix + (row + HALF) * HIDDEN, p.norm, order.policy);
  Projected element(p, pair, lane() % 2);
  await_input(order, rows.digest() + element.digest());
  float2 y = rows.times(FIRST ? Vector<HIDDEN>(p.embedded()) : Vector<HIDDEN>(p.x), p.epsilon);
  if (lane() < 2 && pair == warp_in_grid()) element.store(y);
  p.finish<FIRST>();
}

// Multiplies a vector of 32 by 8 columns on the tensor cores. Lane 4g + t gives chunk t of the vector, as a rounded part
// and the rest, and chunk t of column g. It gets the products of columns 2t and 2t + 1.
DEVICE float2 times_columns(uint4 rounded, uint4 rest, uint4 column) {
  float c[4] = {};
  auto add = [&](uint4 a, uint2 b) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
  };
  add({rounded.x, rest.x, rounded.y, rest.y}, {column.x, column.y});
  add({rounded.z, rest.z, rounded.w, rest.w}, {column.z, column.w});
  return {c[0] + c[2], c[1] + c[3]};
}

// Attention: a block takes a head, and a warp a page at a time. The cache must hold finite numbers past `position`.
//
// With ROWS of 0, it writes the result to `out`. Otherwise it does the output projection too, which saves a kernel: several
// blocks repeat a head, every 8 lanes multiply it by ROWS rows of `matrix`, and add to `out` in no fixed order.
template <int ROWS>
__global__ void __launch_bounds__(MOST_THREADS, 1)
    attend(Order order, int position, const bf16* queries, const bf16* cache, const bf16* matrix, float* out) {
  constexpr int WARPS = MOST_THREADS / 32;
  __shared__ __align__(16) float highs[WARPS], totals[WARPS], sums[WARPS][HEAD_DIM], attended[HEAD_DIM];
  begin(order);
  int head = blockIdx.x % HEADS, element = head / (HEADS / KV_HEADS) * HEAD_DIM, last_page = position / 32;
  int warp = threadIdx.x / 32, warps = blockDim.x / 32, g = lane() / 4, t = lane() % 4;
  // The keys are dealt out so that a lane gets the scores of positions 8t to 8t + 7, which is its chunk for the values.
  const bf16* key = cache + cached(32 * warp + g / 2 * 8 + g % 2, element + 8 * t);
  const bf16* value = cache + cached(32 * warp + 8 * t, KEYS + element + g);
  // Or the compiler works them out again after the wait.
  asm volatile("" : "+l"(key), "+l"(value));
  uint4 keys[4][2], values[8];
  auto load = [&] {
    UNROLL for (int j = 0; j < 8; j++) keys[j / 2][j % 2] = load_chunk(key + j / 2 * 2 * HEAD_DIM + j % 2 * 32);
    UNROLL for (int j = 0; j < 8; j++) values[j] = load_chunk(value + j * 8 * 32);
  };
  // Earlier pages are complete: see `choose`.
  if (warp < last_page) load();
  int row = (blockIdx.x / HEADS * blockDim.x + threadIdx.x) / 8 * ROWS;
  uint4 rows[ROWS ? ROWS : 1];
  UNROLL for (int r = 0; r < ROWS; r++) rows[r] = load_weights(matrix + min(row + r, HIDDEN - 1) * QUERIES + head * HEAD_DIM + lane() % 8 * 8, order.policy);
  await_input(order, float(size_t(key) ^ size_t(value)));
  uint4 query[2][2];
  UNROLL for (int j = 0; j < 4; j++) query[j / 2][j % 2] = *(const uint4*)(queries + j % 2 * QUERIES + head * HEAD_DIM + j / 2 * 32 + 8 * t);

  float high = -1e30f, total = 0;
  float2 sum = {};
  for (int page = warp; page <= last_page; page += warps, key += warps * PAGE, value += warps * PAGE) {
    if (page != warp || page == last_page) load();
    float scores[8], highest = high;
    UNROLL for (int j = 0; j < 4; j++) {
      float2 a = times_columns(query[0][0], query[0][1], keys[j][0]), b = times_columns(query[1][0], query[1][1], keys[j][1]);
      scores[2 * j] = a.x + b.x, scores[2 * j + 1] = a.y + b.y;
    }
    UNROLL for (int i = 0; i < 8; i++) {
      if (page * 32 + 8 * t + i > position) scores[i] = -INFINITY;
      highest = fmaxf(highest, scores[i]);
    }
    highest = warp_max(highest);
    float fade = __expf(high - highest);
    high = highest, total *= fade;
    unsigned rounded[4], rest[4];
    UNROLL for (int j = 0; j < 4; j++) {
      float a = __expf(scores[2 * j] - high), b = __expf(scores[2 * j + 1] - high);
      __nv_bfloat162 pair = __floats2bfloat162_rn(a, b), left = __floats2bfloat162_rn(a - __low2float(pair), b - __high2float(pair));
      total += a + b, rounded[j] = reinterpret_cast<unsigned&>(pair), rest[j] = reinterpret_cast<unsigned&>(left);
    }
    UNROLL for (int j = 0; j < 8; j++) {
      float2 part = times_columns({rounded[0], rounded[1], rounded[2], rounded[3]}, {rest[0], rest[1], rest[2], rest[3]}, values[j]);
      if (j == g) sum = {sum.x * fade + part.x, sum.y * fade + part.y};
    }
  }
  total = sum_lanes<4>(total);
  ((float2*)sums[warp])[lane()] = sum;
  if (lane() == 0) highs[warp] = high, totals[warp] = total;
  __syncthreads();

  if (threadIdx.x < HEAD_DIM) {
    high = lane() < warps ? highs[lane()] : -INFINITY;
    float fade = __expf(high - warp_max(high)), result = 0;
    total = sum_lanes<16>(lane() < warps ? totals[lane()] * fade : 0);
    UNROLL for (int w = 0; w < WARPS; w++) result += __shfl_sync(ALL_LANES, fade, w) * (w < warps ? sums[w][threadIdx.x] : 0);
    (ROWS ? attended : out + head * HEAD_DIM)[threadIdx.x] = __fdividef(result, __shfl_sync(ALL_LANES, total, 0));
  }
  if (ROWS == 0) return;
  __syncthreads();
  Eight part = load_eight(attended + lane() % 8 * 8);
  float mine = 0;
  UNROLL for (int r = 0; r < ROWS; r++) {
    float product = sum_lanes<8>(dot(widen(rows[r]), part));
    if (lane() % 8 == r) mine = product;
  }
  if (lane() % 8 < ROWS && row + lane() % 8 < HIDDEN) atomicAdd(out + row + lane() % 8, mine);
}

// The output projection or the MLP's last matrix, added to x. A warp makes ROWS elements.
template <int N, int ROWS>
__global__ void __launch_bounds__(MOST_THREADS, 1) add_product(Order order, const bf16* matrix, const float* input, float* x) {
  begin(order);
  int row = min(warp_in_grid() * ROWS, HIDDEN - ROWS);
  bool writes = lane() < ROWS && row == warp_in_grid() * ROWS;
  Vector<N> rows[ROWS];
  UNROLL for (int r = 0; r < ROWS; r++) rows[r] = Vector<N>(matrix + (row + r) * N, order.policy);
  await_input(order, rows[0].digest() + rows[ROWS - 1].digest());
  Vector<N> vector(input);
  float mine = 0;
  UNROLL for (int r = 0; r < ROWS; r++) {
    float product = rows[r].times(vector);
    if (lane() == r) mine = product;
  }
  // One lane adds to each element, so this is repeatable. It saves the load.
  if (writes) atomicAdd(x + row + lane(), mine);
}

// The norm, the gate and up matrices, and the activation. A warp makes ROWS elements.
template <int ROWS>
__global__ void __launch_bounds__(MOST_THREADS, 1)
    gate(Order order, const bf16* norm, const bf16* matrices, float epsilon, const float* x, float* inner) {
  static_assert(ROWS <= 2);
  begin(order);
  int row = min(warp_in_grid() * ROWS, INNER - ROWS);
  const bf16* at = matrices + row * HIDDEN;
  NormedPair first(at, at + INNER * HIDDEN, norm, order.policy);
  NormedPair last = ROWS == 1 ? first : NormedPair(at + HIDDEN, at + (INNER + 1) * HIDDEN, norm, order.policy);
  await_input(order, first.digest() + last.digest());
  Vector<HIDDEN> vector(x);
  float2 y = first.times(vector, epsilon);
  if (ROWS == 2) {
    float2 second = last.times(vector, epsilon);
    if (lane() == 1) y = second;
  }
  if (lane() < ROWS && row == warp_in_grid() * ROWS) inner[row + lane()] = activation(y.x, y.y);
}

// The whole MLP, which saves a kernel. A warp makes ROWS elements of the inner vector, and the block multiplies its share by
// `down`, which is transposed. The blocks add to `out`, which is zero, in no fixed order. The first adds x too.
template <int ROWS>
__global__ void __launch_bounds__(MOST_THREADS, 1)
    mix(Order order, const bf16* norm, const bf16* matrices, float epsilon, const float* x, float* out) {
  constexpr int SHARE = ROWS * MOST_THREADS / 32, WORDS = HIDDEN / 2 <= MOST_THREADS ? 1 : 2;
  static_assert(ROWS <= 2 && INNER % ROWS == 0);
  __shared__ __align__(16) float inner[SHARE];
  begin(order);
  int row = min(warp_in_grid() * ROWS, INNER - ROWS), column = min(int(threadIdx.x) * 2 * WORDS, HIDDEN - 2 * WORDS);
  const bf16* at = matrices + row * HIDDEN;
  NormedPair first(at, at + INNER * HIDDEN, norm, order.policy);
  NormedPair last = ROWS == 1 ? first : NormedPair(at + HIDDEN, at + (INNER + 1) * HIDDEN, norm, order.policy);
  unsigned down[SHARE][WORDS];
  UNROLL for (int r = 0; r < SHARE; r++) UNROLL for (int k = 0; k < WORDS; k++) {
    at = matrices + (2 * INNER + min(int(blockIdx.x) * SHARE + r, INNER - 1)) * HIDDEN + column + 2 * k;
    asm volatile("ld.global.L2::cache_hint.u32 %0, [%1], %2;" : "=r"(down[r][k]) : "l"(at), "l"(order.policy) : "memory");
  }
  await_input(order, first.digest() + last.digest());
  Vector<HIDDEN> vector(x);
  float sums[2 * WORDS];
  UNROLL for (int k = 0; k < 2 * WORDS; k++) sums[k] = blockIdx.x ? 0 : x[column + k];
  float2 y = first.times(vector, epsilon);
  if (ROWS == 2) {
    float2 second = last.times(vector, epsilon);
    if (lane() == 1) y = second;
  }
  if (lane() < ROWS) inner[threadIdx.x / 32 * ROWS + lane()] = row == warp_in_grid() * ROWS ? activation(y.x, y.y) : 0;
  __syncthreads();
  if (column != threadIdx.x * 2 * WORDS) return;
  UNROLL for (int r = 0; r < SHARE; r++) UNROLL for (int k = 0; k < 2 * WORDS; k++)
    sums[k] += inner[r] * __uint_as_float(k % 2 ? down[r][k / 2] & 0xffff0000 : down[r][k / 2] << 16);
  if constexpr (WORDS == 1) atomicAdd((float2*)(out + column), float2{sums[0], sums[1]});
  else atomicAdd((float4*)(out + column), float4{sums[0], sums[1], sums[2], sums[3]});
}

// The final norm, the logits, and the best token. A warp keeps ROWS rows in flight. `logits` may be null.
//
// It never lets the next kernel start early. So no kernel of the next token starts before this token's layers have ended,
// and `attend` may read their keys and values before its wait.
template <int ROWS>
__global__ void __launch_bounds__(MOST_THREADS)
    choose(Order order, const bf16* norm, const bf16* matrix, int vocabulary, float epsilon, const float* x, float* logits,
           u64* choice) {
  using Row = Vector<HIDDEN>;
  __shared__ u64 bests[MOST_THREADS / 32];
  order.early = false;
  uint4 rows[ROWS][Row::CHUNKS] = {};
  auto load = [&](int first) {
    UNROLL for (int r = 0; r < ROWS; r++) UNROLL for (int k = 0; k < Row::CHUNKS; k++) {
      int i = k * 256 + lane() * 8;
      if (first + r < vocabulary && i < HIDDEN) rows[r][k] = load_weights(matrix + size_t(first + r) * HIDDEN + i, order.policy);
    }
  };
  int first = warp_in_grid() * ROWS, stride = gridDim.x * blockDim.x / 32 * ROWS;
  load(first);
  Row weights(norm);
  await_input(order);
  Row vector(x);
  float scale = vector.inverse_rms(epsilon);
  vector.scale(weights);
  u64 best = 0;
  for (; first < vocabulary; first += stride) {
    float sums[ROWS] = {};
    UNROLL for (int r = 0; r < ROWS; r++) UNROLL for (int k = 0; k < Row::CHUNKS; k++) sums[r] += dot(widen(rows[r][k]), vector.part[k]);
    load(first + stride);
    UNROLL for (int r = 0; r < ROWS; r++) {
      float logit = sum_lanes(sums[r]) * scale;
      if (first + r >= vocabulary) continue;
      best = max(best, choice_of(logit, first + r));
      if (logits && lane() == 0) logits[first + r] = logit;
    }
  }
  if (lane() == 0) bests[threadIdx.x / 32] = best;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int w = 1; w < blockDim.x / 32; w++) best = max(best, bests[w]);
    atomicMax(choice, best);
  }
}

// Stands for `choose` after a token of the prompt.
__global__ void separate(Order order) { await_input(order); }
