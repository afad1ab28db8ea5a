// The rival of benches/jobs/src/nbody.rs. Its buffers are the bodies, their velocities, and their accelerations.
#include "job.cuh"

namespace {

constexpr int BODIES = 64, SLICES = 8;

// The acceleration of the caller's body, in the first slice. Raises `largest` to the bits of its square.
__device__ __forceinline__ float4 accelerate(const float4* bodies, int count, float4 own, unsigned* largest) {
  __shared__ float4 tile[512], pulls[512];
  int me = threadIdx.x;
  float4 pull = {}, a = {};
  for (int start = 0; start < count; start += 512) {
    tile[me] = bodies[start + me];
    __syncthreads();
    UNROLL for (int j = 0; j < BODIES; j++) {
      float4 other = tile[me / BODIES * BODIES + j];
      float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
      float inverse = rsqrtf(fmaf(z, z, fmaf(y, y, fmaf(x, x, .01f))));
      float strength = other.w * inverse * inverse * inverse;
      pull = {fmaf(strength, x, pull.x), fmaf(strength, y, pull.y), fmaf(strength, z, pull.z)};
    }
    __syncthreads();
  }
  pulls[me] = pull;
  __syncthreads();
  if (me < BODIES) {
    UNROLL for (int s = 0; s < SLICES; s++) {
      float4 part = pulls[s * BODIES + me];
      a = {a.x + part.x, a.y + part.y, a.z + part.z};
    }
    float square = a.x * a.x + a.y * a.y + a.z * a.z;
    UNROLL for (int bit = 16; bit; bit /= 2) square = fmaxf(square, __shfl_xor_sync(~0u, square, bit));
    if (me % 32 == 0) atomicMax(largest, __float_as_uint(square));
  }
  return a;
}

__device__ __forceinline__ float4 moved(float4 own, float4& v, float4 a, unsigned largest) {
  float dt = .01f / sqrtf(sqrtf(__uint_as_float(largest)));
  v = {fmaf(a.x, dt, v.x), fmaf(a.y, dt, v.y), fmaf(a.z, dt, v.z), v.w};
  return {fmaf(v.x, dt, own.x), fmaf(v.y, dt, own.y), fmaf(v.z, dt, own.z), own.w};
}

// `largest` has a zeroed word for each step.
__global__ __launch_bounds__(512) void whole(float4* bodies, float4* velocities, unsigned* largest, int count, int steps) {
  int body = blockIdx.x * BODIES + threadIdx.x % BODIES;
  float4 v = velocities[body];
  for (int t = 0; t < steps; t++) {
    float4 own = bodies[body], a = accelerate(bodies, count, own, largest + t);
    cg::this_grid().sync();
    if (threadIdx.x < BODIES) bodies[body] = moved(own, v, a, largest[t]);
    cg::this_grid().sync();
  }
  if (threadIdx.x < BODIES) velocities[body] = v;
}

__global__ __launch_bounds__(512) void forces(const float4* bodies, float4* accelerations, unsigned* largest, int count) {
  follow_last_launch();
  int body = blockIdx.x * BODIES + threadIdx.x % BODIES;
  float4 a = accelerate(bodies, count, bodies[body], largest);
  if (threadIdx.x < BODIES) accelerations[body] = a;
}

__global__ void advance(float4* bodies, float4* velocities, const float4* accelerations, const unsigned* largest) {
  follow_last_launch();
  int body = blockIdx.x * BODIES + threadIdx.x;
  float4 v = velocities[body];
  bodies[body] = moved(bodies[body], v, accelerations[body], *largest);
  velocities[body] = v;
}

}  // namespace

// The size is the number of bodies.
extern "C" float job_nbody(Request request) {
  int count = request.size, blocks = count / BODIES, t = 0;
  auto bodies = buffer<float4>(0), velocities = buffer<float4>(1), accelerations = buffer<float4>(2);
  unsigned* largest = scratch();
  if (request.variant == 0) return cooperative(whole, blocks, 512, bodies, velocities, largest, count, request.rounds);
  if (request.variant > 2) return NO_SUCH_VARIANT;
  bool dependent = request.variant == 1 && has_dependent_launch();
  return graph_microseconds(request.rounds, [&] {
    if (t == 0) must(cudaMemsetAsync(largest, 0, 4 * request.rounds, stream()));
    launch(forces, blocks, 512, dependent && t > 0, (const float4*)bodies, accelerations, largest + t, count);
    launch(advance, blocks, BODIES, dependent, bodies, velocities, (const float4*)accelerations, (const unsigned*)largest + t);
    t++;
  });
}
