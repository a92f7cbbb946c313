#pragma once

#include <string>

#include "cache/storage.hpp"
#include "compile/workspace.hpp"
#include "remote/client.hpp"
#include "support/memo.hpp"
#include "support/trace.hpp"

namespace kbuild::tool {

/// A piece of a build's work, whose result depends on nothing but `inputs`.
struct Step {
  const char* kind;     ///< also its category in a trace
  std::string subject;  ///< only for the trace
  Key inputs;  ///< contents, never paths or times; the programs that it runs are among them
};

enum class Origin : std::uint8_t { run_here, cache, remote_cache, remote_worker };

template <class T>
struct Done {
  T value;
  Origin origin = Origin::run_here;
};

/// The one place that decides whether a step is found in a cache, run here or run remotely.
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
      const ProgramOutput output = KBUILD_TRY(workspace.run(run));
      Done<T> done{KBUILD_TRY(Expected<T>(read(output)))};
      if (answer.id && output.succeeded) remote_->keep(answer, &output);
      return done;
    });
  }

  /// The start of a key for anything else that is kept in the storage.
  Key key(const char* kind) const {
    return Key().add("kind", std::string(kind)).add("kbuild itself", tool_);
  }

  /// The hash of a program's or a library's contents, so that keys are the same on any machine with
  /// a copy of it. They are read again only when the file's size or times change.
  Hash program(const std::string& path);

  /// The same as SHA-256, where there is a remote. It has no hash after a fault.
  const remote::Digest& shared_digest(const std::string& path);

  /// Null where there is none, or no longer.
  remote::Client* remote() const {
    return remote_ != nullptr && remote_->is_usable() ? remote_ : nullptr;
  }
  Storage& storage() const { return storage_; }
  Trace& trace() const { return trace_; }

 private:
  template <class T, class Make>
  Expected<Done<T>> cached(const Step& step, Make make) {
    const Hash name = key(step.kind).add("inputs", step.inputs).hash();
    if (auto known = storage_.get<T>(name)) return Done<T>{std::move(*known), Origin::cache};
    Done<T> done = KBUILD_TRY(make());
    if constexpr (requires { done.value.succeeded; }) {
      if (!done.value.succeeded) return done;
    }
    storage_.put(name, done.value);
    return done;
  }

  remote::Answer ask_remote(const Step& step, const ProgramRun& run);

  Storage& storage_;
  Trace& trace_;
  remote::Client* remote_;
  Memo<Hash> programs_;
  Memo<remote::Digest> shared_digests_;
  Hash tool_;
};

}  // namespace kbuild::tool
