#pragma once

#include <optional>
#include <string>
#include <vector>

#include "artifacts/members.hpp"
#include "kbuild/types.hpp"

namespace kbuild::detail {

/// How the members that KBUILD_STRUCT lists for a type differ from those of the kernel's
/// `definition`. Nothing where either side's are unknown.
std::vector<std::string> differences_from_kernels(const Type& host,
                                                  std::optional<std::uint32_t> definition,
                                                  artifacts::Definitions definitions);

}  // namespace kbuild::detail
