#pragma once

#include <string>
#include <vector>

#include "engine/view.hpp"
#include "launcher/recipe.hpp"

namespace kbuild::tool::launcher {

/// Translates between the paths of one command and view paths. A launcher's preprocessor runs where
/// nvcc's would, so that `__FILE__` is the same. But keys and slices have view paths, so that
/// another checkout finds them.
class Places {
 public:
  explicit Places(const Recipe& recipe);

  const View& view() const { return view_; }
  std::string view_path(std::string_view path) const;
  /// As the command's preprocessor spells it.
  std::string own_path(std::string_view view_path) const;

  /// Preprocessed text, with other paths in its line markers.
  std::string with_view_paths(std::string_view text) const;
  std::string with_own_paths(std::string_view text) const;

  /// For messages, where a path may stand anywhere.
  std::string masked(std::string text) const;
  std::string unmasked(std::string text) const;
  /// A command without its program, and with view paths for the user's absolute ones.
  std::vector<std::string> portable(const Stage& stage) const;

  /// The user's folders that preprocessed text spells outside its markers, as `__FILE__` does.
  std::vector<View::Link> spelt_in(std::string_view text) const;
  /// Whether the preprocessor has reached one of the user's folders by a path that the command
  /// does not give. Another checkout could not tell where that file is.
  bool is_by_other_way(std::string_view path) const;
  /// The toolkit's folders of headers, which keys have as they are.
  std::vector<std::string> toolkit_folders() const;

 private:
  View view_;
  std::vector<View::Link> toolkits_, users_;
  std::vector<std::string> real_folders_;  // the user's
};

/// Calls `visit` with each line of preprocessed text, and whether it is a line marker.
void for_each_line(std::string_view text, llvm::function_ref<void(std::string_view, bool)> visit);

}  // namespace kbuild::tool::launcher
