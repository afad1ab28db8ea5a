// All-gathers and repeatable all-reduces of vectors: the twins of those in tests/kernels/src/exchanges.rs.
#include "reduce.cuh"
#include "weather.cuh"

// The blocks are a constant, so that every index folds. On a card with fewer multiprocessors the rows are skipped.
constexpr int BLOCKS = 132;

// A vector from global to shared memory, with all of a thread's loads in flight together.
template <int LEN, int THREADS> __device__ inline void take(const float* from, float* to) {
  constexpr int TURNS = (LEN / 4 + THREADS - 1) / THREADS;
  float4 runs[TURNS];
#pragma unroll
  for (int turn = 0, i = threadIdx.x; turn < TURNS; turn++, i += THREADS)
    if (i < LEN / 4) runs[turn] = __ldcg((const float4*)from + i);
#pragma unroll
  for (int turn = 0, i = threadIdx.x; turn < TURNS; turn++, i += THREADS)
    if (i < LEN / 4) ((float4*)to)[i] = runs[turn];
  __syncthreads();
}

// Two copies of the vector take turns.
template <int LEN, int THREADS, bool BAD> __device__ inline void gather_round(float* copies, float* x, int round) {
  take<LEN, THREADS>(copies + round % 2 * LEN, x);
  Weather<BAD, THREADS>::dawdle(round, BLOCKS);
  unsigned i = blockIdx.x * (LEN / BLOCKS) + threadIdx.x;
  if (threadIdx.x < LEN / BLOCKS) copies[~round % 2u * LEN + i] = x[(i * 7 + 1) % LEN] + 1;
}

template <int LEN, int THREADS, bool BAD> static __global__ __launch_bounds__(THREADS) void gather_once(float* copies, int round) {
  __shared__ __align__(16) float x[LEN];
  Weather<BAD, THREADS, 384> weather(round);
  follow_last_launch();
  gather_round<LEN, THREADS, BAD>(copies, x, round);
  weather.use((unsigned*)copies);
}

template <int LEN, int THREADS, bool BAD>
static __global__ __launch_bounds__(THREADS) void gathers(int rounds, unsigned* words, float*) {
  __shared__ __align__(16) float x[LEN];
  for (int round = 0; round < rounds; round++) {
    Weather<BAD, THREADS, 384> weather(round);
    gather_round<LEN, THREADS, BAD>((float*)words, x, round);
    cg::this_grid().sync();
    weather.use(words);
  }
  if (x[threadIdx.x] != rounds - 1) words[FAULT] = 1;
}

// The forms are a graph, a graph with dependent launch, and cooperative groups.
template <int LEN, int THREADS, bool BAD> static float gather_in(int form, Request request) {
  request.blocks = BLOCKS, request.threads = THREADS;
  if (form == 2) return cooperative_microseconds(gathers<LEN, THREADS, BAD>, request, nullptr);
  if (form == 1 && !has_dependent_launch()) return UNSUITED;
  float* copies = (float*)scratch();
  int round = 0;
  return graph_microseconds(request.rounds, [&] { launch(gather_once<LEN, THREADS, BAD>, BLOCKS, THREADS, form, copies, round++); });
}

template <int LEN, bool BAD> static float gather_of(Request request) {
  decltype(&gather_in<LEN, 128, BAD>) sizes[] = {gather_in<LEN, 128, BAD>, gather_in<LEN, 256, BAD>, gather_in<LEN, 384, BAD>};
  return request.variant < 9 ? sizes[request.variant / 3](request.variant % 3, request) : NO_SUCH_VARIANT;
}

template <bool BAD> static float gather_for(Request request) {
  return (request.size == 528 ? gather_of<528, BAD> : request.size == 1584 ? gather_of<1584, BAD> : gather_of<4224, BAD>)(request);
}

extern "C" float all_gather(Request request) {
  if (multiprocessors() < BLOCKS) return NO_SUCH_VARIANT;
  return (is_bad(request) ? gather_for<true> : gather_for<false>)(request);
}

constexpr int THREADS = 384, WARPS = THREADS / 32;

__device__ inline float4 operator+(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }

// Adds the lanes whose numbers are equal modulo WIDTH.
template <int WIDTH> __device__ inline float4 sum_of_columns(float4 sum) {
#pragma unroll
  for (int distance = WIDTH; distance < 32; distance *= 2) {
    auto other = [=](float value) { return __shfl_xor_sync(WHOLE_WARP, value, distance); };
    sum = sum + float4{other(sum.x), other(sum.y), other(sum.z), other(sum.w)};
  }
  return sum;
}

