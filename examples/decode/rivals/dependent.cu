// The first rival: greedy decoding as a CUDA graph of three to five kernels a layer, with programmatic dependent launch.
// The host takes no part between tokens. It tunes itself on the card at hand before it is timed.
//
//   nvcc -O3 -use_fast_math -std=c++17 -arch=sm_90 -shared -Xcompiler -fPIC dependent.cu -o libdependent.so
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "blocks.cuh"

// The same as `Job` in src/bin/measure/rival.rs.
struct Job {
  uint32_t hidden, inner, layers, heads, kv_heads, head_dim, vocabulary, prompt_length, steps;
  float epsilon;
  const float* frequencies;
  // The embedding, nine for each layer, the final norm, and the output matrix.
  const bf16* const* tensors;
  const uint32_t* prompt;
  // Results: the token after the prompt and one for each step, the last one's logits, and the time of a step.
  uint32_t* tokens;
  float* logits;
  float* microseconds;
};

namespace {

void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) throw std::runtime_error(std::string(call) + ": " + cudaGetErrorString(status));
}
#define CHECK(call) check(call, #call)

template <class T> struct Array {
  T* at;
  explicit Array(size_t length) { CHECK(cudaMalloc(&at, length * sizeof(T))); }
  Array(const Array&) = delete;
  ~Array() { cudaFree(at); }
  void put(size_t offset, const T* from, size_t length) {
    CHECK(cudaMemcpy(at + offset, from, length * sizeof(T), cudaMemcpyHostToDevice));
  }
};

int ceil_div(int a, int b) { return (a + b - 1) / b; }

// A choice that the tuner makes. It starts at the first option.
struct Knob {
  const char* name;
  std::vector<int> options;
  int value = options[0];
  operator int() const { return value; }
};

// Whether a warp's registers hold a row of the residual's length as floats.
constexpr bool HAS_SHORT_ROWS = HIDDEN <= 1024;

// The choices that belong together. Each is tuned from a start of its own.
struct Family {
  const char* name;
  // Whether attention and the output matrix are one kernel, whether the MLP is one, and whether blocks take rows, or warps.
  bool merged, fused, by_block;
};

struct Tuning {
  Family family;
  // How far the prefetch into L2 is ahead of the stages, at a token's first layer and at its last. 0 is no prefetch.
  Knob first_lead{"first lead, MB", {4, 0, 2, 8, 12, 20}}, last_lead{"last lead, MB", {32, 16, 24, 40, 48}};
  // Whether each stage prefetches an equal share, or only the first lead past its own weights.
  Knob steady{"steady prefetch", {HAS_SHORT_ROWS, !HAS_SHORT_ROWS}};
  Knob cache_ahead{"cache prefetch", {1, 0}}, evict_first{"evict first", {family.by_block, !family.by_block}};
  Knob early[5] = {{"project early", {1, 0}}, {"attend early", {!family.merged, family.merged}}, {"output early", {1, 0}},
                   {"gate early", {1, 0}},    {"down early", {1, 0}}};
  Knob attend_rows{"attend rows", {4, 2, 6, 8}}, attend_warps{"attend warps at least", {9, 6, 8, 10, 12}};
  Knob project_warps{"project warps", {family.merged ? 4 : 8, 2, 3, 5, family.merged ? 8 : 4, 12}};
  Knob output_rows{"output rows", {2, 1}}, output_warps{"output warps", {5, 3, 4, 8, 12}};
  Knob gate_rows{"gate rows", {family.merged ? 1 : 2, family.merged ? 2 : 1}}, gate_warps{"gate warps", {12, 3, 4, 6, 8}};
  Knob down_rows{"down rows", {INNER <= 2048 ? 2 : 1, INNER <= 2048 ? 1 : 2}}, down_warps{"down warps", {8, 4, 5, 6, 9, 12}};
  Knob choose_rows{"choose rows", {4, 2}}, choose_warps{"choose warps", {8, 4, 12}};
  Knob choose_blocks{"choose blocks a multiprocessor", {1, 2, 3, 4}};
  // Where blocks take rows, each has 4, 8 or 16, or of the MLP's last matrix 1, 2 or 4.
  Knob sizes[5] = {{"project size", {1, 0, 2}}, {"output size", {1, 0, 2}}, {"gate size", {1, 0, 2}},
                   {"down size", {1, 0, 2}},    {"choose size", {1, 0, 2}}};
  Knob carveout{"shared memory, %", {25, 5, 50}};

