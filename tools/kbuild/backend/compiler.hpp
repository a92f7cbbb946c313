#pragma once

// What the driver knows of a back end: a way from a source to PTX.

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/diagnostics.hpp"
#include "backend/host_stub.hpp"
#include "backend/ptx/module.hpp"
#include "engine/inputs.hpp"
#include "source/scan/file_facts.hpp"
#include "source/scan/headings.hpp"
#include "support/names.hpp"
#include "toolchain/plan.hpp"

namespace kbuild::tool {

/// The memory that is set aside for nvcc itself or for NVRTC, whose input is not known beforehand.
inline constexpr std::uint64_t bytes_of_whole_compiler = std::uint64_t{2} << 30;

/// One source, for one architecture.
struct Job {
  const Source& source;
  artifacts::Arch target;
  std::string appendix;  ///< text to compile after the source's
  /// Kernel templates whose instances are compiled each alone, so that adding one disturbs no
  /// other.
  NameSet families;
  std::string why_whole;  ///< empty unless its slices have failed already
};

/// The symbols of the kernels whose code is needed. A back end may leave the others empty.
using Wanted = std::optional<NameSet>;

/// A compilation that ran to its end. A crash or a timeout is an llvm::Error instead.
struct Compilation {
  bool succeeded = false;
  std::vector<Diagnostic> diagnostics;
  ptx::Module module;
  HostStub stub;
  std::string stub_text;  ///< the stubs themselves, where a launcher has asked for them
  /// Without a stub, the namespaces that may hold an `extern "C"` kernel.
  NameSet namespaces;
  Headings headings;
  std::vector<std::string> explanation;  ///< lines for --explain
  bool is_sliced = false;
  std::string why_whole;  ///< from a back end that slices, where it did not
};

/// Text to compile after a source's, only to learn the symbols of some variable templates.
struct Question {
  std::string text;
  std::vector<std::string> addresses;
  /// The addresses are those of functions, and the answer is their PTX with debug information.
  bool wants_debug_info = false;
};

/// A question's text, with variables that make the compiler emit its addresses.
std::string probe_text(const Question& question);

struct Answer {
  bool succeeded = false;
  std::vector<Diagnostic> diagnostics;
  std::vector<std::string> symbols;
  std::string ptx;
};

/// What a source's result depends on, as far as a translation has seen.
struct Reads {
  InputRecorder files;
  /// Why the same files might give another result, if they might.
  std::optional<std::string> why_unrepeatable;
  /// Some files that it may read are not known.
  bool lacks_files = false;
  /// Then it means something else when another file includes it.
  bool asks_for_main_file = false;

  /// Takes in what a file that was read says of that.
  void note(const FileFacts& facts, bool is_librarys = false);
  /// Where it is not certain which files were read.
  void give_up(std::string why) {
    why_unrepeatable = std::move(why);
    lacks_files = true;
  }
  void add(const Reads& other);
};

/// A job that a back end has taken up. It is for one thread at a time.
class Translation {
 public:
  virtual ~Translation() = default;
  virtual Expected<Compilation> compile(const Wanted& wanted) = 0;
  /// After a compilation that succeeded. It generates no code for the kernels.
  virtual Expected<Answer> ask(const Question& question) = 0;
  /// Makes a part of a question see the macros that are defined at the source's end, if the back
  /// end would not show them to it anyway.
  virtual Expected<std::string> with_macros(std::string text) { return text; }
  /// The view path of the file whose `__FILE__` is this.
  virtual std::string view_path_of(const std::string& file) const { return file; }
  virtual const Reads& reads() const = 0;
};

class Compiler {
 public:
  /// A source that is about to be compiled.
  struct Notice {
    const Source* source;
    bool is_being_edited = false;
  };

  virtual ~Compiler() = default;
  virtual const char* name() const = 0;
  /// Adds its programs and settings to the key of a source's result.
  virtual llvm::Error identify(Key& key) = 0;
  /// After that, their paths. With none, whole sources are not shared through a remote.
  virtual std::vector<std::string> programs() { return {}; }
  /// Comes once, before any job, so that work can be shared among them.
  virtual void prepare(std::span<const Notice> sources) = 0;
  virtual Expected<std::unique_ptr<Translation>> take(Job job) = 0;
};

/// The fields that decide what a source's text means to any back end.
Key& add_flags(Key& key, const Plan& plan, const View& view);

/// Parses a compiler's PTX, with names that depend on no run and paths that are the real ones.
/// `is_users` tells the qualified names that the source itself declares.
Expected<ptx::Module> read_ptx(std::string text, const Plan& plan, const Source& source,
                               ptx::IsUsers is_users);

/// Compilers record paths below the folder that they run in; this makes them view paths.
std::string with_view_paths(std::string_view ptx, std::string_view real_view);

}  // namespace kbuild::tool
