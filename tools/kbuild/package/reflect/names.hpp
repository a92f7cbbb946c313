#pragma once

#include "package/reflect/reflect.hpp"

namespace kbuild::tool {

/// What the declarations that could be this kernel's agree on. A name is empty where they do not.
Heading heading_of(const FoundKernel& kernel, const Headings& headings);

}  // namespace kbuild::tool
