#pragma once

#include "driver/product.hpp"
#include "compile/compiler.hpp"

namespace kbuild::tool {

/// One source through one back end: compile, reflect, split, assemble. What nvcc read is added to
/// `inputs`. A fault of the source's is the product's failure; one of the machine's is an error.
Expected<Product> run_pipeline(Session& session, Compiler& compiler, const Source& source,
                               const IncludeGraph& graph, const std::string& appendix,
                               InputRecorder& inputs);

}  // namespace kbuild::tool
