// The rival of benches/jobs/src/heat.rs. Its buffers are the field, and room for another.
#include "job.cuh"

namespace {

__device__ __forceinline__ float4 relax(float4 u, float4 a, float4 d, float l, float r) {
  auto f = [](float u, float d, float l, float r, float a) { return fmaf(.24f, (u + d) + (l + r), .04f * a); };
  return {f(u.x, d.x, l, a.y, a.x), f(u.y, d.y, a.x, a.z, a.y), f(u.z, d.z, a.y, a.w, a.z), f(u.w, d.w, a.z, r, a.w)};
}

// A block keeps 8 rows of 1,024 in registers.
__global__ __launch_bounds__(256) void on_chip(float4* field, float4* halos, unsigned steps) {
  __shared__ float4 edges[2][4][256];
  unsigned me = threadIdx.x, rank = blockIdx.x, blocks = gridDim.x;
  unsigned above = (rank + blocks - 1) % blocks, below = (rank + 1) % blocks;
  float4 a[8];
  UNROLL for (int r = 0; r < 8; r++) a[r] = field[(rank * 8 + r) * 256 + me];
  for (unsigned t = 1; t <= steps; t++) {
    auto halo = [&](unsigned rank, int side) { return halos + ((t % 2 * blocks + rank) * 2 + side) * 512 + me; };
    UNROLL for (int s = 0; s < 2; s++) {
      *halo(rank, s) = a[7 * s];
      edges[t % 2][s][me] = {a[4 * s].x, a[4 * s + 1].x, a[4 * s + 2].x, a[4 * s + 3].x};
      edges[t % 2][2 + s][me] = {a[4 * s].w, a[4 * s + 1].w, a[4 * s + 2].w, a[4 * s + 3].w};
    }
    cg::this_grid().sync();
    float4 up = __ldcg(halo(above, 1)), bottom = __ldcg(halo(below, 0)), left[2], right[2];
    UNROLL for (int s = 0; s < 2; s++) left[s] = edges[t % 2][2 + s][(me - 1) % 256], right[s] = edges[t % 2][s][(me + 1) % 256];
    UNROLL for (int r = 0; r < 8; r++) {
      float4 old = a[r];
      a[r] = relax(up, old, r == 7 ? bottom : a[(r + 1) % 8], ((float*)left)[r], ((float*)right)[r]);
      up = old;
    }
  }
  UNROLL for (int r = 0; r < 8; r++) field[(rank * 8 + r) * 256 + me] = a[r];
}

__device__ __forceinline__ void cell(const float* from, float* to, unsigned n, unsigned i) {
  unsigned runs = n / 4, y = i / runs, x = i % runs;
  auto run = [&](unsigned y) { return ((const float4*)from)[y * runs + x]; };
  ((float4*)to)[i] = relax(run(y ? y - 1 : n - 1), run(y), run(y == n - 1 ? 0 : y + 1),
                           from[y * n + (x ? 4 * x - 1 : n - 1)], from[y * n + (x == runs - 1 ? 0 : 4 * x + 4)]);
}

__global__ __launch_bounds__(512) void plain(float* from, float* to, unsigned n, int steps) {
  for (int t = 0; t < steps; t++) {
    for (unsigned i = blockIdx.x * 512 + threadIdx.x; i < n * n / 4; i += gridDim.x * 512) cell(from, to, n, i);
    cg::this_grid().sync();
    float* old = from;
    from = to, to = old;
  }
}

__global__ void step(const float* __restrict__ from, float* __restrict__ to, unsigned n) {
  let_next_launch_start();
  wait_for_last_launch();
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n * n / 4; i += gridDim.x * blockDim.x) cell(from, to, n, i);
}

}  // namespace

// The size is the field's width. One of 1,024 stays on chip.
extern "C" float job_heat(Request request) {
  int n = request.size, t = 0;
  if (request.variant == 0 && n == 1024) return cooperative(on_chip, 128, 256, buffer<float4>(0), buffer<float4>(1), request.rounds);
  if (request.variant == 0) return cooperative(plain, resident_blocks(plain, 512), 512, buffer(0), buffer(1), n, request.rounds);
  if (request.variant > 3) return NO_SUCH_VARIANT;
  int blocks = request.variant == 3 ? n * n / 2048 : 2 * request.variant * multiprocessors();
  return graph_microseconds(request.rounds, [&] {
    launch(step, blocks, 512, has_dependent_launch(), (const float*)buffer(t % 2), buffer(1 - t % 2), unsigned(n));
    t++;
  });
}
