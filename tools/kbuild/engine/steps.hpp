#pragma once

// The one way in which anything is cached. Work describes itself as a `Step`, and never learns
// where its result is kept: in this machine's cache, in a remote one, or nowhere.
//
// A step that knows its inputs beforehand goes through `Steps::run`. One that learns which files it
// reads only as it runs, as a preprocessor does, goes through a `Manifest`.

#include <future>
#include <string>

#include "engine/remote/client.hpp"
#include "engine/storage.hpp"
#include "engine/trace.hpp"
#include "engine/workspace.hpp"
#include "support/memo.hpp"

namespace kbuild::tool {

/// A piece of a build's work, whose result depends on nothing but `inputs`.
struct Step {
  const char* kind;     ///< also its category in a trace
  std::string subject;  ///< for the trace
  Key inputs;  ///< contents, never paths or times; the programs that it runs are among them
  /// With `kind` and `subject`, tells the same work in the next build, whatever has been edited.
  std::string part;
};

/// Only for telling the user.
enum class Origin : std::uint8_t { run_here, cache, remote_cache, remote_worker };

template <class T>
struct Done {
  T value;
  Origin origin = Origin::run_here;
};

/// The result of a step that is a file, which another program reads where it lies.
struct StepFile {
  std::string path;
  /// It may be 200 MB, so it is verified while it is first being used.
  std::shared_future<bool> is_intact;
};

class Steps {
 public:
  /// `tool` is the path of kbuild's executable, which is an input of every step.
  Steps(Storage& storage, Trace& trace, const std::string& tool, remote::Client* remote = nullptr)
      : storage_(storage), trace_(trace), remote_(remote), tool_(program(tool)) {}

  /// A value with a member `succeeded` is kept only if that is true.
  template <class T, class Run>
  Expected<Done<T>> run(const Step& step, Run run_here) {
    return cached<T>(step, [&]() -> Expected<Done<T>> {
      const Trace::Span span(trace_, step.kind, step.subject);
      return Done<T>{KBUILD_TRY(run_here())};
    });
  }

  /// The same for a step that is one run of a program, which other machines can share. `read` makes
  /// the value. Whatever goes wrong elsewhere is run here, so every error is this machine's own.
  template <class T, class Read>
  Expected<Done<T>> run(const Step& step, const ProgramRun& run, Workspace& workspace, Read read) {
    return cached<T>(step, [&]() -> Expected<Done<T>> {
      const remote::Answer answer = ask_remote(step, run);
      if (answer.output) {
        if (auto value = llvm::expectedToOptional(Expected<T>(read(*answer.output)))) {
          if (answer.was_run) remote_->keep(answer, nullptr);
          return Done<T>{std::move(*value),
                         answer.was_run ? Origin::remote_worker : Origin::remote_cache};
        }
      }
      const Trace::Span span(trace_, step.kind, step.subject);
      const std::optional<Demand> last = last_demand(step);
      // An edit may have added to it.
      const std::uint64_t bytes = last ? last->bytes + last->bytes / 4 : run.expected_bytes;
      const ProgramOutput output = KBUILD_TRY(workspace.run(run, bytes));
      if (output.succeeded) note_demand(step, output.demand);
      Done<T> done{KBUILD_TRY(Expected<T>(read(output)))};
      if (answer.id && output.succeeded) remote_->keep(answer, &output);
      return done;
    });
  }

  std::optional<StepFile> find_file(const Step& step);
  /// `write` gets a path, and gives whether it has left a usable file there.
  Expected<std::optional<StepFile>> make_file(
      const Step& step, Workspace& workspace, bool may_keep,
      llvm::function_ref<Expected<bool>(const std::string&)> write);
  void forget_file(const Step& step) { storage_.put(name_of(step), Hash{}); }

  /// Leaves a note for the next build of any kbuild, and gives the last one's. It only explains.
  template <class T>
  std::optional<T> exchange_note(const Step& about, const T& note) {
    const Hash name = Hash::of(artifacts::encode(std::string(about.kind), about.inputs));
    std::optional<T> last = storage_.get<T>(name);
    if (!last || artifacts::encode(*last) != artifacts::encode(note)) storage_.put(name, note);
    return last;
  }

  /// What a step took when it last ran here. Its inputs do not count.
  std::optional<Demand> last_demand(const Step& step) const;
  void note_demand(const Step& step, const Demand& demand);

  /// The hash of a program's or a library's contents, so that keys are the same on any machine with
  /// a copy of it. They are read again only when the file's size or times change.
  Hash program(const std::string& path);

  /// False under --no-cache, so that work for later builds can be left undone.
  bool keeps_anything() const { return storage_.keeps_anything(); }
  const Hash& tool() const { return tool_; }
  Trace& trace() const { return trace_; }

 private:
  friend class Manifest;

  Hash name_of(const Step& step) const {
    return Hash::of(artifacts::encode(std::string(step.kind), tool_, step.inputs));
  }

  template <class T, class Make>
  Expected<Done<T>> cached(const Step& step, Make make) {
    const Hash name = name_of(step);
    if (auto known = storage_.get<T>(name)) return Done<T>{std::move(*known), Origin::cache};
    Done<T> done = KBUILD_TRY(make());
    if constexpr (requires { done.value.succeeded; }) {
      if (!done.value.succeeded) return done;
    }
    storage_.put(name, done.value);
    return done;
  }

  bool has_remote() const { return remote_ != nullptr && remote_->is_usable(); }
  /// As `program`, but SHA-256. It has no hash after a fault.
  const remote::Digest& shared_digest(const std::string& path);
  remote::Answer ask_remote(const Step& step, const ProgramRun& run);

  Storage& storage_;
  Trace& trace_;
  remote::Client* remote_;
  Memo<Hash> programs_;
  Memo<remote::Digest> shared_digests_;
  Hash tool_;
};

}  // namespace kbuild::tool
