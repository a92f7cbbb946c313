#include "source/slice/costs.hpp"

namespace kbuild::tool::slice {
namespace {

constexpr double cost_of_start = 0.04;
constexpr double cost_of_token_read = 2e-6;
constexpr double cost_of_kernel = 0.002;
constexpr double cost_of_token_compiled = 15e-6;
constexpr double growth_per_loop = 0.3;
constexpr double most_loops_counted = 12;

}  // namespace

double overhead_of(const Reach& reach) {
  return cost_of_start + cost_of_token_read * static_cast<double>(reach.size());
}

double work_of(llvm::ArrayRef<EntryId> entries, Links& links,
               const llvm::BitVector& device_bodies) {
  const Outline& outline = links.outline();
  std::vector<EntryId> pending(entries.begin(), entries.end());
  llvm::DenseSet<Word> followed;
  const auto follow = [&](const std::vector<Use>& uses) {
    for (const Use& use : uses) {
      if (!is_identifier(use.name) || !followed.insert(use.name).second) continue;
      for (const EntryId id : outline.named(use.name)) {
        const Entry& used = outline.entries[id];
        const bool may_be_for_device = used.is_on_device || used.params_at == 0;
        if (!used.is_library && !used.is_kernel && may_be_for_device) pending.push_back(id);
      }
    }
  };
  double tokens = 0, loops = 0;
  while (!pending.empty()) {
    const EntryId id = pending.back();
    pending.pop_back();
    const Entry& entry = outline.entries[id];
    follow(links.uses_of(id));
    for (std::size_t i = 0; i < entry.bodies.size(); ++i) {
      if (!entry.is_kernel && !device_bodies[entry.first_body + i]) continue;
      follow(links.uses_of(id, i));
      const Index open = entry.bodies[i].open, end = outline.tokens.after(open);
      tokens += end - open;
      for (Index at = open; at < end && loops < most_loops_counted; ++at)
        loops += outline.tokens[at] == word::for_ ? 1 : 0;
    }
  }
  return cost_of_kernel + cost_of_token_compiled * tokens * (1 + growth_per_loop * loops);
}

std::string stamp_of(const Entry& kernel, const Tokens& tokens) {
  const std::uint32_t begin = tokens.at(kernel.begin).offset,
                      last = tokens.at(kernel.end - 1).offset;
  // A pragma or a system header's macro breaks the line, and a marker then gives its number again.
  const Marker& marker = tokens.marker_at(last);
  const bool is_one_line =
      !llvm::StringRef(tokens.text).slice(std::max(begin, marker.offset), last).contains('\n') &&
      (marker.offset <= begin || marker.line == tokens.place_of(begin).line);
  if (!is_one_line || kernel.params_at == 0) return "";
  std::string stamp = "(";
  for (Index at = kernel.params_at + 1; at < tokens.after(kernel.params_at); ++at) {
    if (tokens[at] == ',' || tokens[at] == ')') (stamp += tokens.spelling(at - 1)) += ' ';
  }
  return stamp;
}

}  // namespace kbuild::tool::slice
