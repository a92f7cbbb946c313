#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/error.hpp"

namespace kbuild::tool {

/// The names under which compilers see a source's folders: `src` for its root, `i0` for the first
/// include folder, and so on. They run in a folder of links with these names, so nothing that they
/// write, and no cache key, depends on where a checkout is, and no path of the user's meets the
/// shell that nvcc uses. A path spelt this way is a "view path".
struct View {
  struct Link {
    std::string name;
    std::string folder;

    friend bool operator==(const Link&, const Link&) = default;
    static void fields(auto& self, auto& visit) { visit(self.name, self.folder); }
  };
  /// What a source gets for `#include <PKG/kernels.hpp>` while that is being made from it.
  struct StandIn {
    std::string name;
    std::string text;

    static void fields(auto& self, auto& visit) { visit(self.name, self.text); }
  };

  static constexpr std::string_view annotations = "kbuild/include";
  /// Where the loader's headers and a typed header's stand-in are, for sources that ask for them.
  static constexpr std::string_view host_headers = "kbuild/host";

  const std::string& root() const { return links[0].folder; }
  /// Equal where one folder of links can serve both.
  std::string identity() const;
  /// An absolute path is its own real path.
  std::string real(std::string_view view_path) const;

  static bool is_toolkit(std::string_view view_path);
  static bool is_built_in(std::string_view view_path) { return view_path.starts_with("kbuild/"); }
  /// Whether it is below the root or one of the user's include folders.
  static bool is_users(std::string_view view_path) {
    return !view_path.starts_with('/') && !is_toolkit(view_path) && !is_built_in(view_path);
  }

  std::vector<Link> links;
  std::optional<StandIn> stand_in;
  std::vector<std::string> include_dirs, system_include_dirs, pre_includes;
  /// Both kinds of include folder, in the order in which they are searched.
  std::vector<std::string> search_dirs;
};

}  // namespace kbuild::tool
