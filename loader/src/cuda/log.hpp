#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "artifacts/text.hpp"

namespace kbuild::detail {

inline bool switch_is_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

inline bool logging() {
  static const bool on = switch_is_on("KBUILD_LOG");
  return on;
}

template <class... Parts>
void log(const Parts&... parts) {
  if (logging()) std::fputs(artifacts::cat("kbuild: ", parts..., '\n').c_str(), stderr);
}

}  // namespace kbuild::detail