  // Those that matter to the family.
  std::vector<Knob*> knobs() {
    std::vector<Knob*> all;
    auto add = [&](bool matter, std::vector<Knob*> more) { if (matter) all.insert(all.end(), more.begin(), more.end()); };
    add(family.merged, {&attend_rows});
    add(true, {&attend_warps, &first_lead, &last_lead, &cache_ahead, early, early + 1, early + 3});
    add(!family.merged, {early + 2});
    add(!family.fused, {early + 4});
    add(family.by_block, {sizes, sizes + 2, sizes + 3, sizes + 4});
    add(family.by_block && !family.merged, {sizes + 1});
    add(!family.by_block, {&project_warps, &gate_rows, &choose_rows, &choose_warps, &choose_blocks});
    add(!family.by_block && !family.merged, {&output_rows, &output_warps});
    add(!family.by_block && !family.fused, {&gate_warps, &down_rows, &down_warps});
    add(true, {&carveout, &evict_first, &steady});
    return all;
  }
};

// The weights lie in the order of their use, so that what comes next is one range of bytes.
constexpr size_t AT_QKV = HIDDEN, AT_OUTPUT = AT_QKV + (QUERIES + 2 * KEYS) * HIDDEN, AT_MLP_NORM = AT_OUTPUT + HIDDEN * QUERIES;
constexpr size_t AT_GATE = AT_MLP_NORM + HIDDEN, AT_DOWN = AT_GATE + 2 * INNER * HIDDEN, LAYER = AT_DOWN + HIDDEN * INNER;

class Rival {
 public:
  explicit Rival(const Job& job) : job(job) {
    CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
    CHECK(cudaStreamCreate(&stream));
    Array<u64> made(2);
    make_policies<<<1, 1>>>(made.at);
    CHECK(cudaMemcpy(policies, made.at, sizeof policies, cudaMemcpyDeviceToHost));
    embedding.put(0, job.tensors[0], table);

    std::vector<float2> angles;
    for (int position = 0; position < positions; position++)
      for (int i = 0; i < HALF; i++) angles.push_back({cosf(position * job.frequencies[i]), sinf(position * job.frequencies[i])});
    turns.put(0, angles.data(), angles.size());
    std::vector<u64> prompt(positions + 1);
    for (unsigned i = 0; i < job.prompt_length; i++) prompt[i] = ~job.prompt[i];
    choices.put(0, prompt.data(), prompt.size());
    CHECK(cudaDeviceSynchronize());
  }
  ~Rival() { cudaStreamDestroy(stream); }

  void run() {
    tune();
    read(job.prompt_length);
    *job.microseconds = time(job.prompt_length, positions, 7);
    std::vector<u64> chosen(job.steps + 1);
    CHECK(cudaMemcpy(chosen.data(), choices.at + job.prompt_length, chosen.size() * sizeof(u64), cudaMemcpyDeviceToHost));
    std::transform(chosen.begin(), chosen.end(), job.tokens, token_of);
    CHECK(cudaMemcpy(job.logits, logits.at, job.vocabulary * sizeof(float), cudaMemcpyDeviceToHost));
  }

 private:
  // The fused MLP takes its last matrix transposed.
  void upload(Family family) {
    const bf16* const* tensor = job.tensors + 1;
    size_t offset = 0;
    auto append = [&](const bf16* from, size_t length) { weights.put(offset, from, length), offset += length; };
    std::vector<bf16> transposed(family.fused ? INNER * HIDDEN : 0);
    for (unsigned layer = 0; layer < job.layers; layer++, tensor++) {
      for (int rows : {1, QUERIES, KEYS, KEYS, QUERIES, 1, INNER, INNER}) append(*tensor++, size_t(rows) * HIDDEN);
      for (size_t i = 0; i < transposed.size(); i++) transposed[i] = (*tensor)[i % HIDDEN * INNER + i / HIDDEN];
      append(family.fused ? transposed.data() : *tensor, INNER * HIDDEN);
    }
    append(tensor[0], HIDDEN), append(tensor[1], table);
    // A tied model's rows may still be in L2 from the last token's logits.
    embedded = job.tensors[0] == tensor[1] ? weights.at + offset - table : embedding.at;
    CHECK(cudaDeviceSynchronize());
  }

