#pragma once

// A slice's text has none of its source's line numbers, so that moving code recompiles nothing.
// These put today's numbers into what the compiler made of it, however long ago.

#include <string>
#include <vector>

#include "backend/diagnostics.hpp"
#include "source/slice/slicer.hpp"

namespace kbuild::tool::nvcc {

std::vector<Diagnostic> placed_in_source(std::vector<Diagnostic> diagnostics,
                                         const slice::Slice& slice, const slice::Outline& outline);
/// After that, drops those that are true only of the slice.
std::vector<Diagnostic> true_of_source(std::vector<Diagnostic> diagnostics,
                                       const slice::Slice& slice, const slice::Outline& outline);

/// Those of annotations, and of line information.
std::string with_source_lines(std::string ptx, const slice::Slice& slice,
                              const slice::Outline& outline);

/// Those of the line markers in launch stubs.
std::string stubs_with_source_lines(std::string_view stubs, const slice::Slice& slice,
                                    const slice::Outline& outline);

}  // namespace kbuild::tool::nvcc
