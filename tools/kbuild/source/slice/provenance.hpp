#pragma once

// Whose a declaration is. That goes by where the preprocessor found its file, never by a name.

#include <llvm/ADT/ArrayRef.h>

#include <string>
#include <vector>

#include "source/slice/lexer.hpp"

namespace kbuild::tool::slice {

enum class Provenance : std::uint8_t {
  users,  ///< any file that is none of the others, the C library's too
  toolkit,
  standard_library,
  /// A project's own copy of CUB, Thrust or libcu++. It is sliced as the user's text is, but its
  /// kernels get no artifacts, as the toolkit's get none.
  copy_of_cccl,
};

class Provenances {
 public:
  /// `standard_folders` are those of the host compiler's C++ library.
  Provenances(const Tokens& tokens, llvm::ArrayRef<std::string> standard_folders);

  Provenance at(Index token) const;

 private:
  const Tokens& tokens_;
  std::vector<Provenance> by_marker_;
};

}  // namespace kbuild::tool::slice
