#pragma once

// The grouped FP4 product on Hopper. A block takes `Rows` rows of A, and each of its warpgroups
// 64 rows of B, the weights. A step is 128 values along k.
//
// Weights are decoded straight into the registers that wgmma multiplies. A is decoded one step
// ahead into shared memory, for all warpgroups. Each thread copies its own undecoded bytes,
// `Stages` steps deep, so those need no barrier.

#include "fp4_format.cuh"
#include "hopper.cuh"

namespace {

template <int Rows, int Groups, int Stages>
struct HopperShared {
  static constexpr int threads = 128 * Groups;
  static constexpr int columns = 64 * Groups;
  // A warp decodes A in bands of eight rows.
  static constexpr int bands = (4 * Rows + threads - 1) / threads;
  static constexpr int decoders = 4 * Rows < threads ? 4 * Rows : threads;
  // With only two, the tensor cores must run dry before one is filled again.
  static constexpr int buffers = Rows < 128 ? 3 : 2;

  struct Stage {
    Words b[2][threads];
    Pack<uint32_t, 2> b_scales[threads];
    Words a[bands][decoders];
    uint32_t a_scales[bands][decoders];
  };
  struct Work {
    Words decoded[buffers][Rows / 8][4][32];  // by band, word and row of its four matrices
    Stage stages[Stages];
  };

  union {
    Work work;
    Pack<__nv_bfloat16, 8> results[Rows][columns / 8 + 1];  // padded against bank conflicts
  };
  uint32_t scale_pairs[256];
};

// The sources of one thread's copies. Rows past the end repeat the last one.
template <class Shared>
struct HopperCopier {
  const uint8_t* b[2];
  const uint8_t* b_scales;
  const uint8_t* a[Shared::bands];
  const uint8_t* a_scales[Shared::bands];
  unsigned runs;

  __device__ void copy_b(typename Shared::Stage& stage, unsigned step) const {
    const bool exists = 4 * step + threadIdx.x % 4 < runs;
    const size_t run = exists ? 4 * step + threadIdx.x % 4 : 0;
#pragma unroll
    for (int j = 0; j < 2; ++j) copy_async(stage.b[j][threadIdx.x], b[j] + run * 16, exists);
    copy_async(stage.b_scales[threadIdx.x], b_scales + run / 2 * 512, exists);
  }

  __device__ void copy_a(typename Shared::Stage& stage, unsigned step) const {
    if (threadIdx.x >= Shared::decoders) return;
    const bool exists = 4 * step + threadIdx.x % 4 < runs;
    const size_t run = exists ? 4 * step + threadIdx.x % 4 : 0;
#pragma unroll
    for (int j = 0; j < Shared::bands; ++j) {
      copy_async(stage.a[j][threadIdx.x], a[j] + run * 16, exists);
      copy_async(stage.a_scales[j][threadIdx.x], a_scales[j] + run / 2 * 512, exists);
    }
  }
};

template <int Rows, int Groups, int Stages>
struct HopperProduct {
  using Shared = HopperShared<Rows, Groups, Stages>;
  static constexpr int span = Rows < 64 ? 32 : 64;  // the rows of A in one wgmma

  // One thread's run of each of `Count` rows.
  template <int Count>
  struct Runs {
    Words values[Count];
    uint32_t scales[Count];
  };
  using Inputs = Runs<Shared::bands>;
  using Weights = Runs<2>;

  Shared& shared;
  float sums[Rows / span][span / 2];

  __device__ Inputs inputs_in(const typename Shared::Stage& stage) const {
    Inputs inputs = {};
    if (threadIdx.x >= Shared::decoders) return inputs;
#pragma unroll
    for (int j = 0; j < Shared::bands; ++j) {
      inputs.values[j] = stage.a[j][threadIdx.x];
      inputs.scales[j] = stage.a_scales[j][threadIdx.x];
    }
    return inputs;
  }

  __device__ Weights weights_in(const typename Shared::Stage& stage) const {
    Weights weights;
    const Pack<uint32_t, 2> scales = stage.b_scales[threadIdx.x];
#pragma unroll
    for (int j = 0; j < 2; ++j) {
      weights.values[j] = stage.b[j][threadIdx.x];
      weights.scales[j] = scales.items[j];
    }
    return weights;
  }

  template <int Count>
  __device__ void decode_word(const Runs<Count>& runs, int j, int word,
                              uint32_t (&pairs)[4]) const {
    decode(runs.values[j].items[word],
           shared.scale_pairs[scale_of_word(runs.scales[j], threadIdx.x % 4, word)], pairs);
  }

  __device__ void decode_inputs(const Inputs& inputs, int word, unsigned buffer) {
    if (threadIdx.x >= Shared::decoders) return;
#pragma unroll
    for (int j = 0; j < Shared::bands; ++j) {
      uint32_t pairs[4];
      decode_word(inputs, j, word, pairs);
      const unsigned band = (j * Shared::threads + threadIdx.x) / 32;
      store_matrices(&shared.work.decoded[buffer][band][word][threadIdx.x % 32], pairs);
    }
  }

  __device__ void multiply(const uint32_t (&pairs)[2][4], int word, uint64_t operand) {
    begin_wgmmas();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const uint32_t left[] = {pairs[0][2 * half], pairs[1][2 * half], pairs[0][2 * half + 1],
                               pairs[1][2 * half + 1]};
#pragma unroll
      for (int s = 0; s < Rows / span; ++s)
        wgmma(sums[s], left, operand + (s * span * 256 + word * 512 + half * 256) / 16);
    }
    commit_wgmmas();
  }

