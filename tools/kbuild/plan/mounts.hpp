#pragma once

#include <string>
#include <vector>

#include "plan/flags.hpp"
#include "plan/sources.hpp"
#include "plan/toolkit.hpp"

namespace kbuild::tool {

/// The names under which compilers see a source's folders: `src` for its root, `i0` for the first
/// include folder, and so on. They run in a folder of links with these names, so nothing that they
/// write, and no cache key, depends on where a checkout is, and no path of the user's meets the
/// shell that nvcc uses. A path spelt this way is a "view path".
class Mounts {
 public:
  struct Mount {
    std::string name;
    std::string folder;
  };

  Mounts(const Flags& flags, const Toolkit& toolkit, const std::string& root);

  static std::string view_path(const Source& source) { return "src/" + source.relative; }
  static constexpr std::string_view annotations = "kbuild/include";
  /// Where the loader's headers and a typed header's stand-in are, for sources that ask for them.
  static constexpr std::string_view host_headers = "kbuild/host";

  const std::string& root() const { return mounts_[0].folder; }
  const std::optional<Flags::StandIn>& stand_in() const { return stand_in_; }
  /// Equal where one view can serve both.
  std::string identity() const;
  const std::vector<Mount>& all() const { return mounts_; }
  const std::vector<std::string>& include_dirs() const { return include_dirs_; }
  const std::vector<std::string>& system_include_dirs() const { return system_include_dirs_; }
  const std::vector<std::string>& pre_includes() const { return pre_includes_; }
  /// Both kinds of include folder, in the order in which they are searched.
  const std::vector<std::string>& search_dirs() const { return search_dirs_; }

  /// An absolute path is its own real path.
  std::string real(std::string_view view_path) const;
  static bool is_toolkit(std::string_view view_path);
  static bool is_built_in(std::string_view view_path) { return view_path.starts_with("kbuild/"); }
  /// Whether it is below the root or one of the user's include folders.
  static bool is_users(std::string_view view_path) {
    return !view_path.starts_with('/') && !is_toolkit(view_path) && !is_built_in(view_path);
  }

 private:
  std::string mount(std::string_view prefix, std::size_t number, const std::string& folder);

  std::vector<Mount> mounts_;
  std::optional<Flags::StandIn> stand_in_;
  std::vector<std::string> include_dirs_, system_include_dirs_, pre_includes_, search_dirs_;
};

}  // namespace kbuild::tool
