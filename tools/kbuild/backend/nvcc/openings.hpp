#pragma once

// An opening is the first few directives of a source, which other sources may begin with too. A
// header's own first directives count as standing in its place, so `a.cu`, which includes `a.cuh`,
// which includes `common.cuh`, opens as any source does that includes `common.cuh` itself.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "backend/context.hpp"

namespace kbuild::tool::nvcc {

/// View paths.
using FilesByContents = std::map<Hash, std::string>;

struct Opening {
  /// A file that the opening ends inside.
  struct Cut {
    std::string path;
    std::size_t offset = 0;  ///< of what is left
  };

  std::string directives;  ///< for a file at the top of the view
  std::vector<Cut> cuts;   ///< the source first
  bool ends_in_users_header = false;
};

/// Each is longer than the last. The first is empty, and stands for what nvcc includes unasked.
std::vector<Opening> openings_of(const Source& source, const Context& context,
                                 InputRecorder& inputs);

/// What is left of a source after an opening, as files that a new preprocessor can read.
///
/// No flag tells a preprocessor that it has seen a `#pragma once` header already. So the user's
/// files that could include one are copied with that line left out.
struct Remainder {
  struct Copy {
    std::string name;  ///< in the view
    std::string original;
    std::string text;
  };

  /// `read` has all that the opening read. Gives nothing where copies might not
  /// mean the same as their originals.
  static std::optional<Remainder> of(const Source& source, const Opening& opening,
                                     const FilesByContents& read, const std::string& stem,
                                     const Context& context, InputRecorder& inputs);

  std::string directives;
  std::vector<Copy> copies;
  /// The contents of the `#pragma once` files that were cut or copied, and so must not be read.
  std::set<Hash> replaced;
};

}  // namespace kbuild::tool::nvcc
