#pragma once

#include <optional>
#include <string>
#include <vector>

#include "backend/ptx/module.hpp"

namespace kbuild::tool::ptx {

/// A source's PTX for one architecture, and where its kernels are in that.
struct Target {
  const Module* module;
  std::vector<std::optional<std::size_t>> kernels;  ///< the same kernels for every target
};

/// Kernels that must load as one module.
struct Unit {
  struct Part {
    std::string text;
    std::vector<artifacts::Variable> variables;
    std::vector<std::size_t> symbols;  ///< in the module
  };

  std::vector<std::size_t> kernels;
  std::vector<std::optional<Part>> parts;  ///< by target; none where it has none of the kernels
};

/// Makes the smallest units that still behave as the whole module does.
std::vector<Unit> split(const std::vector<Target>& targets);

/// One unit with everything, for debug and relocatable code.
Unit keep_whole(const std::vector<Target>& targets);

}  // namespace kbuild::tool::ptx
