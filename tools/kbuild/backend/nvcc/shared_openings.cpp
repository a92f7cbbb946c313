// Preprocesses what several sources begin with only once.
//
// Say a.cu and b.cu both begin with `#include "common.cuh"`, which brings in 60,000 lines.
//
// 1. `prepare` counts the sources that have each opening, and `choose` takes the longest that is
//    common. A source that shares none takes its longest, since it may be edited and built again.
// 2. `save` runs the preprocessor on that one directive, and keeps two things: the text that it
//    gives, and the macros that it leaves defined. The cache has them under the files that were
//    read.
// 3. `preprocess` runs the preprocessor on those macros and the rest of a.cu, and puts the saved
// text
//    before the result. Include guards are among the macros, so a guarded header is not read twice.
//    `#pragma once` is not, so `Remainder` makes copies that leave out the includes of such
//    headers.
//
// The preprocessor has more state than its macros. Wherever that could show, these steps give
// nothing, and the caller preprocesses the source whole.

#include "backend/nvcc/shared_openings.hpp"

#include <llvm/ADT/StringExtras.h>

#include <array>

#include "backend/nvcc/lookups.hpp"
#include "backend/nvcc/saved_macros.hpp"
#include "engine/manifest.hpp"

namespace kbuild::tool::nvcc {
namespace {

/// Saving an opening costs a little more than preprocessing it once.
constexpr unsigned sharers_that_pay = 3;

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
bool searches_as_expected(const SearchList& search, const View& view, Snapshot& snapshot) {
  std::vector<std::string> expected = view.search_dirs;
  std::erase_if(expected, [&](const std::string& dir) {
    const bool is_missing = snapshot.get(view.real(dir)).state.kind == FileState::Kind::missing;
    return !llvm::is_contained(search.dirs, dir) && (is_missing || View::is_toolkit(dir + "/h"));
  });
  return llvm::ArrayRef<std::string>(search.dirs).take_front(expected.size()).equals(expected);
}

/// A message would have the wrong place, and neither part is the source's own main file.
bool is_as_in_a_whole_run(const Preprocessed& part, const Reads& reads,
                          const Preprocessor& preprocessor) {
  return part.succeeded && part.log.empty() && !reads.asks_for_main_file &&
         searches_as_expected(part.search, preprocessor.view, preprocessor.context.snapshot);
}

}  // namespace

void SharedOpenings::prepare(std::span<const Compiler::Notice> notices) {
  for (const auto& [source, is_being_edited] : notices) {
    InputRecorder unused(context_.snapshot, context_.plan.view_of(*source));
    NameSet distinct;
    for (Opening& opening : openings_of(*source, context_, unused))
      distinct.insert(std::move(opening.directives));
    for (const std::string& directives : distinct) ++sharers_[{source->root, directives}];
    if (is_being_edited) being_edited_.insert(source);
  }
}

std::optional<std::size_t> SharedOpenings::longest_common(
    const Source& source, const std::vector<Opening>& openings) const {
  std::optional<std::size_t> best;
  unsigned best_sharers = 0;
  for (std::size_t i = 0; i < openings.size(); ++i) {
    const unsigned sharers = sharers_.at({source.root, openings[i].directives});
    // A slightly longer one that few sources have is not worth a run of its own.
    const bool is_rare = sharers * 4 < best_sharers && best != 0;
    const bool pays = sharers >= (i == 0 ? 2 : sharers_that_pay);
    if (!pays || is_rare) continue;
    best = i;
    best_sharers = sharers;
  }
  return best;
}

Expected<SharedOpenings::Choice> SharedOpenings::choose(const Source& source,
                                                        const std::vector<Opening>& openings,
                                                        const Preprocessor& preprocessor) {
  const auto common = longest_common(source, openings);
  const bool is_for_later = context_.steps.keeps_anything();
  const bool is_being_edited = is_for_later && being_edited_.contains(&source);
  for (std::size_t i = openings.size(); i-- > common.value_or(0);) {
    auto ready = KBUILD_TRY(get(openings[i], preprocessor, i == common));
    if (!ready || !ready->saved.is_usable) continue;
    // More edits will follow, and what is left may be heavy.
    const bool could_save_more = !openings[i].ends_in_users_header && i + 1 < openings.size();
    if (is_being_edited && !common && could_save_more) break;
    return Choice{&openings[i], std::move(ready)};
  }
  if (!is_for_later || common || openings.empty()) return Choice{};
  return Choice{&openings.back(), KBUILD_TRY(get(openings.back(), preprocessor, true))};
}

Expected<std::shared_ptr<const SharedOpenings::Ready>> SharedOpenings::get(
    const Opening& opening, const Preprocessor& preprocessor, bool may_make) {
  using Result = Expected<std::shared_ptr<const Ready>>;
  const View& view = preprocessor.view;
  Key key;
  add_flags(key, context_.plan, view)
      .add("programs", preprocessor.toolchain.preprocessor)
      .add("architectures", preprocessor.toolchain.target, context_.plan.arch_list())
      .add("directives", opening.directives);
  const auto manifest = [&] {
    return Manifest(context_.steps, context_.snapshot, view, {"opening", "", key});
  };
  Slot& slot = slots_[view.root() + key.hash().hex()];
  auto found = *KBUILD_TRY(slot.found.get([&]() -> Result {
    auto hit = manifest().find<Saved>();
    return hit ? make_ready(std::move(hit->value), std::move(hit->inputs), view) : nullptr;
  }));
  if (found || !may_make) return found;
  return *KBUILD_TRY(slot.made.get([&]() -> Result {
    const std::int64_t started = Snapshot::now();
    Reads reads{InputRecorder(context_.snapshot, view)};
    Saved saved = KBUILD_TRY(save(opening, preprocessor, reads));
    std::vector<Input> inputs = reads.files.inputs();
    const bool knows_inputs = !saved.files_read.empty() && !reads.why_unrepeatable &&
                              !first_twins(inputs, context_.snapshot, view);
    if (!knows_inputs || first_unsettled(inputs, context_.snapshot, view, started)) return nullptr;
    manifest().store(saved, inputs);
    return make_ready(std::move(saved), std::move(inputs), view);
  }));
}

Expected<SharedOpenings::Saved> SharedOpenings::save(const Opening& opening,
                                                     const Preprocessor& preprocessor,
                                                     Reads& reads) {
  const Trace::Span span(context_.steps.trace(), "preprocess-opening", opening.cuts[0].path);
  std::vector<std::string> flags = preprocessor.start_flags();
  flags.emplace_back("-dD");
  Preprocessed run = KBUILD_TRY(
      preprocessor.run_text(context_.workspace.scratch_name(),
                            cat(opening.directives, SavedMacros::last_line), flags, reads));
  NameSet pushed;
  bool own_headers_push = false;  // and so might pop only after the opening
  for (const std::string& path : run.files_read) {
    const std::string_view text = context_.snapshot.get(preprocessor.view.real(path)).text;
    NameSet names;
    add_pushed_macros(text, names);
    own_headers_push = own_headers_push || (View::is_users(path) && !names.empty());
    pushed.merge(names);
  }
  const bool is_faithful = !own_headers_push && is_as_in_a_whole_run(run, reads, preprocessor);
  auto macros = is_faithful ? SavedMacros::of(run.text, pushed) : std::nullopt;
  // With such a macro, any header may be one that is read only once.
  if (!macros || may_be_once(macros->directives))
    return Saved{.files_read = std::move(run.files_read)};
  return Saved{true, std::move(macros->text), std::move(macros->directives),
               std::move(run.files_read)};
}

Expected<std::shared_ptr<const SharedOpenings::Ready>> SharedOpenings::make_ready(
    Saved saved, std::vector<Input> inputs, const View& view) {
  Ready ready{std::move(saved), std::move(inputs), {}, context_.workspace.scratch_name()};
  for (const std::string& path : ready.saved.files_read)
    ready.read.emplace(context_.snapshot.get(view.real(path)).state.contents, path);
  KBUILD_CHECK(
      write_scratch(in_folder(KBUILD_TRY(context_.workspace.folder_of(view)), ready.macro_file),
                    std::exchange(ready.saved.macros, {})));
  return std::make_shared<const Ready>(std::move(ready));
}

Expected<std::optional<std::string>> SharedOpenings::preprocess(const Job& job,
                                                                const Preprocessor& preprocessor,
                                                                Reads& reads) {
  const FileFacts defined = FileFacts::of_definitions(context_.plan.flags.macros);
  if (has_own_preprocessor_flags(context_.plan.flags) || defined.tells_time ||
      defined.asks_for_main_file)
    return std::nullopt;
  const std::vector<Opening> openings = openings_of(job.source, context_, reads.files);
  const Choice choice = KBUILD_TRY(choose(job.source, openings, preprocessor));
  const Ready* ready = choice.ready.get();
  if (ready == nullptr || !ready->saved.is_usable) return std::nullopt;

  const Trace::Span span(context_.steps.trace(), "preprocess", job.source.relative);
  const std::string stem = stem_of(job);
  const auto rest =
      Remainder::of(job.source, *choice.opening, ready->read, stem, context_, reads.files);
  if (!rest) return std::nullopt;
  const std::string folder = KBUILD_TRY(context_.workspace.folder_of(preprocessor.view));
  for (const Remainder::Copy& copy : rest->copies)
    KBUILD_CHECK(write_scratch(in_folder(folder, copy.name), copy.text));
  Reads seen{InputRecorder(context_.snapshot, preprocessor.view)};
  const Preprocessed run = KBUILD_TRY(preprocessor.run_text(
      stem, cat("#include \"", ready->macro_file, "\"\n", rest->directives, job.appendix), {},
      seen));
  for (const Remainder::Copy& copy : rest->copies)
    std::remove(in_folder(folder, copy.name).c_str());

  // A header that could not be copied may have included what must be read only once.
  const bool repeats_a_header = llvm::any_of(run.files_read, [&](const std::string& path) {
    const Snapshot::File& file = context_.snapshot.get(preprocessor.view.real(path));
    return rest->replaced.contains(file.state.contents) ||
           (ready->read.contains(file.state.contents) && may_be_once(file.text));
  });
  if (repeats_a_header || !is_as_in_a_whole_run(run, seen, preprocessor)) return std::nullopt;
  reads.files.add(ready->inputs);
  reads.add(seen);
  for (const Remainder::Copy& copy : rest->copies) {
    const Snapshot::File& original = context_.snapshot.get(preprocessor.view.real(copy.original));
    const FileFacts& facts = context_.facts.get(original, true);
    reads.note(facts);
    record_tests(copy.original, facts, run.search, reads.files);
  }
  // With `+`, the opening's megabytes would be copied twice.
  return llvm::join(std::array<llvm::StringRef, 2>{ready->saved.text, run.text}, "");
}

}  // namespace kbuild::tool::nvcc
