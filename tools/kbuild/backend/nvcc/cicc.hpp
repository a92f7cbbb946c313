#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backend/compiler.hpp"
#include "backend/nvcc/commands.hpp"

namespace kbuild::tool::nvcc {

struct CiccOutput {
  bool succeeded = false;
  std::vector<Diagnostic> diagnostics;
  std::string ptx;  ///< with view paths, and no ids of the file
  HostStub stub;

  static void fields(auto& self, auto& visit) {
    visit(self.succeeded, self.diagnostics, self.ptx, self.stub);
  }
};

enum class Purpose : std::uint8_t {
  whole,
  /// For these, warnings stay warnings: a slice draws some that its source does not.
  group,
  census,
  probe,    ///< not optimized
  layouts,  ///< a probe with debug information
};

/// The step from preprocessed text to PTX, without its inputs. `part` tells a source's groups
/// apart.
Step cicc_step(const Toolchain& toolchain, const Source& source, Purpose purpose,
               const std::string& part);
/// Runs that. Its key is the compiler's whole input.
Expected<Done<CiccOutput>> run_cicc(const Context& context, const Toolchain& toolchain,
                                    const Source& source, std::string_view text, Purpose purpose,
                                    const std::string& part = "");

/// The flags that have cicc write launch stubs, and make its output depend on no path.
std::vector<std::string> stub_flags(const std::string& stem);
/// Its files are the PTX and the stubs.
CiccOutput read_cicc_output(const ProgramOutput& raw);

Answer answer_from(CiccOutput output);

}  // namespace kbuild::tool::nvcc
