#include "source/slice/doubts.hpp"

#include <llvm/ADT/DenseSet.h>

#include <array>

namespace kbuild::tool::slice {
namespace {

/// How often an entry has the attribute that `__global__` stands for, at any depth.
unsigned count_kernel_attributes(const Tokens& tokens, const Entry& entry) {
  static constexpr std::array spellings{"global", "__global__", "tile_global", "__tile_global__"};
  unsigned count = 0;
  Index attribute_end = 0;
  for (Index at = entry.begin; at < entry.end; ++at) {
    const bool opens_attribute = (tokens[at] == '[' && tokens[at + 1] == '[') ||
                                 (tokens[at] == '(' && tokens[at - 1] == word::attribute &&
                                  tokens.spelling(at - 1).starts_with("__") &&
                                  !tokens.spelling(at - 1).starts_with("__asm"));
    if (opens_attribute) attribute_end = std::max(attribute_end, tokens.after(at));
    if (at < attribute_end && llvm::is_contained(spellings, tokens.spelling(at))) ++count;
  }
  return count;
}

llvm::Error account_for_kernels(const Tokens& tokens, const Entry& entry) {
  const bool hides_body = entry.is_kernel && entry.bodies.empty() && tokens[entry.end - 2] == '}';
  if (!hides_body && count_kernel_attributes(tokens, entry) <= entry.kernel_count)
    return llvm::Error::success();
  const Place place = tokens.place_of(tokens.at(entry.begin).offset);
  return failure("the kernel at line ", place.line, " of ", place.path,
                 " is declared in a way that kbuild cannot read");
}

}  // namespace

llvm::Error refuse_doubtful_text(const Outline& outline) {
  const Tokens& tokens = outline.tokens;
  const auto name_at = [&](Index at) {
    return tokens.spelling(tokens[at] == word::operator_ ? at + 1 : at);
  };
  llvm::DenseSet<llvm::StringRef> promised;
  for (const Entry& entry : outline.entries) {
    for (const Index at : entry.promises) {
      if (!entry.is_library) promised.insert(name_at(at));
    }
  }
  // Only code that knows of the function without the class can tell whether it has a body yet.
  const auto can_be_observed = [&](Index at) { return promised.contains(name_at(at)); };
  for (const Entry& entry : outline.entries) {
    if (entry.is_library || entry.is_toolkits) continue;
    KBUILD_CHECK(account_for_kernels(tokens, entry));
    if (llvm::none_of(entry.injected_friends, can_be_observed)) continue;
    return failure("instantiating ", outline.qualified_name(entry),
                   " defines a friend, which can change what any other code means");
  }
  return llvm::Error::success();
}

}  // namespace kbuild::tool::slice
