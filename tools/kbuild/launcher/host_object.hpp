#pragma once

// nvcc compiles the fatbin as a part of the host's text, so every edit to a kernel runs the host
// compiler. Here the host's text has empty sections in its place, and a loop that registers however
// many modules those turn out to hold. The object is then the same for any device code, and the
// sections are filled afterwards. The result looks like several of nvcc's objects after `ld -r`.

#include <string>
#include <vector>

#include "launcher/recipe.hpp"

namespace kbuild::tool::launcher {

/// The host compiler's files.
struct HostText {
  /// `text` and `module_id` are from cudafe++, and `stubs` from a slice. The error says what has a
  /// form that kbuild does not know.
  static Expected<HostText> of(const Recipe& recipe, std::string_view text,
                               std::string_view module_id, std::string_view stubs);

  Files files;
  std::vector<std::string> registered;  ///< the device's symbols, in the order of registration
};

/// What the host compiler has made of a `HostText`.
class HostObject {
 public:
  static Expected<HostObject> open(std::string bytes);

  /// Whether its code names an instance of a kernel template that has no stub. So a kernel that the
  /// slices have missed can never go unnoticed.
  bool lacks_kernel() const;

  /// Whether only its place can tell its unnamed namespaces from those of another object.
  bool needs_place() const;
  /// Gives the finished object. `homes` has the position among `fatbins` of each registered symbol.
  Expected<std::string> finish(const std::vector<std::string>& fatbins,
                               const std::vector<std::uint32_t>& homes, std::string_view place) &&;

 private:
  explicit HostObject(std::string bytes) : bytes_(std::move(bytes)) {}

  std::string bytes_;
};

}  // namespace kbuild::tool::launcher
