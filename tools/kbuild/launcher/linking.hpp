#pragma once

#include <optional>
#include <string>
#include <vector>

namespace kbuild::tool::launcher {

/// A command that compiles one CUDA source and links it, as small Makefiles have. It is served as
/// two, of which the second goes to nvcc.
class CompileAndLink {
 public:
  /// Nothing for any other command, or where the two might mean something else.
  static std::optional<CompileAndLink> of(const std::vector<std::string>& words);

  /// Its output has a name that is the same in every build, but the object is not written there.
  const std::vector<std::string>& compile_words() const { return compile_words_; }
  std::vector<std::string> link_words(const std::string& object) const;

 private:
  std::vector<std::string> words_, compile_words_;
  std::string source_;
};

}  // namespace kbuild::tool::launcher
