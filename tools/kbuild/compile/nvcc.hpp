#pragma once

#include "compile/compiler.hpp"

namespace kbuild::tool {

class Nvcc final : public Compiler {
 public:
  explicit Nvcc(Session& session) : session_(session) {}

  Backend backend() const override { return Backend::nvcc; }
  Expected<Compilation> compile(const Job& job) override;

  bool is_available() const;
  /// Whether nvcc's implicit includes, or a header that NVRTC has a stand-in for, define a macro.
  Expected<bool> defines(const Source& source, const std::string& macro);

 private:
  Expected<std::vector<std::string>> predefined_macros(const Source& source);

  Session& session_;
  Lazy<std::vector<std::string>> predefined_;
};

/// Adds to `inputs` what an nvcc run read, and each place where a new header would shadow it.
void record_nvcc_inputs(const Compilation& run, const IncludeGraph& graph, FactsCache& facts,
                        InputRecorder& inputs);

}  // namespace kbuild::tool
