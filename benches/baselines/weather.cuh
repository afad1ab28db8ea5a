// The twin of `Laps` in tests/kernels/src/exchanges.rs: a different block that is late in each round, and loads in flight.
#pragma once
#include "common.cuh"

constexpr unsigned STREAMED = 1 << 26;
struct Forecast {
  unsigned late;
  const uint4* streamed;
};
static __constant__ Forecast forecast;

// Tells the kernels of this file, and whether they need their form for bad weather.
static bool is_bad(Request request) {
  Forecast given = {request.late, request.loaded ? (const uint4*)floats(0, STREAMED) : nullptr};
  must(cudaMemcpyToSymbol(forecast, &given, sizeof given));
  return request.late || request.loaded;
}

__device__ inline void spin(unsigned cycles) {
  for (unsigned start = clock(); unsigned(clock()) - start < cycles;) {}
}

// One round's. Each block loads RUNS runs of 16 bytes, of which no word has its top bit set.
template <bool BAD, int THREADS, int RUNS = THREADS> struct Weather {
  uint4 runs[(RUNS + THREADS - 1) / THREADS] = {};
  __device__ Weather(int round) {
#pragma unroll
    for (int i = threadIdx.x, turn = 0; turn * THREADS < RUNS; turn++, i += THREADS)
      if (BAD && forecast.streamed && i < RUNS)  // Volatile, so that the load stays before the exchange.
        asm volatile("ld.global.nc.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(runs[turn].x), "=r"(runs[turn].y), "=r"(runs[turn].z), "=r"(runs[turn].w)
                     : "l"(forecast.streamed + ((round * gridDim.x + blockIdx.x) * RUNS + i) % (STREAMED / 4)) : "memory");
  }
  static __device__ void dawdle(int round, unsigned blocks) {
    if (BAD && forecast.late && round % blocks == blockIdx.x) spin(forecast.late);
  }
  __device__ void use(unsigned* words) const {
    for (uint4 run : runs)
      if (BAD && (run.x | run.y | run.z | run.w) >> 31) words[FAULT] = 1;
  }
};
