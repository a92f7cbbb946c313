#include "nvcc/shared_openings.hpp"

#include <llvm/ADT/StringExtras.h>

#include <array>

#include "cache/manifest.hpp"
#include "nvcc/lookups.hpp"
#include "nvcc/saved_macros.hpp"

namespace kbuild::tool::nvcc {
namespace {

/// Saving an opening costs a little more than preprocessing it once.
constexpr unsigned users_that_pay = 3;

/// Flags that reach the host compiler as they are may move headers, or change its output's form.
bool has_own_preprocessor_flags(const Flags& flags) {
  for (const std::string& flag : flags.nvcc) {
    for (const std::string_view word : artifacts::split(flag, ", =")) {
      for (const char* start :
           {"-I", "-i", "--include", "@", "-Wp", "-P", "-C", "-finput", "-ffile", "-fmacro"}) {
        if (word.starts_with(start)) return true;
      }
    }
  }
  return false;
}

/// Openings and copies rest on kbuild's own search for headers, so the preprocessor's must begin
/// with the same folders. It passes over a missing one, and over a toolkit that is in /usr/include.
bool searches_as_expected(const SearchList& search, const Mounts& mounts, Snapshot& snapshot) {
  std::vector<std::string> expected = mounts.search_dirs();
  std::erase_if(expected, [&](const std::string& dir) {
    const bool is_missing = snapshot.get(mounts.real(dir)).state.kind == FileState::Kind::missing;
    return !llvm::is_contained(search.dirs, dir) && (is_missing || Mounts::is_toolkit(dir + "/h"));
  });
  return llvm::ArrayRef<std::string>(search.dirs).take_front(expected.size()).equals(expected);
}

}  // namespace

void SharedOpenings::prepare(std::span<const Compiler::Notice> notices) {
  for (const auto& [source, is_being_edited] : notices) {
    InputRecorder unused(context_.snapshot, context_.plan.mounts_of(*source));
    NameSet distinct;
    for (Opening& opening : openings_of(*source, context_, unused))
      distinct.insert(std::move(opening.directives));
    for (const std::string& directives : distinct) ++users_[{source->root, directives}];
    if (is_being_edited) being_edited_.insert(source);
  }
}

std::optional<std::size_t> SharedOpenings::longest_common(
    const Source& source, const std::vector<Opening>& openings) const {
  std::optional<std::size_t> best;
  unsigned best_users = 0;
  for (std::size_t i = 0; i < openings.size(); ++i) {
    const unsigned users = users_.at({source.root, openings[i].directives});
    // A slightly longer one that few sources have is not worth a run of its own.
    if (users < (i == 0 ? 2 : users_that_pay) || (users * 4 < best_users && best != 0)) continue;
    best = i;
    best_users = users;
  }
  return best;
}

Expected<SharedOpenings::Choice> SharedOpenings::choose(const Source& source,
                                                        const std::vector<Opening>& openings,
                                                        const Preprocessor& preprocessor) {
  const auto common = longest_common(source, openings);
  const bool is_for_later = context_.steps.storage().keeps_anything();
  const bool is_being_edited = is_for_later && being_edited_.contains(&source);
  for (std::size_t i = openings.size(); i-- > common.value_or(0);) {
    auto ready = KBUILD_TRY(get(openings[i], preprocessor, i == common));
    if (!ready || !ready->saved.is_usable) continue;
    // More edits will follow, and what is left may be heavy.
    if (is_being_edited && !common && !openings[i].ends_in_users_header && i + 1 < openings.size())
      break;
    return Choice{&openings[i], std::move(ready)};
  }
  if (!is_for_later || common || openings.empty()) return Choice{};
  return Choice{&openings.back(), KBUILD_TRY(get(openings.back(), preprocessor, true))};
}

Expected<std::shared_ptr<const SharedOpenings::Ready>> SharedOpenings::get(
    const Opening& opening, const Preprocessor& preprocessor, bool may_make) {
  using Result = Expected<std::shared_ptr<const Ready>>;
  const Mounts& mounts = preprocessor.mounts;
  Key key = context_.steps.key("opening");
  add_flags(key, context_.plan, mounts)
      .add("programs", preprocessor.toolchain.preprocessor)
      .add("architectures", preprocessor.toolchain.target, context_.plan.arch_list())
      .add("directives", opening.directives);
  const auto manifest = [&] {
    return Manifest(context_.steps.storage(), key.hash(), context_.snapshot, mounts);
  };
  Slot& slot = slots_[mounts.root() + key.hash().hex()];
  auto found = *KBUILD_TRY(slot.found.get([&]() -> Result {
    auto hit = manifest().find<Saved>();
    return hit ? make_ready(std::move(hit->value), std::move(hit->inputs), mounts) : nullptr;
  }));
  if (found || !may_make) return found;
  return *KBUILD_TRY(slot.made.get([&]() -> Result {
    const std::int64_t started = Snapshot::now();
    Sources sources{InputRecorder(context_.snapshot, mounts)};
    Saved saved = KBUILD_TRY(save(opening, preprocessor, sources));
    std::vector<Input> inputs = sources.files.inputs();
    if (saved.files_read.empty() || sources.why_unrepeatable ||
        first_twins(inputs, context_.snapshot, mounts) ||
        first_unsettled(inputs, context_.snapshot, mounts, started)) {
      return nullptr;
    }
    manifest().store(saved, inputs);
    return make_ready(std::move(saved), std::move(inputs), mounts);
  }));
}

Expected<SharedOpenings::Saved> SharedOpenings::save(const Opening& opening,
                                                     const Preprocessor& preprocessor,
                                                     Sources& sources) {
  const Trace::Span span(context_.steps.trace(), "preprocess-opening", opening.cuts[0].path);
  std::vector<std::string> flags = preprocessor.start_flags();
  flags.emplace_back("-dD");
  Preprocessed run = KBUILD_TRY(
      preprocessor.run_text(context_.workspace.scratch_name(),
                            cat(opening.directives, SavedMacros::last_line), flags, sources));
  NameSet pushed;
  bool users_push = false;  // and so might pop only after the opening
  for (const std::string& path : run.files_read) {
    const std::string_view text = context_.snapshot.get(preprocessor.mounts.real(path)).text;
    NameSet names;
    add_pushed_macros(text, names);
    users_push = users_push || (Mounts::is_users(path) && !names.empty());
    pushed.merge(names);
  }
  const bool is_faithful = run.succeeded && run.log.empty() && !users_push &&
                           !sources.asks_for_main_file &&
                           searches_as_expected(run.search, preprocessor.mounts, context_.snapshot);
  auto macros = is_faithful ? SavedMacros::of(run.text, pushed) : std::nullopt;
  // With such a macro, any header may be one that is read only once.
  if (!macros || may_be_once(macros->directives))
    return Saved{.files_read = std::move(run.files_read)};
  return Saved{true, std::move(macros->text), std::move(macros->directives),
               std::move(run.files_read)};
}

Expected<std::shared_ptr<const SharedOpenings::Ready>> SharedOpenings::make_ready(
    Saved saved, std::vector<Input> inputs, const Mounts& mounts) {
  Ready ready{std::move(saved), std::move(inputs), {}, context_.workspace.scratch_name()};
  for (const std::string& path : ready.saved.files_read)
    ready.read.emplace(context_.snapshot.get(mounts.real(path)).state.contents, path);
  KBUILD_CHECK(
      write_scratch(in_folder(KBUILD_TRY(context_.workspace.view(mounts)), ready.macro_file),
                    std::exchange(ready.saved.macros, {})));
  return std::make_shared<const Ready>(std::move(ready));
}

Expected<std::optional<std::string>> SharedOpenings::preprocess(const Job& job,
                                                                const Preprocessor& preprocessor,
                                                                Sources& sources) {
  const FileFacts defined = FileFacts::of_definitions(context_.plan.flags.macros);
  if (has_own_preprocessor_flags(context_.plan.flags) || defined.tells_time ||
      defined.asks_for_main_file)
    return std::nullopt;
  const std::vector<Opening> openings = openings_of(job.source, context_, sources.files);
  const Choice choice = KBUILD_TRY(choose(job.source, openings, preprocessor));
  const Ready* ready = choice.ready.get();
  if (ready == nullptr || !ready->saved.is_usable) return std::nullopt;

  const Trace::Span span(context_.steps.trace(), "preprocess", job.source.relative);
  const std::string stem = stem_of(job);
  const auto rest =
      Remainder::of(job.source, *choice.opening, ready->read, stem, context_, sources.files);
  if (!rest) return std::nullopt;
  const std::string view = KBUILD_TRY(context_.workspace.view(preprocessor.mounts));
  for (const Remainder::Copy& copy : rest->copies)
    KBUILD_CHECK(write_scratch(in_folder(view, copy.name), copy.text));
  Sources seen{InputRecorder(context_.snapshot, preprocessor.mounts)};
  const Preprocessed run = KBUILD_TRY(preprocessor.run_text(
      stem, cat("#include \"", ready->macro_file, "\"\n", rest->directives, job.appendix), {},
      seen));
  for (const Remainder::Copy& copy : rest->copies) std::remove(in_folder(view, copy.name).c_str());

  // A header that could not be copied may have included what must be read only once.
  const bool repeats_a_header = llvm::any_of(run.files_read, [&](const std::string& path) {
    const Snapshot::File& file = context_.snapshot.get(preprocessor.mounts.real(path));
    return rest->replaced.contains(file.state.contents) ||
           (ready->read.contains(file.state.contents) && may_be_once(file.text));
  });
  if (!run.succeeded || !run.log.empty() || repeats_a_header || seen.asks_for_main_file ||
      !searches_as_expected(run.search, preprocessor.mounts, context_.snapshot))
    return std::nullopt;
  sources.files.add(ready->inputs);
  sources.add(seen);
  for (const Remainder::Copy& copy : rest->copies) {
    const Snapshot::File& original = context_.snapshot.get(preprocessor.mounts.real(copy.original));
    const FileFacts& facts = context_.facts.get(original, true);
    sources.note(facts);
    record_tests(copy.original, facts, run.search, sources.files);
  }
  // With `+`, the opening's megabytes would be copied twice.
  return llvm::join(std::array<llvm::StringRef, 2>{ready->saved.text, run.text}, "");
}

}  // namespace kbuild::tool::nvcc
