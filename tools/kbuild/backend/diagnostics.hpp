#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/snapshot.hpp"
#include "engine/view.hpp"

namespace kbuild::tool {

/// One message of a compiler's, with the lines that belong to it.
struct Diagnostic {
  std::string path;  ///< a view path; empty where the message has no place
  unsigned line = 0;
  unsigned column = 0;
  std::string message;  ///< from its severity on
  std::string quoted;   ///< the line as the compiler saw it
  std::vector<std::string> notes;

  bool is_warning() const { return message.starts_with("warning"); }
  /// nvcc takes the toolkit's headers for system headers, and NVRTC has no such thing.
  bool is_toolkit_warning() const {
    return is_warning() && (View::is_toolkit(path) || View::is_built_in(path));
  }
  /// These come at the end of a compilation, so a precompiled header does not swallow them.
  bool is_about_unused() const {
    return message.starts_with("warning #177-D") || message.starts_with("warning #550-D");
  }

  static void fields(auto& self, auto& visit) {
    visit(self.path, self.line, self.column, self.message, self.quoted, self.notes);
  }
};

/// Reads the logs of NVRTC, nvcc and the host preprocessor, without their summaries and remarks.
std::vector<Diagnostic> parse_diagnostics(std::string_view log);

/// `blas.cu:7:19: error: ...`, then the user's own line. Paths are real, and relative where they
/// are below `base`.
std::string render(const Diagnostic& diagnostic, const View& view, Snapshot& snapshot,
                   const std::string& base);

}  // namespace kbuild::tool
