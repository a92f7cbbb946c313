#include "backend/nvcc/explainer.hpp"

#include <llvm/ADT/SetVector.h>

#include "artifacts/mangled.hpp"

namespace kbuild::tool::nvcc {
namespace {

struct NamedHash {
  std::string name;
  Hash hash;
  static void fields(auto& self, auto& visit) { visit(self.name, self.hash); }
};

bool is_users(const slice::Entry& entry, const slice::Outline& outline) {
  return !entry.is_library && !entry.is_toolkits && entry.begin != entry.end &&
         !entry.names.empty() &&
         View::is_users(outline.tokens.marker_at(outline.tokens.at(entry.begin).offset).file);
}

bool is_annotation(std::string_view name) {
  return name.ends_with("kbuild_annotation") || name.ends_with("kbuild_family");
}

std::string first_few(const std::vector<std::string>& names) {
  constexpr std::size_t shown = 8;
  return join(llvm::ArrayRef<std::string>(names).take_front(shown), ", ") +
         (names.size() > shown ? cat(" and ", names.size() - shown, " more") : "");
}

}  // namespace

Explainer::Explainer(Steps& steps, const Job& job, const slice::Outline& outline)
    : outline_(outline) {
  if (!steps.keeps_anything()) return;
  for (const slice::Entry& entry : outline.entries) {
    if (!is_users(entry, outline)) continue;
    Hash& hash = now_[outline.qualified_name(entry)];
    std::string spelling = hash.hex();
    for (slice::Index at = entry.begin; at < entry.end; ++at)
      (spelling += outline.tokens.spelling(at)) += ' ';
    hash = Hash::of(spelling);
  }
  std::vector<NamedHash> list;
  list.reserve(now_.size());
  for (const auto& [name, hash] : now_) list.push_back({name, hash});
  const Step about{"declarations", "", Key().add("job", job.source.path(), job.target)};
  if (const auto known = steps.exchange_note(about, list)) {
    before_.emplace();
    for (const auto& [name, hash] : *known) before_->emplace(name, hash);
  }
}

std::string Explainer::describe(const std::string& title, const slice::Slice& slice,
                                Origin origin) const {
  std::vector<std::string> subjects, reached, changed;
  for (const std::string& subject : slice.subjects) {
    const artifacts::TermPtr entity = artifacts::parse_mangled_symbol(subject);
    const std::string name = entity ? canonical(*entity->parts[0]) : subject;
    if (!is_annotation(name)) subjects.push_back(name);
  }
  NameSet seen(slice.subjects.begin(), slice.subjects.end());
  NameSet compared;
  std::size_t others = 0;
  for (const unsigned id : slice.entries.set_bits()) {
    if (!is_users(outline_.entries[id], outline_)) {
      ++others;
      continue;
    }
    const std::string name = outline_.qualified_name(outline_.entries[id]);
    if (seen.insert(name).second && !is_annotation(name)) reached.push_back(name);
    if (before_ && compared.insert(name).second &&
        (!before_->contains(name) || before_->at(name) != now_.at(name))) {
      changed.push_back(name);
    }
  }
  std::string outcome =
      cat("compiled", origin == Origin::remote_worker ? " remotely" : "", " because ",
          changed.empty() ? "the cache does not have its text with these flags"
                          : first_few(changed) + " changed");
  if (origin == Origin::cache) outcome = "cached";
  if (origin == Origin::remote_cache) outcome = "found in the remote cache";
  return cat(title, subjects.empty() ? "" : cat(" (", first_few(subjects), ')'), ": ", outcome,
             "; reaches ", reached.empty() ? "" : first_few(reached) + ", and ",
             counted(others, "library declaration"));
}

}  // namespace kbuild::tool::nvcc
