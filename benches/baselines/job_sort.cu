// The rival of benches/jobs/src/sort.rs. Its buffers are the keys, room for as many, the sorted keys, and the table.
#include "job.cuh"

namespace {

constexpr int EACH = 16, KEYS = 256 * EACH;

// A thread's keys, and each one's place among those of its warp that have its digit.
struct Mine {
  unsigned keys[EACH], places[EACH];
};

// Ranks the block's keys. Leaves in `counts` where each warp's keys of each digit begin among the block's, and gives
// how many the block has of the digit `threadIdx.x`.
__device__ __forceinline__ unsigned rank(const unsigned* from, int shift, Mine& mine, unsigned (&counts)[8][256]) {
  unsigned me = threadIdx.x, warp = me / 32, lane = me % 32, in_block = 0;
  UNROLL for (int i = 0; i < EACH; i++) mine.keys[i] = from[blockIdx.x * KEYS + (warp * EACH + i) * 32 + lane];
  UNROLL for (int i = 0; i < 8; i++) counts[warp][32 * i + lane] = 0;
  __syncwarp();
  UNROLL for (int i = 0; i < EACH; i++) {
    unsigned digit = mine.keys[i] >> shift & 255, peers = __match_any_sync(~0u, digit);
    unsigned earlier = counts[warp][digit], below = peers & ((1u << lane) - 1);
    __syncwarp();
    if (!below) counts[warp][digit] = earlier + __popc(peers);
    __syncwarp();
    mine.places[i] = earlier + __popc(below);
  }
  __syncthreads();
  UNROLL for (int w = 0; w < 8; w++) {
    unsigned count = counts[w][me];
    counts[w][me] = in_block, in_block += count;
  }
  return in_block;
}

__device__ __forceinline__ void place(unsigned* to, const unsigned* table, int shift, const Mine& mine, unsigned (&counts)[8][256]) {
  __shared__ unsigned starts[256], of_warps[8];
  unsigned me = threadIdx.x, warp = me / 32, before = 0, total = 0;
#pragma unroll 32
  for (unsigned b = 0; b < gridDim.x; b++) {
    unsigned count = table[b * 256 + me];
    before += b < blockIdx.x ? count : 0, total += count;
  }
  unsigned running = total;
  UNROLL for (int distance = 1; distance < 32; distance *= 2) {
    unsigned below = __shfl_up_sync(~0u, running, distance);
    if (me % 32 >= distance) running += below;
  }
  if (me % 32 == 31) of_warps[warp] = running;
  __syncthreads();
  UNROLL for (int w = 0; w < 7; w++) running += w < warp ? of_warps[w] : 0;
  starts[me] = running - total + before;
  __syncthreads();
  UNROLL for (int i = 0; i < EACH; i++) {
    unsigned digit = mine.keys[i] >> shift & 255;
    to[starts[digit] + counts[warp][digit] + mine.places[i]] = mine.keys[i];
  }
}

__global__ __launch_bounds__(256) void whole(unsigned* keys, unsigned* spare, unsigned* sorted, unsigned* table, int rounds) {
  __shared__ unsigned counts[8][256];
  for (int turn = 0; turn < 4 * rounds; turn++) {
    int pass = turn % 4;
    Mine mine;
    table[blockIdx.x * 256 + threadIdx.x] = rank(pass == 0 ? keys : pass == 2 ? sorted : spare, 8 * pass, mine, counts);
    cg::this_grid().sync();
    place(pass % 2 ? sorted : spare, table, 8 * pass, mine, counts);
    cg::this_grid().sync();
  }
}

// The next kernel may start only once this one has waited: it then reads `from` before its own wait.
__global__ __launch_bounds__(256) void count(const unsigned* from, unsigned* table, int shift) {
  __shared__ unsigned counts[256];
  counts[threadIdx.x] = 0;
  __syncthreads();
  wait_for_last_launch();
  let_next_launch_start();
  UNROLL for (int i = 0; i < EACH / 4; i++) {
    uint4 four = ((const uint4*)from)[(blockIdx.x * EACH / 4 + i) * 256 + threadIdx.x];
    for (unsigned key : {four.x, four.y, four.z, four.w}) atomicAdd(&counts[key >> shift & 255], 1);
  }
  __syncthreads();
  table[blockIdx.x * 256 + threadIdx.x] = counts[threadIdx.x];
}

__global__ __launch_bounds__(256) void move(const unsigned* from, unsigned* to, const unsigned* table, int shift) {
  __shared__ unsigned counts[8][256];
  Mine mine;
  let_next_launch_start();
  rank(from, shift, mine, counts);
  wait_for_last_launch();
  place(to, table, shift, mine, counts);
}

}  // namespace

// The size is the number of keys.
extern "C" float job_sort(Request request) {
  int blocks = request.size / KEYS;
  auto keys = buffer<unsigned>(0), spare = buffer<unsigned>(1), sorted = buffer<unsigned>(2), table = buffer<unsigned>(3);
  if (request.variant == 0) return cooperative(whole, blocks, 256, keys, spare, sorted, table, request.rounds);
  if (request.variant > 2) return NO_SUCH_VARIANT;
  bool dependent = request.variant == 1 && has_dependent_launch();
  return graph_microseconds(request.rounds, [&] {
    for (int pass = 0; pass < 4; pass++) {
      const unsigned* from = pass == 0 ? keys : pass == 2 ? sorted : spare;
      launch(count, blocks, 256, dependent, from, table, 8 * pass);
      launch(move, blocks, 256, dependent, from, pass % 2 ? sorted : spare, (const unsigned*)table, 8 * pass);
    }
  });
}
