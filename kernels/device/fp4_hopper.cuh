#pragma once

// The grouped FP4 product on Hopper. A block takes `Rows` rows of A, and a step is 128 values along
// k. One warpgroup, the decoder, turns A into f16 in a ring of buffers. Each of `Groups` others,
// the multipliers, has 64 rows of B, the weights, and decodes them straight into the registers that
// wgmma multiplies.
//
// Each thread copies its own undecoded bytes, some steps ahead, so those need no barrier. The
// multipliers never wait for each other, so one decodes while another has the tensor cores.

#include "fp4_format.cuh"
#include "hopper.cuh"

namespace {

template <int Rows, int Groups>
struct HopperShape {
  static constexpr int rows = Rows, groups = Groups;
  static constexpr int stages = 3;  // more are slower
  static constexpr int buffers = Rows < 128 ? 4 : 3;
  // A thread's rows, of A or of B, lie 32 apart. That makes their scales one copy.
  static constexpr int decoder_rows = (Rows + 31) / 32;
  // Its 640 threads start with 96 registers each, which is too few beside 64 sums.
  static constexpr bool moves_registers = Rows == 128 && Groups == 4;
};

// One thread's run of each of its rows, for one step.
template <int Count>
struct Runs {
  Words values[Count];
  __half2 scales[Count];
};

// A warpgroup's undecoded bytes for one step. Their scales come `Together` rows to a copy.
template <int Count, int Together>
struct Stage {
  Words values[Count][128];
  Pack<uint32_t, Together> scales[Count / Together][128];
};

// Brings one thread's runs, step by step.
template <int Count, int Together, int Stages>
class RunStream {
 public:
  using Ring = Stage<Count, Together>[Stages];

  // The thread's first row is `row` of `matrix`. Rows past the end repeat the last one.
  __device__ RunStream(Ring& ring, const uint8_t* values, const __nv_fp8_e4m3* scales,
                       int64_t matrix, unsigned row, int rows, int k, int runs)
      : ring_(ring), thread_(threadIdx.x % 128), runs_left_(runs - threadIdx.x % 4) {
    const int64_t padded_rows = tiles_of(rows, 128) * 128;
#pragma unroll
    for (int j = 0; j < Count; ++j) {
      values_[j] =
          values + (matrix * rows + min(row + 32 * j, rows - 1U)) * (k / 2) + thread_ % 4 * 16;
    }
    scales_ = reinterpret_cast<const uint8_t*>(scales) + thread_ % 4 / 2 * 512 +
              scale_offset(matrix * padded_rows + (row < padded_rows ? row : 0), k);
#pragma unroll
    for (int i = 0; i < Stages - 1; ++i) fill(ring_[i]);
  }

  __device__ Runs<Count> next() {
    fill(ring_[free_]);
    free_ = free_ + 1 == Stages ? 0 : free_ + 1;
    wait_for_copies<Stages - 1>();
    Runs<Count> runs;
#pragma unroll
    for (int j = 0; j < Count; ++j) runs.values[j] = ring_[free_].values[j][thread_];
#pragma unroll
    for (int j = 0; j < Count; j += Together) {
      const Pack<uint32_t, Together> scales = ring_[free_].scales[j / Together][thread_];
#pragma unroll
      for (int i = 0; i < Together; ++i)
        runs.scales[j + i] = scales_of_run(scales.items[i], thread_);
    }
    return runs;
  }

 private:
  __device__ void fill(Stage<Count, Together>& stage) {
    const bool exists = runs_left_ > 0;
#pragma unroll
    for (int j = 0; j < Count; ++j) {
      copy_async(stage.values[j][thread_], values_[j], exists);
      values_[j] += 64;
    }
#pragma unroll
    for (int j = 0; j < Count; j += Together)
      copy_async(stage.scales[j / Together][thread_], scales_ + 4 * j, exists);
    scales_ += 1024;
    runs_left_ -= 4;
    commit_copies();
  }

  Ring& ring_;
  unsigned thread_;
  int runs_left_;
  unsigned free_ = Stages - 1;
  const uint8_t* values_[Count];
  const uint8_t* scales_;
};

// A's scales are aligned only for one row at a time.
template <class Shape>
using InputStream = RunStream<Shape::decoder_rows, 1, Shape::stages>;
template <class Shape>
using WeightStream = RunStream<2, 2, Shape::stages>;

template <class Shape>
struct HopperShared {
  union Multiplier {
    typename WeightStream<Shape>::Ring weights;
    // Padded against bank conflicts.
    Pack<__nv_bfloat16, 8> results[Shape::rows][64 / 8 + 1];
  };

  // By band of eight rows, word, and row of its four matrices.
  Words decoded[Shape::buffers][Shape::rows / 8][4][32];
  typename InputStream<Shape>::Ring inputs;
  Multiplier multipliers[Shape::groups];
  PhaseBarrier filled[Shape::buffers], emptied[Shape::buffers];
};

// Where a warpgroup is in the ring of decoded buffers.
template <int Buffers>
struct Turn {
  __device__ void advance() {
    if (++buffer < Buffers) return;
    buffer = 0;
    phase ^= 1;
  }