// The block's vector for the next round, in place.
template <int LEN> __device__ inline void contribute(float* x) {
  for (int i = threadIdx.x; i < LEN; i += THREADS) x[i] = blockIdx.x == 0 ? x[i] + 1 - (BLOCKS - 1) : 1;
  __syncthreads();
}

// Two barriers. Each block owns WIDTH runs of four floats, and adds up every block's copy of them in a fixed order.
template <int LEN, int WIDTH, bool BAD>
static __global__ __launch_bounds__(THREADS) void two_trips(int rounds, unsigned* words, float* data) {
  constexpr int RUNS = LEN / 4, COPIES = BLOCKS * WIDTH, TURNS = (COPIES + THREADS - 1) / THREADS;
  __shared__ __align__(16) float x[LEN];
  __shared__ float4 partials[WARPS * WIDTH];
  float4 *copies = (float4*)data, *results = (float4*)words;
  for (int i = threadIdx.x; i < LEN; i += THREADS) x[i] = 0;
  for (int round = 0; round < rounds; round++) {
    Weather<BAD, THREADS>::dawdle(round, BLOCKS);
    Weather<BAD, THREADS> weather(round);
    contribute<LEN>(x);
#pragma unroll
    for (int i = threadIdx.x; i < RUNS; i += THREADS) copies[i / WIDTH * COPIES + blockIdx.x * WIDTH + i % WIDTH] = ((float4*)x)[i];
    cg::this_grid().sync();
    if (blockIdx.x * WIDTH < RUNS) {
      float4 sum = {};
#pragma unroll
      for (int turn = 0, i = threadIdx.x; turn < TURNS; turn++, i += THREADS)
        if (i < COPIES) sum = sum + __ldcg(copies + blockIdx.x * COPIES + i);
      sum = sum_of_columns<WIDTH>(sum);
      if (threadIdx.x % 32 < WIDTH) partials[threadIdx.x / 32 * WIDTH + threadIdx.x % 32] = sum;
      __syncthreads();
      if (threadIdx.x < WIDTH) {
#pragma unroll
        for (int warp = 1; warp < WARPS; warp++) sum = sum + partials[warp * WIDTH + threadIdx.x];
        results[blockIdx.x * WIDTH + threadIdx.x] = sum;
      }
    }
    cg::this_grid().sync();
    take<LEN, THREADS>((float*)results, x);
    weather.use(words);
  }
  if (x[threadIdx.x % LEN] != rounds) words[FAULT] = 1;
}

// One barrier, for a short vector. Every block adds up every block's copy.
template <int LEN, bool BAD> static __global__ __launch_bounds__(THREADS) void one_trip(int rounds, unsigned* words, float* data) {
  constexpr int RUNS = LEN / 4, GROUPS = THREADS / RUNS;
  static_assert(BLOCKS % GROUPS == 0);
  __shared__ __align__(16) float x[LEN], partials[GROUPS][LEN];
  for (int i = threadIdx.x; i < LEN; i += THREADS) x[i] = 0;
  for (int round = 0; round < rounds; round++) {
    float4* copies = (float4*)data + round % 2 * BLOCKS * RUNS;
    Weather<BAD, THREADS>::dawdle(round, BLOCKS);
    Weather<BAD, THREADS> weather(round);
    contribute<LEN>(x);
    if (threadIdx.x < RUNS) copies[blockIdx.x * RUNS + threadIdx.x] = ((float4*)x)[threadIdx.x];
    cg::this_grid().sync();
    if (threadIdx.x < GROUPS * RUNS) {
      float4 sum = {};
#pragma unroll
      for (int turn = 0; turn < BLOCKS / GROUPS; turn++) sum = sum + __ldcg(copies + turn * GROUPS * RUNS + threadIdx.x);
      ((float4*)partials)[threadIdx.x] = sum;
    }
    __syncthreads();
    if (threadIdx.x < LEN) {
      float sum = 0;
#pragma unroll
      for (int group = 0; group < GROUPS; group++) sum += partials[group][threadIdx.x];
      x[threadIdx.x] = sum;
    }
    weather.use(words);
  }
  if (threadIdx.x < LEN && x[threadIdx.x] != rounds) words[FAULT] = 1;
}

