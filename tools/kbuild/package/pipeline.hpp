#pragma once

#include "backend/compiler.hpp"
#include "backend/context.hpp"
#include "package/product.hpp"

namespace kbuild::tool {

/// One source through a back end and on: compile, reflect, split, assemble. What it depends on is
/// added to `sources`. A fault of the source's is the product's failure; one of the machine's is an
/// error.
Expected<Product> run_pipeline(const Context& context, Compiler& compiler, const Source& source,
                               const std::string& appendix, Reads& reads);

}  // namespace kbuild::tool