  // Runs the positions before `end`. Nothing that an earlier run left may stand in for a result, so first the cache gets
  // huge numbers, and the logits NaN.
  void read(int end) {
    CHECK(cudaMemsetAsync(cache.at, 0x7e, job.layers * layer_cache * sizeof(bf16), stream));
    CHECK(cudaMemsetAsync(logits.at, 0xff, job.vocabulary * sizeof(float), stream));
    CHECK(cudaMemsetAsync(choices.at + job.prompt_length, 0, (job.steps + 1) * sizeof(u64), stream));
    for (int position = 0; position < end; position++) enqueue(position);
  }

  void tune() {
    std::vector<Family> families{{"five kernels by block", false, false, true}, {"four by block", true, false, true}};
    if (HAS_SHORT_ROWS)
      families.insert(families.end(), {{"five by warp", false, false, false}, {"four by warp", true, false, false}, {"three by warp", true, true, false}});
    float least = INFINITY;
    Tuning best;
    fprintf(stderr, "the rival's tuning:");
    for (const Family& family : families) {
      tuning = Tuning{family};
      if (&family == &families[0] || family.fused) upload(family);
      if (&family == &families[0]) read(positions);
      descend();
      // What is best on a few positions need not be on all.
      float whole = time(job.prompt_length, positions, 3);
      fprintf(stderr, " %.1f us with %s;", whole, family.name);
      if (whole < least) least = whole, best = tuning;
    }
    if (best.family.fused != tuning.family.fused) upload(best.family);
    tuning = best;
    for (Knob* knob : tuning.knobs()) fprintf(stderr, " %s %d;", knob->name, knob->value);
    fprintf(stderr, "\n");
  }

  // Tries each option of each knob in turn, on a few positions in the middle, and keeps what is faster.
  void descend() {
    int first = job.prompt_length + job.steps / 2, end = std::min(first + 4, positions);
    float best = time(first, end, 5), before = INFINITY;
    for (int pass = 0; pass < 3 && best < before; pass++) {
      before = best;
      for (Knob* knob : tuning.knobs())
        for (int option : knob->options) {
          if (option == knob->value) continue;
          std::swap(option, knob->value);
          float trial = time(first, end, 5);
          if (trial < best) best = trial;
          else knob->value = option;
        }
    }
  }