template <bool BAD> static float reduce_for(Request request) {
  Persistent variants[][2] = {{two_trips<132, 1, BAD>, one_trip<132, BAD>}, {two_trips<1056, 2, BAD>, two_trips<1056, 4, BAD>},
                              {two_trips<4224, 8, BAD>, two_trips<4224, 16, BAD>}};
  request.blocks = BLOCKS, request.threads = THREADS;
  Persistent kernel = variants[request.size == 132 ? 0 : request.size == 1056 ? 1 : 2][request.variant];
  return cooperative_microseconds(kernel, request, floats(1, 1 << 20));
}

extern "C" float all_reduce(Request request) {
  if (request.variant > 1 || multiprocessors() < BLOCKS) return NO_SUCH_VARIANT;
  return (is_bad(request) ? reduce_for<true> : reduce_for<false>)(request);
}

// A sum of 132 fixed-point numbers, in a launch for each round. Three sets of words take turns, and each is zeroed a round
// ahead. Four words stand together, `pitch` words from the next four.
template <int THREADS, bool BAD> static __global__ __launch_bounds__(THREADS) void count_once(unsigned* words, int round, int pitch) {
  constexpr int LEN = 132;
  auto word = [=](int round) { return (unsigned long long*)words + round % 3 * 40960 + threadIdx.x / 4 * pitch + threadIdx.x % 4; };
  Weather<BAD, THREADS, 384> weather(round);
  follow_last_launch();
  float last = threadIdx.x < LEN ? (long long)__ldcg(word(round)) * 0x1p-24f : 0;
  Weather<BAD, THREADS>::dawdle(round, BLOCKS);
  if (threadIdx.x < LEN) {
    atomicAdd(word(round + 1), __float2ll_rn((blockIdx.x == 0 ? last + 1 - (BLOCKS - 1) : 1) * 0x1p24f));
    if (blockIdx.x == 1) *word(round + 2) = 0;
  }
  weather.use(words);
}

extern "C" float bounded_sum(Request request) {
  if (request.variant > 5 || multiprocessors() < BLOCKS) return NO_SUCH_VARIANT;
  decltype(&count_once<160, false>) kernels[][2] = {{count_once<160, false>, count_once<384, false>}, {count_once<160, true>, count_once<384, true>}};
  auto kernel = kernels[is_bad(request)][request.variant % 2];
  int round = 0, pitch = 64 << request.variant / 2 * 2, threads = request.variant % 2 ? 384 : 160;
  unsigned* words = scratch();
  return graph_microseconds(request.rounds, [&] { launch(kernel, BLOCKS, threads, has_dependent_launch(), words, round++, pitch); });
}

__device__ inline unsigned hash(unsigned a, unsigned b) {
  unsigned x = (a ^ b * 0x9e3779b9) * 0x85ebca6b;
  return (x ^ x >> 15) * 0xc2b2ae35 >> 8;
}

// Each block counts in shared memory, and adds that to one of three histograms, which is zeroed a round ahead. A line of
// counts is PITCH words from the next.
template <int PITCH> static __global__ __launch_bounds__(1024) void histograms(int rounds, unsigned* words, float*) {
  __shared__ unsigned counts[2048];
  auto count = [=](int round, int i) { return words + round % 3 * 65536 + i / 32 * PITCH + i % 32; };
  unsigned mine = 0, i = threadIdx.x;
  for (int round = 0; round < rounds; round++) {
    counts[i] = counts[i + 1024] = 0;
    __syncthreads();
    for (int key = 0; key < 4; key++) atomicAdd(counts + hash(mine + key, blockIdx.x * 1024 + i) % 2048, 1);
    __syncthreads();
    atomicAdd(count(round, i), counts[i]), atomicAdd(count(round, i + 1024), counts[i + 1024]);
    if (blockIdx.x < 2) *count(round + 1, blockIdx.x * 1024 + i) = 0;
    cg::this_grid().sync();
    mine = __ldcg(count(round, i)) + __ldcg(count(round, i + 1024));
  }
  if (mine > 4 * 1024 * gridDim.x) words[FAULT] = 1;
}

extern "C" float histogram(Request request) {
  Persistent variants[] = {histograms<32>, histograms<256>, histograms<1024>};
  return request.variant < 3 ? cooperative_microseconds(variants[request.variant], request, nullptr) : NO_SUCH_VARIANT;
}
