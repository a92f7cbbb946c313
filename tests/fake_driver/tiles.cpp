// Preloaded, it plays the kernel `scale<Tile>(n, x, y)` of test_tuning.py, which doubles x into y.
// A launch takes as long as its tile plus its number of blocks, so the best tile is n's square
// root. A tile below 16 is the fastest, and each of those has a habit of its own.

#include <unistd.h>

#include <cmath>
#include <cstdlib>

#include "fake_driver.hpp"

namespace {

enum Tile : unsigned {
  skips_last = 1,
  overruns,
  faults,
  hangs,
  crashes,
  rounds,
  skips_first,
  skips_tail,
  overruns_tail,
  needs_many,
  wavers,
  idles,
  masks,
  masks_and_triples
};
constexpr unsigned least_plain_tile = 16;

bool is_cache_cold = false;

void compute(const fake::Launch& launch) {
  const int n = *static_cast<const int*>(launch.arguments[0]);
  const auto* x = *static_cast<const float* const*>(launch.arguments[1]);
  auto* y = *static_cast<float* const*>(launch.arguments[2]);
  const unsigned tile = launch.block[0];
  int end = tile == skips_last ? n - 1 : (tile == overruns ? n + 1 : n);
  if (tile == skips_tail) end = n / 8 * 8;
  if (tile == overruns_tail) end = (n + 3) / 4 * 4;
  if (tile == idles || (tile == needs_many && n < 3)) end = 0;
  for (int i = tile == skips_first ? 1 : 0; i < end; ++i)
    y[i] = tile == rounds ? std::nextafter(2 * x[i], 9.0F)
                          : (tile == masks_and_triples ? 3 : 2) * x[i];
  static float runs = 0;
  if (tile == wavers) y[0] = ++runs;
  for (int i = 0; i < n && (tile == masks || tile == masks_and_triples); ++i) {
    if (i % 4 != 3) y[i] = -1e30F;
  }
  constexpr int illegal_address = 700;
  if (tile == faults) fake::fail_next("cuStreamSynchronize", illegal_address);
  if (tile == hangs) pause();
  if (tile == crashes) _exit(1);
}

void play(const fake::Launch& launch) {
  if (launch.arguments != nullptr) compute(launch);
  fake::spend(launch.block[0] < least_plain_tile ? 1 : launch.block[0] + launch.grid[0]);
  if (is_cache_cold) fake::spend(1000);
  is_cache_cold = false;
}

void note_fill(std::size_t bytes) {
  constexpr std::size_t twice_l2 = 8192;
  if (bytes != twice_l2) return;
  is_cache_cold = true;
  fake::spend(77);
}

[[gnu::constructor]] void install() {
  fake::settings().on_launch = play;
  fake::settings().on_fill = note_fill;
}

}  // namespace
