#pragma once

// A slice's text has none of its source's line numbers, so that moving code recompiles nothing.
// These put today's numbers into what the compiler made of it, however long ago.

#include <string>
#include <vector>

#include "backend/diagnostics.hpp"
#include "source/slice/slicer.hpp"

namespace kbuild::tool::nvcc {

/// Also drops those that are true only of the slice.
std::vector<Diagnostic> placed_in_source(std::vector<Diagnostic> diagnostics,
                                         const slice::Slice& slice, const slice::Outline& outline);

std::string with_annotation_lines(std::string ptx, const slice::Slice& slice);

}  // namespace kbuild::tool::nvcc
