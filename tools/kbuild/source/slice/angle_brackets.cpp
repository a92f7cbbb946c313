// Which `<` opens template arguments, and where those end. Tokens alone do not tell.

#include <llvm/ADT/STLExtras.h>

#include "source/slice/declaration.hpp"

namespace kbuild::tool::slice {

bool DeclarationReader::opens_arguments(Index at) const {
  const Word before = tokens_[at - 1];
  if (before == word::cast || before == word::template_) return true;
  if (!is_identifier(before)) return false;
  if (tokens_[at - 2] == word::template_) return true;
  return template_names_[before] &&
         (tokens_[at - 2] == word::scope || !llvm::is_contained(plain_params_, before));
}

std::optional<Index> DeclarationReader::after_arguments(Index open) const {
  unsigned depth = 1;
  for (Index at = open + 1;; at = tokens_.after(at)) {
    const Word spelling = tokens_[at];
    if (spelling == word::none || spelling == ';' || tokens_.at(at).closes()) return std::nullopt;
    // Any other brace is a function's body, and so a `<` on the way was a comparison.
    if (spelling == '{' && !is_identifier(tokens_[at - 1]) && tokens_[at - 1] != '>' &&
        tokens_[at - 1] != word::builtin_type && tokens_[at + 1] != '}') {
      return std::nullopt;
    }
    if (spelling == '<' && opens_arguments(at)) ++depth;
    if (spelling == '>' && --depth == 0) return at + 1;
  }
}

}  // namespace kbuild::tool::slice
