// The first rival: greedy decoding as a CUDA graph of four or five kernels a layer, with programmatic dependent launch.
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

#include "stages.cuh"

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

struct Tuning {
  // How far the prefetch into L2 is ahead of the stages, at a token's first layer and at its last. 0 is no prefetch.
  Knob first_lead{"first lead, MB", {4, 0, 2, 8, 12}}, last_lead{"last lead, MB", {32, 16, 24, 40, 48}};
  Knob cache_ahead{"cache prefetch", {1, 0}};
  Knob early[5] = {{"project early", {1, 0}}, {"attend early", {0, 1}}, {"output early", {1, 0}},
                   {"gate early", {1, 0}},    {"down early", {1, 0}}};
  // With 0 rows, the output projection is a kernel of its own.
  Knob attend_rows{"attend rows", {4, 2, 6, 8}}, attend_warps{"attend warps at least", {9, 6, 8, 10, 12}};
  Knob project_warps{"project warps", {4, 2, 3, 5, 8, 12}};
  Knob output_rows{"output rows", {1, 2}}, output_warps{"output warps", {5, 3, 4, 8, 12}};
  Knob gate_rows{"gate rows", {1, 2}}, gate_warps{"gate warps", {12, 3, 4, 6, 8}};
  Knob down_rows{"down rows", {2, 1}}, down_warps{"down warps", {8, 4, 5, 6, 9, 12}};
  Knob choose_rows{"choose rows", {4, 2}}, choose_warps{"choose warps", {8, 4, 12}};
  Knob choose_blocks{"choose blocks a multiprocessor", {1, 2, 3, 4}};
  Knob carveout{"shared memory, %", {25, 5, 50}};

  std::vector<Knob*> knobs() {
    return {&attend_rows, &attend_warps, &first_lead, &last_lead,     &cache_ahead, early,         early + 1,
            early + 2,    early + 3,     early + 4,   &project_warps, &output_rows, &output_warps, &gate_rows,
            &gate_warps,  &down_rows,    &down_warps, &choose_rows,   &choose_warps, &choose_blocks,
            &carveout};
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
    const bf16* const* tensor = job.tensors;
    size_t offset = 0;
    embedding.put(0, *tensor++, table);
    auto append = [&](size_t length) { weights.put(offset, *tensor++, length), offset += length; };
    for (unsigned layer = 0; layer < job.layers; layer++)
      for (int rows : {1, QUERIES, KEYS, KEYS, QUERIES, 1, INNER, INNER, INNER}) append(size_t(rows) * HIDDEN);
    append(HIDDEN), append(table);
    // A tied model's rows may still be in L2 from the last token's logits.
    embedded = job.tensors[0] == tensor[-1] ? weights.at + offset - table : embedding.at;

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
    spoil();
    time(0, positions, 1);
    tune();
    spoil();
    time(0, job.prompt_length, 1);
    *job.microseconds = time(job.prompt_length, positions, 7);
    std::vector<u64> chosen(job.steps + 1);
    CHECK(cudaMemcpy(chosen.data(), choices.at + job.prompt_length, chosen.size() * sizeof(u64), cudaMemcpyDeviceToHost));
    std::transform(chosen.begin(), chosen.end(), job.tokens, token_of);
    CHECK(cudaMemcpy(job.logits, logits.at, job.vocabulary * sizeof(float), cudaMemcpyDeviceToHost));
  }

 private:
  // Nothing that an earlier run left may stand in for a result. The cache gets huge numbers, and the logits NaN.
  void spoil() {
    CHECK(cudaMemsetAsync(cache.at, 0x7e, job.layers * layer_cache * sizeof(bf16), stream));
    CHECK(cudaMemsetAsync(logits.at, 0xff, job.vocabulary * sizeof(float), stream));
  }

  // What suits four kernels a layer does not suit five, so each form is tuned from a start of its own.
  void tune() {
    float four = descend();
    Tuning merged = std::exchange(tuning, Tuning{});
    tuning.attend_rows = {"attend rows", {0}};
    tuning.early[1].value = 1, tuning.project_warps.value = 8, tuning.output_rows.value = tuning.gate_rows.value = 2;
    float five = descend();
    if (four < five) tuning = merged;
    fprintf(stderr, "the rival's tuning: %.1f us with four kernels a layer, %.1f with five;", four, five);
    for (Knob* knob : tuning.knobs()) fprintf(stderr, " %s %d;", knob->name, knob->value);
    fprintf(stderr, "\n");
  }

