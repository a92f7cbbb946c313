#pragma once

// nvcc's messages come from compilers that see the whole source, and slices hold only the kernels.
// But cudafe++ sees it all too, and has the same front end. So what cicc would say is put together:
// of device code from the slices, and of the rest from cudafe++.
//
// cudafe++ keeps quiet about unused things, since device code under `__CUDA_ARCH__` may use them.
// `flag_for_unused` has it speak, and each such message is believed only where no slice knows
// better.

#include <string>
#include <vector>

#include "backend/diagnostics.hpp"
#include "launcher/places.hpp"
#include "source/slice/outline.hpp"

namespace kbuild::tool::launcher {

inline constexpr const char* flag_for_unused = "--diag_warning=177,550";

/// cudafe++'s log, as it would be without that flag.
std::string without_unused(std::string_view front_end_log);

/// What cicc would say of one architecture. `compiled` are the entries that slices with code held.
std::string cicc_log(std::string_view front_end_log, const std::vector<Diagnostic>& of_slices,
                     const slice::Outline& outline, const llvm::BitVector& compiled,
                     const Places& places);

/// What ptxas would say of all modules together.
std::string ptxas_log(const std::vector<std::string>& logs);

}  // namespace kbuild::tool::launcher