  // The median microseconds a position. The runs are queued together, so that the host's time to launch one is hidden.
  float time(int first, int end, int runs) {
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    for (int position = first; position < end; position++) enqueue(position);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&ready, graph));
    std::vector<cudaEvent_t> events(2 * runs);
    for (cudaEvent_t& event : events) CHECK(cudaEventCreate(&event));
    int chosen = std::max<int>(first + 1, job.prompt_length);
    for (int run = 0; run < runs; run++) {
      CHECK(cudaMemsetAsync(choices.at + chosen, 0, (end + 1 - chosen) * sizeof(u64), stream));
      CHECK(cudaEventRecord(events[2 * run], stream));
      CHECK(cudaGraphLaunch(ready, stream));
      CHECK(cudaEventRecord(events[2 * run + 1], stream));
    }
    CHECK(cudaStreamSynchronize(stream));
    std::vector<float> milliseconds(runs);
    for (int run = 0; run < runs; run++) CHECK(cudaEventElapsedTime(&milliseconds[run], events[2 * run], events[2 * run + 1]));
    for (cudaEvent_t event : events) CHECK(cudaEventDestroy(event));
    CHECK(cudaGraphExecDestroy(ready));
    CHECK(cudaGraphDestroy(graph));
    std::sort(milliseconds.begin(), milliseconds.end());
    return milliseconds[runs / 2] * 1000 / (end - first);
  }

  void enqueue(int position) {
    const Tuning& t = tuning;
    float *x = residuals.at, *next = t.family.fused ? x + HIDDEN : nullptr;
    prefetched = 0;
    for (unsigned layer = 0; layer < job.layers; layer++) {
      const bf16* w = weights.at + layer * LAYER;
      bf16* kv = cache.at + layer * layer_cache;
      auto order = [&](int stage) { return Order{next_weights(layer, stage), {}, t.early[stage] != 0}; };
      enqueue_projection(order(0), layer == 0, {w, w + AT_QKV, turns.at + position * HALF, job.epsilon, position, x, next, queries.at, kv,
                                                choices.at + position, embedded});

      decltype(&attend<0>) attends[] = {attend<0>, attend<2>, attend<4>, attend<6>, attend<8>};
      int warps = std::clamp<int>(position / 32 + 1, t.attend_warps, MOST_THREADS / 32), rows = t.family.merged ? t.attend_rows : 0;
      launch(attends[rows / 2], HEADS * (rows ? ceil_div(HIDDEN, 4 * rows * warps) : 1), warps, order(1), position, queries.at, kv,
             w + AT_OUTPUT, rows ? x : attended.at);
      if (!rows) enqueue_product<QUERIES, 4>(order(2), {t.sizes[1], t.output_rows, t.output_warps}, w + AT_OUTPUT, attended.at, x);

      Order gating = order(3);
      if (t.cache_ahead && layer + 1 < job.layers)
        gating.cache = {(const char*)(kv + layer_cache), 0, unsigned((position / 32 + 1) * PAGE * sizeof(bf16))};
      enqueue_gate(gating, w, x, next);
      if (t.family.fused) std::swap(x, next);
      else enqueue_product<INNER, 1>(order(4), {t.sizes[3], t.down_rows, t.down_warps}, w + AT_DOWN, inner.at, x);
    }
    enqueue_choice(position, x);
  }

  void enqueue_projection(Order order, bool is_first, Projection p) {
    constexpr int ROWS = QUERIES + 2 * KEYS;
    if (int warps = tuning.project_warps; !tuning.family.by_block)
      return launch(is_first ? project<true> : project<false>, ceil_div(ROWS, 2 * warps), warps, order, p);
    decltype(&project_by_block<true, 4>) kernels[2][3] = {{project_by_block<false, 4>, project_by_block<false, 8>, project_by_block<false, 16>},
                                                          {project_by_block<true, 4>, project_by_block<true, 8>, project_by_block<true, 16>}};
    launch(kernels[is_first][tuning.sizes[0]], ROWS / 4 >> tuning.sizes[0], ROW_THREADS / 32, order, p);
  }

  struct Share { int size, rows, warps; };
  template <int N, int LEAST> void enqueue_product(Order order, Share share, const bf16* matrix, const float* input, float* x) {
    if constexpr (HAS_SHORT_ROWS)
      if (!tuning.family.by_block)
        return launch(share.rows == 1 ? add_product<N, 1> : add_product<N, 2>, ceil_div(HIDDEN, share.rows * share.warps), share.warps,
                      order, matrix, input, x);
    decltype(&add_product_by_block<N, LEAST>) kernels[] = {add_product_by_block<N, LEAST>, add_product_by_block<N, 2 * LEAST>,
                                                           add_product_by_block<N, 4 * LEAST>};
    launch(kernels[share.size], HIDDEN / LEAST >> share.size, ROW_THREADS / 32, order, matrix, input, x);
  }

  // The MLP up to its inner vector, or if it is fused, all of it.
  void enqueue_gate(Order order, const bf16* layer, const float* x, float* next) {
    const Tuning& t = tuning;
    auto start = [&](auto kernel, int blocks, int warps, float* out) {
      launch(kernel, blocks, warps, order, layer + AT_MLP_NORM, layer + AT_GATE, job.epsilon, x, out);
    };
    constexpr int WARPS = MOST_THREADS / 32;
    if (t.family.fused) return start(t.gate_rows == 1 ? mix<1> : mix<2>, ceil_div(INNER, t.gate_rows * WARPS), WARPS, next);
    if (!t.family.by_block)
      return start(t.gate_rows == 1 ? gate<1> : gate<2>, ceil_div(INNER, t.gate_rows * t.gate_warps), t.gate_warps, inner.at);
    decltype(&gate_by_block<4>) kernels[] = {gate_by_block<4>, gate_by_block<8>, gate_by_block<16>};
    start(kernels[t.sizes[2]], INNER / 2 >> t.sizes[2], ROW_THREADS / 32, inner.at);
  }

  void enqueue_choice(int position, const float* x) {
    const Tuning& t = tuning;
    // The prompt has the next token. Then this only keeps the tokens apart.
    if (position + 1 < int(job.prompt_length)) return launch(separate, 1, 1, Order{});
    const bf16* w = weights.at + job.layers * LAYER;
    auto start = [&](auto kernel, int blocks, int warps) {
      launch(kernel, blocks, warps, Order{}, w, w + HIDDEN, job.vocabulary, job.epsilon, x,
             position + 1 == positions ? logits.at : nullptr, choices.at + position + 1);
    };
    if (!t.family.by_block) return start(t.choose_rows == 2 ? choose<2> : choose<4>, multiprocessors * t.choose_blocks, t.choose_warps);
    decltype(&choose_by_block<4>) kernels[] = {choose_by_block<4>, choose_by_block<8>, choose_by_block<16>};
    start(kernels[t.sizes[4]], ceil_div(job.vocabulary, 4 << t.sizes[4]), ROW_THREADS / 32);
  }

  // With equal shares, memory is busy all the time, and the output matrix is partly there when needed.
  Range next_weights(int layer, int stage) {
    if (tuning.first_lead == 0) return {};
    if (tuning.family.fused && stage == 3) stage = 4;
    size_t from = prefetched, start = size_t(tuning.first_lead) << 20;
    size_t end = job.layers * LAYER * sizeof(bf16) + std::min(size_t(tuning.last_lead) << 20, table * sizeof(bf16));
    start = std::min(start, end);
    if (tuning.steady) {
      prefetched = (start + (end - start) * (5 * layer + stage + 1) / (5 * job.layers)) / 128 * 128;
    } else {
      size_t ends[] = {AT_OUTPUT, tuning.family.merged ? AT_MLP_NORM : AT_OUTPUT, AT_MLP_NORM, AT_DOWN, LAYER};
      size_t own = (layer * LAYER + ends[stage]) * sizeof(bf16) / 128 * 128;
      from = std::max(from, own), prefetched = std::max(from, std::min(own + start, end) / 128 * 128);
    }
    return {(const char*)weights.at + from, 0, unsigned(prefetched - from)};
  }

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Order, Parameters...), int blocks, int warps, Order order, Arguments... arguments) {
    order.policy = policies[tuning.evict_first];
    for (Range* range : {&order.weights, &order.cache}) range->per_block = ceil_div(range->bytes, 128 * blocks) * 128;
    cudaLaunchAttribute attributes[2] = {{cudaLaunchAttributeProgrammaticStreamSerialization},
                                         {cudaLaunchAttributePreferredSharedMemoryCarveout}};
    attributes[0].val.programmaticStreamSerializationAllowed = 1;
    // Kernels share a multiprocessor only if they divide its memory between L1 and shared memory in the same way.
    attributes[1].val.sharedMemCarveout = tuning.carveout;
    cudaLaunchConfig_t config{dim3(blocks), dim3(32 * warps), 0, stream, attributes, 2};
    CHECK(cudaLaunchKernelEx(&config, kernel, order, arguments...));
  }

  const Job& job;
  const int positions = job.prompt_length + job.steps;
  const size_t table = size_t(job.vocabulary) * HIDDEN, layer_cache = size_t(ceil_div(positions, 32)) * PAGE;
  Array<bf16> embedding{table}, weights{job.layers * LAYER + HIDDEN + table}, cache{job.layers * layer_cache};
  Array<bf16> queries{2 * QUERIES};
  Array<float> residuals{2 * HIDDEN}, attended{QUERIES}, inner{INNER}, logits{job.vocabulary};
  Array<float2> turns{size_t(positions) * HALF};
  Array<u64> choices{size_t(positions) + 1};
  u64 policies[2];
  const bf16* embedded;
  Tuning tuning;
  size_t prefetched;
  int multiprocessors;
  cudaStream_t stream;
};

}  // namespace

// Null, or what went wrong.
extern "C" const char* decode_dependent(const Job* job) {
  static thread_local std::string failure;
  if (job->hidden != HIDDEN || job->inner != INNER || job->heads != HEADS || job->kv_heads != KV_HEADS || job->head_dim != HEAD_DIM)
    return "it was compiled for other shapes: see the top of stages.cuh";
  try {
    Rival(*job).run();
    return nullptr;
  } catch (const std::exception& error) {
    return (failure = error.what()).c_str();
  }
}