  // Tries each option of each knob in turn, on a few positions in the middle, and keeps what is faster.
  float descend() {
    int first = job.prompt_length + job.steps / 2, end = std::min(first + 4, positions);
    float best = time(first, end, 5);
    for (int pass = 0; pass < 3; pass++)
      for (Knob* knob : tuning.knobs())
        for (int option : knob->options) {
          if (option == knob->value) continue;
          std::swap(option, knob->value);
          float trial = time(first, end, 5);
          if (trial < best) best = trial;
          else knob->value = option;
        }
    return best;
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
    prefetched = 0;
    for (unsigned layer = 0; layer < job.layers; layer++) {
      const bf16* w = weights.at + layer * LAYER;
      bf16* kv = cache.at + layer * layer_cache;
      auto order = [&](int stage) { return Order{next_weights(layer * 5 + stage), {}, t.early[stage] != 0}; };
      auto blocks = [](int rows, int each, int warps) { return ceil_div(rows, each * warps); };

      launch(layer ? project<false> : project<true>, blocks(QUERIES + 2 * KEYS, 2, t.project_warps), t.project_warps, order(0), w,
             w + AT_QKV, turns.at + position * HALF, job.epsilon, position, x.at, queries.at, kv, choices.at + position, embedded);

      decltype(&attend<0>) attends[] = {attend<0>, attend<2>, attend<4>, attend<6>, attend<8>};
      int warps = std::clamp<int>(position / 32 + 1, t.attend_warps, MOST_THREADS / 32);
      launch(attends[t.attend_rows / 2], HEADS * (t.attend_rows ? blocks(HIDDEN, 4 * t.attend_rows, warps) : 1), warps, order(1),
             position, queries.at, kv, w + AT_OUTPUT, t.attend_rows ? x.at : attended.at);
      if (t.attend_rows == 0)
        launch(t.output_rows == 1 ? add_product<QUERIES, 1> : add_product<QUERIES, 2>,
               blocks(HIDDEN, t.output_rows, t.output_warps), t.output_warps, order(2), w + AT_OUTPUT, attended.at, x.at);

      Order gating = order(3);
      if (t.cache_ahead && layer + 1 < job.layers)
        gating.cache = {(const char*)(kv + layer_cache), 0, unsigned((position / 32 + 1) * PAGE * sizeof(bf16))};
      launch(t.gate_rows == 1 ? gate<1> : gate<2>, blocks(INNER, t.gate_rows, t.gate_warps), t.gate_warps, gating,
             w + AT_MLP_NORM, w + AT_GATE, job.epsilon, x.at, inner.at);
      launch(t.down_rows == 1 ? add_product<INNER, 1> : add_product<INNER, 2>, blocks(HIDDEN, t.down_rows, t.down_warps),
             t.down_warps, order(4), w + AT_DOWN, inner.at, x.at);
    }
    if (position + 1 < int(job.prompt_length)) {
      // The prompt has the next token. With no rows this only keeps the tokens apart, and a choice of 0 changes nothing.
      launch(choose<2>, 1, 1, Order{}, weights.at, weights.at, 0, job.epsilon, x.at, nullptr, choices.at + position + 1);
      return;
    }
    const bf16* w = weights.at + job.layers * LAYER;
    launch(t.choose_rows == 2 ? choose<2> : choose<4>, multiprocessors * t.choose_blocks, t.choose_warps, Order{}, w, w + HIDDEN,
           job.vocabulary, job.epsilon, x.at, position + 1 == positions ? logits.at : nullptr, choices.at + position + 1);
  }

  // Each stage prefetches an equal share, so memory is busy all the time, and the output matrix is partly there when needed.
  Range next_weights(int stage) {
    if (tuning.first_lead == 0) return {};
    size_t from = prefetched, start = size_t(tuning.first_lead) << 20;
    size_t end = job.layers * LAYER * sizeof(bf16) + std::min(size_t(tuning.last_lead) << 20, table * sizeof(bf16));
    start = std::min(start, end);
    prefetched = (start + (end - start) * (stage + 1) / (5 * job.layers)) / 128 * 128;
    return {(const char*)weights.at + from, 0, unsigned(prefetched - from)};
  }

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Order, Parameters...), int blocks, int warps, Order order, Arguments... arguments) {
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
  Array<float> x{HIDDEN}, attended{QUERIES}, inner{INNER}, logits{job.vocabulary};
  Array<float2> turns{size_t(positions) * HALF};
  Array<u64> choices{size_t(positions) + 1};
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
    return "it was compiled for other shapes: see SHAPES in stages.cuh";
  try {
    Rival(*job).run();
    return nullptr;
  } catch (const std::exception& error) {
    return (failure = error.what()).c_str();
  }
}
