#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "artifacts/metadata.hpp"
#include "backend/diagnostics.hpp"

namespace kbuild::tool {

/// What building a source gives, and what the cache keeps. It names no package and no real path.
struct Product {
  struct Kernel {
    std::string function;
    std::string declaration;
    artifacts::KernelInfo info;  ///< with no name, source or back end
    std::uint32_t unit = 0;

    static void fields(auto& self, auto& visit) {
      visit(self.function, self.declaration, self.info, self.unit);
    }
  };

  std::string backend;
  std::vector<Diagnostic> diagnostics;
  std::vector<Kernel> kernels;
  std::vector<std::string> unselected;  ///< the functions that --only left out
  std::vector<artifacts::Unit> units;
  std::vector<std::string> used_contracts;  ///< the names of those of --contract
  std::string why_whole;  ///< empty unless slices were wanted, and it could not have them

  /// How this build made it, for --explain. The cache does not keep it.
  std::vector<std::string> explanation;
  /// Completes "blas.cu ...", and is empty on success. Failures are never cached.
  std::string failure;

  void fail(std::string summary, const std::string& details = "") {
    failure = std::move(summary);
    for (const std::string_view line : artifacts::split(details, "\n"))
      diagnostics.push_back({.message = std::string(line)});
    kernels.clear();
    unselected.clear();
    units.clear();
  }

  static void fields(auto& self, auto& visit) {
    visit(self.backend, self.diagnostics, self.kernels, self.unselected, self.units,
          self.used_contracts, self.why_whole);
  }
};

}  // namespace kbuild::tool
