#pragma once

#include <string>
#include <vector>

#include "support/error.hpp"

namespace kbuild::tool {

struct Source {
  std::string root;         ///< absolute
  std::string relative;     ///< below the root: `nn/attention.cu`
  std::string module;       ///< `nn::attention`
  std::size_t subplan = 0;  ///< see Plan::subplans

  std::string path() const;
  std::string view_path() const { return "src/" + relative; }
};

/// Expands folders to the `.cu` files below them. `root` may be empty. Sorted by module.
Expected<std::vector<Source>> find_sources(const std::vector<std::string>& inputs,
                                           const std::string& root);

std::string module_name(std::string_view relative_path);

}  // namespace kbuild::tool