  // Adds the weights times what `buffer` holds, and decodes the next step's inputs into `next`.
  __device__ void step(const Weights& weights, const Inputs& inputs, unsigned buffer,
                       unsigned next) {
    const uint64_t operand = describe_operand(shared.work.decoded[buffer], 128, 2048);
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      uint32_t pairs[2][4];
#pragma unroll
      for (int j = 0; j < 2; ++j) decode_word(weights, j, word, pairs[j]);
      if (word == 0) {
        if constexpr (Shared::buffers == 2) wait_for_wgmmas<0>();
        __syncthreads();
      }
      multiply(pairs, word, operand);
      decode_inputs(inputs, word, next);
      if (word == 3) show_stores_to_wgmma();
      wait_for_wgmmas<1>();
    }
  }

  // A stage holds a step's weights and the next step's inputs.
  __device__ void run(const HopperCopier<Shared>& copier, unsigned steps) {
    auto& stages = shared.work.stages;
    const auto fill = [&](unsigned stage, unsigned its_step) {
      copier.copy_b(stages[stage], its_step);
      copier.copy_a(stages[stage], its_step + 1);
      commit_copies();
    };
    copier.copy_a(stages[Stages - 1], 0);
    commit_copies();
#pragma unroll
    for (int i = 0; i < Stages - 1; ++i) fill(i, i);
    fill_scale_pairs(shared.scale_pairs, Shared::threads);
    __syncthreads();
    wait_for_copies<Stages - 1>();
    const Inputs first = inputs_in(stages[Stages - 1]);
#pragma unroll
    for (int word = 0; word < 4; ++word) decode_inputs(first, word, 0);
    show_stores_to_wgmma();

    unsigned stage = 0, free_stage = Stages - 1, buffer = 0;
#pragma unroll 1
    for (unsigned i = 0; i < steps; ++i) {
      fill(free_stage, i + Stages - 1);
      wait_for_copies<Stages - 1>();
      const unsigned next = buffer + 1 == Shared::buffers ? 0 : buffer + 1;
      step(weights_in(stages[stage]), inputs_in(stages[stage]), buffer, next);
      buffer = next;
      free_stage = stage;
      stage = stage + 1 == Stages ? 0 : stage + 1;
    }
    wait_for_wgmmas<0>();
    wait_for_copies<0>();
    __syncthreads();
  }

  // A thread's sums are of single columns, so they pass through shared memory to be stored in rows.
  __device__ void transpose(unsigned column, float alpha) {
#pragma unroll
    for (int i = 0; i < Rows / 2; ++i) {
      const unsigned at = column + i % 4 / 2 * 32;
      const float sum = settled(sums[i / (span / 2)][i % (span / 2)]);
      shared.results[i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2][at / 8].items[at % 8] =
          __nv_bfloat16(sum * product_bias * alpha);
    }
    __syncthreads();
  }
};

}  // namespace

template <int Rows, int Groups, int Stages>
__global__ void __launch_bounds__(128 * Groups)
    grouped_matmul_hopper(int /*groups*/, int matrices, int m, int n, int k, bool broadcast_input,
                          const uint8_t* a, const __nv_fp8_e4m3* a_scales, const uint8_t* b,
                          const __nv_fp8_e4m3* b_scales, const float* alphas, const int* indices,
                          __nv_bfloat16* c) {
  using Shared = HopperShared<Rows, Groups, Stages>;
  extern __shared__ __align__(128) uint8_t hopper_memory[];
  HopperProduct<Rows, Groups, Stages> product{*reinterpret_cast<Shared*>(hopper_memory)};

  const auto m_blocks = static_cast<unsigned>(tiles_of(m, Rows));
  const auto n_blocks = static_cast<unsigned>(tiles_of(n, Shared::columns));
  const unsigned group = blockIdx.x / m_blocks / n_blocks;
  const unsigned first_m = blockIdx.x % m_blocks * Rows;
  const unsigned first_n = blockIdx.x / m_blocks % n_blocks * Shared::columns;
  // A thread's rows of B lie 32 apart, which makes their scales one copy.
  const unsigned column = threadIdx.x / 128 * 64 + threadIdx.x % 128 / 4;
  const bool has_matrix = indices[group] >= 0 && indices[group] < matrices;
  const int64_t matrix = has_matrix ? indices[group] : 0;
  const int64_t input = broadcast_input ? 0 : group;
  const int64_t padded_n = tiles_of(n, 128) * 128;

  HopperCopier<Shared> copier;
  copier.runs = has_matrix ? k / 32 : 0;
#pragma unroll
  for (int j = 0; j < 2; ++j)
    copier.b[j] = b + (matrix * n + min(first_n + column + 32 * j, n - 1U)) * (k / 2);
  copier.b_scales =
      reinterpret_cast<const uint8_t*>(b_scales) +
      scale_offset(matrix * padded_n + (first_n + column < padded_n ? first_n + column : 0), k);
#pragma unroll
  for (int j = 0; j < Shared::bands; ++j) {
    const unsigned row = min(first_m + (j * Shared::threads + threadIdx.x) / 4, m - 1U);
    copier.a[j] = a + (input * m + row) * (k / 2);
    copier.a_scales[j] = reinterpret_cast<const uint8_t*>(a_scales) +
                         scale_offset(input * tiles_of(m, 128) * 128 + row, k);
  }
  const float alpha = has_matrix ? alphas[matrix] : 0;
  product.run(copier, (copier.runs + 3) / 4);
  product.transpose(column, alpha);

  constexpr int packs = Shared::columns / 8;
  for (unsigned i = threadIdx.x; i < min(Rows, m - first_m) * packs; i += Shared::threads) {
    store_pack(c + (int64_t{group} * m + first_m + i / packs) * n, first_n + i % packs * 8, n,
               product.shared.results[i / packs][i % packs]);
  }
}
