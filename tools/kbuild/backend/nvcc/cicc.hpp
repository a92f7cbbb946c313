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
  std::string stub_text;  ///< only for `Purpose::stubs`; it has no ids of the file either

  static void fields(auto& self, auto& visit) {
    visit(self.succeeded, self.diagnostics, self.ptx, self.stub, self.stub_text);
  }
};

enum class Purpose : std::uint8_t {
  whole,
  /// For these, warnings stay warnings: a slice draws some that its source does not.
  group,
  census,
  stubs,    ///< a census whose launch stubs go to the host compiler
  probe,    ///< not optimized
  layouts,  ///< a probe with debug information
};

/// The memory that a compiler may take for so much text.
std::uint64_t bytes_to_compile(std::string_view text);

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
