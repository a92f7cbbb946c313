#include "source/slice/device_only.hpp"

#include <llvm/ADT/STLExtras.h>

#include "source/slice/pragmas.hpp"

namespace kbuild::tool::slice {
namespace {

/// A definition need not repeat the `__host__` of an earlier declaration.
std::vector<bool> names_for_host(const Outline& outline) {
  const Tokens& tokens = outline.tokens;
  const Word host = tokens.dictionary.find("host");
  std::vector<bool> names(tokens.dictionary.size());
  for (const Entry& entry : outline.entries) {
    bool has_attribute = false;
    for (Index at = entry.begin; at < entry.end && !has_attribute; ++at)
      has_attribute = tokens[at] == host && tokens[at - 1] == '(' && tokens[at - 2] == '(';
    const bool is_plain = entry.kind == Declaration::Kind::function && !entry.is_on_device;
    for (const Word name : entry.names) names[name] = names[name] || has_attribute || is_plain;
    for (const Word name : entry.friends) names[name] = true;
  }
  return names;
}

bool has_lasting_pragma(const Tokens& tokens, Index open) {
  auto pragma =
      llvm::partition_point(tokens.pragmas, [&](const Pragma& one) { return one.next <= open; });
  for (; pragma != tokens.pragmas.end() && pragma->next < tokens.after(open); ++pragma) {
    if (scope_of_pragma(pragma->text) != PragmaScope::next) return true;
  }
  return false;
}

}  // namespace

DeviceOnlyBodies::DeviceOnlyBodies(const Outline& outline) {
  const Tokens& tokens = outline.tokens;
  const std::vector<bool> is_for_host = names_for_host(outline);
  const Word managed = tokens.dictionary.find("managed");
  std::string others;
  std::size_t copied = 0;
  for (EntryId id = 0; id < outline.entries.size(); ++id) {
    const Entry& entry = outline.entries[id];
    const bool is_plain_function = entry.kind == Declaration::Kind::function &&
                                   entry.qualifiers.empty() && entry.names.size() == 1 &&
                                   entry.bodies.size() == 1;
    if (!is_plain_function || entry.is_library || entry.is_toolkits || !entry.is_on_device)
      continue;
    const Index open = entry.bodies[0].open;
    if ((!entry.is_kernel && is_for_host[entry.names[0]]) || entry.bodies[0].is_eager ||
        tokens.mentions(open, tokens.after(open), managed) || has_lasting_pragma(tokens, open))
      continue;
    const std::uint32_t begin = tokens.at(open).offset,
                        end = tokens.at(tokens.at(open).extent).offset;
    entries.push_back(id);
    hashes.push_back(artifacts::Hash::of(tokens.text.substr(begin, end - begin)));
    const Marker& marker = tokens.marker_at(end);
    others += tokens.text.substr(copied, begin - copied);
    others += cat('{', marker.file, ' ', marker.is_system ? 1 : 0, ' ', tokens.place_of(end).line);
    copied = end;
  }
  rest = artifacts::Hash::of(others += tokens.text.substr(copied));
}

}  // namespace kbuild::tool::slice
