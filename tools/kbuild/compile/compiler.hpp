#pragma once

#include <string>
#include <vector>

#include "compile/session.hpp"

namespace kbuild::tool {

/// One run of a back end.
struct Job {
  const Source& source;
  const IncludeGraph& graph;
  artifacts::Arch target;
  std::string appendix;  ///< text to compile after the source's
  /// Addresses of variable templates. With any, the job is a probe: it need make no code, and gives
  /// their symbols.
  std::vector<std::string> probes;
};

/// A compilation that ran to its end. A crash or a timeout is an llvm::Error instead.
struct Compilation {
  bool succeeded = false;
  std::string log;
  std::string ptx;
  std::vector<std::string> probe_symbols;
  std::string host_stub;  ///< nvcc's launch stubs, which name what PTX does not

  /// From nvcc: the files that it read, and where it looked for them.
  std::vector<std::string> files_read;
  std::vector<std::string> search_dirs;
};

class Compiler {
 public:
  virtual ~Compiler() = default;
  virtual Backend backend() const = 0;
  virtual Expected<Compilation> compile(const Job& job) = 0;
  /// Says that a source has no more jobs.
  virtual void end_source() {}
};

}  // namespace kbuild::tool
