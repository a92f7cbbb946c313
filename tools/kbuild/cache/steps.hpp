#pragma once

#include <string>

#include "cache/storage.hpp"
#include "support/memo.hpp"
#include "support/trace.hpp"

namespace kbuild::tool {

/// A piece of a build's work, whose result depends on nothing but `inputs`.
struct Step {
  const char* kind;     ///< also its category in a trace
  std::string subject;  ///< only for the trace
  Key inputs;  ///< contents, never paths or times; the programs that it runs are among them
};

template <class T>
struct Done {
  T value;
  bool was_cached = false;
};

/// The one place that decides whether a step is found in the cache or run.
class Steps {
 public:
  /// `tool` is the path of kbuild's executable, which is an input of every step.
  Steps(Storage& storage, Trace& trace, const std::string& tool)
      : storage_(storage), trace_(trace), tool_(program(tool)) {}

  /// A value with a member `succeeded` is kept only if that is true.
  template <class T, class Run>
  Expected<Done<T>> run(const Step& step, Run run_here) {
    const Hash name = key(step.kind).add("inputs", step.inputs).hash();
    if (auto known = storage_.get<T>(name)) return Done<T>{std::move(*known), true};
    const Trace::Span span(trace_, step.kind, step.subject);
    Done<T> done{KBUILD_TRY(run_here())};
    if constexpr (requires { done.value.succeeded; }) {
      if (!done.value.succeeded) return done;
    }
    storage_.put(name, done.value);
    return done;
  }

  /// The start of a key for anything else that is kept in the storage.
  Key key(const char* kind) const {
    return Key().add("kind", std::string(kind)).add("kbuild itself", tool_);
  }

  /// The hash of a program's or a library's contents, so that keys are the same on any machine with
  /// a copy of it. They are read again only when the file's size or times change.
  Hash program(const std::string& path);

  Storage& storage() const { return storage_; }
  Trace& trace() const { return trace_; }

 private:
  Storage& storage_;
  Trace& trace_;
  Memo<Hash> programs_;
  Hash tool_;
};

}  // namespace kbuild::tool
