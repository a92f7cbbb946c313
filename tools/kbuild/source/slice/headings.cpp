#include "source/slice/slicer.hpp"

namespace kbuild::tool::slice {

Headings Slicer::headings() const {
  const Tokens& tokens = outline_->tokens;
  const auto spellings = [&](Index begin, Index end) {
    std::vector<std::string_view> list;
    for (Index at = begin; at < end; ++at) list.push_back(tokens.spelling(at));
    return list;
  };
  Headings headings;
  for (const Entry& entry : outline_->entries) {
    if (!entry.is_kernel || entry.kind != Declaration::Kind::function || entry.params_at == 0)
      continue;
    Heading heading =
        Heading::of(spellings(entry.begin, entry.params_at),
                    spellings(entry.params_at + 1, tokens.after(entry.params_at) - 1));
    heading.is_definition = !entry.bodies.empty();
    heading.qualified_name = outline_->qualified_name(entry);
    headings.emplace(tokens.spelling(entry.name_at), std::move(heading));
  }
  return headings;
}

}  // namespace kbuild::tool::slice
