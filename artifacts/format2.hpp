#pragma once

// The metadata of format 2 is a run of sections, in the order of their tags. Each is a tag, a flag
// that is set if a reader must know the tag, and a string of bytes; see encoding.hpp.
//
// A section's layout never changes. What a later release adds goes into a new section, which is
// required if a launch would be wrong without it. A section with nothing to say is left out, so
// older readers still open the kernels that do not use it.

#include <string>
#include <string_view>

#include "artifacts/format1.hpp"

namespace kbuild::artifacts {

std::string encode_format2(const Metadata& metadata);

Result<Metadata> decode_format2(std::string_view bytes);

}  // namespace kbuild::artifacts
