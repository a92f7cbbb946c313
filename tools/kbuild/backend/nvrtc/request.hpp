#pragma once

#include "backend/compiler.hpp"
#include "backend/nvrtc/includes.hpp"
#include "backend/nvrtc/worker.hpp"

namespace kbuild::tool {

inline constexpr std::uint32_t first_with_precompiled_headers = 12080;

/// What tells NVRTC to compile a job in `view`, as nearly as it can to what nvcc would do.
NvrtcRequest request_for(const Job& job, const IncludeGraph& graph, const Plan& plan,
                         std::string folder);

}  // namespace kbuild::tool