  unsigned buffer = 0, phase = 0;
};

template <class Shape>
__device__ void decode_inputs(HopperShared<Shape>& shared, InputStream<Shape> inputs,
                              unsigned steps) {
  Turn<Shape::buffers> turn;
#pragma unroll 1
  for (unsigned step = 0; step < steps; ++step, turn.advance()) {
    const Runs<Shape::decoder_rows> runs = inputs.next();
    shared.emptied[turn.buffer].wait_for_end_of(turn.phase ^ 1);
#pragma unroll
    for (int i = 0; i < 4 * Shape::decoder_rows; ++i) {
      uint32_t pairs[4];
      decode(runs.values[i / 4], runs.scales[i / 4], i % 4, pairs);
      const unsigned band = i / 4 * 4 + threadIdx.x % 128 / 32;
      store_matrices(&shared.decoded[turn.buffer][band][i % 4][threadIdx.x % 32], pairs);
    }
    show_stores_to_wgmma();
    shared.filled[turn.buffer].arrive();
  }
  wait_for_copies<0>();
}

template <class Shape>
__device__ void multiply(HopperShared<Shape>& shared, WeightStream<Shape> weights, unsigned steps,
                         float (&sums)[Shape::rows / 2]) {
  Turn<Shape::buffers> turn;
#pragma unroll 1
  for (unsigned step = 0; step < steps; ++step, turn.advance()) {
    const Runs<2> runs = weights.next();
    const uint64_t inputs = describe_operand(shared.decoded[turn.buffer], 128, 2048);
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      uint32_t upper[4], lower[4];
      decode(runs.values[0], runs.scales[0], word, upper);
      decode(runs.values[1], runs.scales[1], word, lower);
      if (word == 0) shared.filled[turn.buffer].wait_for_end_of(turn.phase);
#pragma unroll
      for (int i = 0; i < 4; i += 2) {
        begin_wgmmas();
        wgmma(sums, {upper[i], lower[i], upper[i + 1], lower[i + 1]},
              inputs + (word * 512 + i * 128) / 16);
        commit_wgmmas();
        wait_for_wgmmas<1>();
      }
    }
    // One that ran on into the next turn of the loop could have its registers overwritten.
    wait_for_wgmmas<0>();
    if (threadIdx.x % 32 == 0) shared.emptied[turn.buffer].arrive();
  }
  wait_for_copies<0>();
}

// A thread's sums are of single columns, so they pass through shared memory to be stored in rows.
template <class Shape>
__device__ void transpose(float (&sums)[Shape::rows / 2], float alpha,
                          typename HopperShared<Shape>::Multiplier& own) {
  const unsigned warp = threadIdx.x % 128 / 32, lane = threadIdx.x % 32;
#pragma unroll
  for (int first = 0; first < Shape::rows / 2; first += 8) {
    uint32_t pairs[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto result = [&](int j) {
        return settled(sums[first + 2 * i + j]) * product_bias * alpha;
      };
      const __nv_bfloat162 pair = __floats2bfloat162_rn(result(0), result(1));
      pairs[i] = reinterpret_cast<const uint32_t&>(pair);
    }
    store_transposed_matrices(
        &own.results[2 * first + lane / 16 * 8 + lane % 8][lane / 8 % 2 * 4 + warp], pairs);
  }
}

}  // namespace

template <int Rows, int Groups>
__global__ void __launch_bounds__(128 * (Groups + 1), 1)
    grouped_matmul_hopper(int /*groups*/, int matrices, int m, int n, int k, bool broadcast_input,
                          const uint8_t* a, const __nv_fp8_e4m3* a_scales, const uint8_t* b,
                          const __nv_fp8_e4m3* b_scales, const float* alphas, const int* indices,
                          __nv_bfloat16* c) {
  using Shape = HopperShape<Rows, Groups>;
  extern __shared__ __align__(128) uint8_t hopper_memory[];
  auto& shared = *reinterpret_cast<HopperShared<Shape>*>(hopper_memory);

  const auto m_blocks = static_cast<unsigned>(tiles_of(m, Rows));
  const auto n_blocks = static_cast<unsigned>(tiles_of(n, 64 * Groups));
  const unsigned group = blockIdx.x / m_blocks / n_blocks;
  const unsigned first_m = blockIdx.x % m_blocks * Rows;
  const int matrix = indices[group];
  if (threadIdx.x < Shape::buffers) {
    shared.filled[threadIdx.x].expect(min(128, 4 * Rows));
    shared.emptied[threadIdx.x].expect(4 * Groups);
  }
  __syncthreads();
  const bool has_matrix = matrix >= 0 && matrix < matrices;
  const int runs = has_matrix ? k / 32 : 0;
  const unsigned steps = (runs + 3) / 4;
  // The shuffle tells the compiler that a warp takes one way.
  const unsigned warpgroup = __shfl_sync(~0U, threadIdx.x / 128, 0);
  const unsigned thread = threadIdx.x % 128;

  if (warpgroup == Groups) {
    if constexpr (Shape::moves_registers) keep_registers<64>();
    if (thread / 4 >= Rows) return;
    decode_inputs(
        shared,
        {shared.inputs, a, a_scales, broadcast_input ? 0 : group, first_m + thread / 4, m, k, runs},
        steps);
  } else {
    if constexpr (Shape::moves_registers) take_registers<104>();
    const unsigned first_n = (blockIdx.x / m_blocks % n_blocks * Groups + warpgroup) * 64;
    const float alpha = has_matrix ? alphas[matrix] : 0;
    auto& own = shared.multipliers[warpgroup];
    float sums[Rows / 2] = {};
    multiply(shared,
             {own.weights, b, b_scales, has_matrix ? matrix : 0, first_n + thread / 4, n, k, runs},
             steps, sums);
    sync_warpgroup(warpgroup);
    transpose<Shape>(sums, alpha, own);
    sync_warpgroup(warpgroup);
    constexpr int packs = 64 / 8;
    for (unsigned i = thread; i < min(Rows, m - first_m) * packs; i += 128) {
      store_pack(c + (int64_t{group} * m + first_m + i / packs) * n, first_n + i % packs * 8, n,
                 own.results[i / packs][i % packs]);
    }
  }
}
