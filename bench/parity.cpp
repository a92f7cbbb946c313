// parity_bench OUT_DIR: the workloads' kernels as NVRTC built them, against nvcc's. bench/run
// builds the packages `nvrtc` and `nvcc` there.
#include <cmath>
#include <cstdio>
#include <map>

#include "random_data.hpp"
#include "timing.hpp"

using namespace kbuild;

int main(int /*argc*/, char** argv) {
  const Stream stream{Device{0}};
  Loader loader;
  loader.add_search_path(argv[1]);
  constexpr int n = 1 << 25;
  constexpr int side = 13440;  // every tile of the GEMM kernels divides it
  auto x = random_buffer<float>(n, stream, unit_float);
  Buffer<float> y(std::size_t{side} * side, stream);

  std::map<std::string, std::vector<std::pair<double, std::string>>> ratios;
  for (const Kernel& fast : loader.preload("nvrtc", stream.device())) {
    const std::string name = fast.name().substr(fast.name().find("::") + 2);
    const std::string function = name.substr(name.rfind(':') + 1);
    const auto contender = [&](const Kernel& kernel) {
      return on_device(stream, 2, [&](int) {
        const Argument in = unchecked(x), out = unchecked(y);  // some take halves
        if (function.starts_with("gemm")) {
          const Dim3 grid{side / 16 / (function[7] - '0'), side / 16 / (function[5] - '0')};
          kernel.launch({grid, 256}, stream, side, 128, in, in, out);
        } else if (function.starts_with("scale")) {
          kernel.launch({n / 256, 256}, stream, n, 2, in, out);
        } else if (function.starts_with("row_sum")) {
          kernel.launch({n / 1024, 32}, stream, 1024, in, out);
        } else {
          const int block = 64 << std::stoi(function.substr(function.rfind('_') + 1)) % 4;
          kernel.launch({n / block, block}, stream, in, out);
        }
      });
    };
    const std::vector<double> times =
        medians(7, {contender(fast), contender(loader.load("nvcc::" + name))});
    ratios[name.substr(0, name.find(':'))].emplace_back(times[0] / times[1], function);
  }

  for (auto& [workload, found] : ratios) {
    std::sort(found.begin(), found.end());
    std::printf(
        "%-6s %zu kernels, time against nvcc's: best %.3f, median %.3f, worst %.3f (%s); over "
        "1.03:",
        workload.c_str(), found.size(), found.front().first, found[found.size() / 2].first,
        found.back().first, found.back().second.c_str());
    for (const auto& [ratio, function] : found) {
      if (ratio > 1.03) std::printf(" %s %.3f", function.c_str(), ratio);
    }
    std::printf("\n");
  }
}
