#pragma once

// Messages for mistakes whose cause a compiler's own errors do not tell.

#include "backend/context.hpp"
#include "package/product.hpp"

namespace kbuild::tool {

std::string wide_encoding_message(const std::string& path);

/// Rewrites and adds to the diagnostics of a source that failed.
void explain_failure(const Context& context, const Source& source, Product& product);

/// Says which of a source's earlier kernels this build removed, and how to keep them.
void explain_removal(const Context& context, const Source& source,
                     const std::vector<artifacts::KernelInfo>& removed, Product& product);

}  // namespace kbuild::tool
