#pragma once

#include <string>
#include <vector>

#include "plan/plan.hpp"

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

  Mounts(const Plan& plan, const std::string& root);

  static std::string view_path(const Source& source) { return "src/" + source.relative; }
  static constexpr std::string_view annotations = "kbuild/include";
  static constexpr std::string_view stand_ins = "kbuild/nvrtc";

  const std::vector<Mount>& all() const { return mounts_; }
  const std::vector<std::string>& include_dirs() const { return include_dirs_; }
  const std::vector<std::string>& system_include_dirs() const { return system_include_dirs_; }
  const std::vector<std::string>& pre_includes() const { return pre_includes_; }
  /// Where NVRTC looks for headers, in order.
  const std::vector<std::string>& nvrtc_search_dirs() const { return nvrtc_search_dirs_; }

  /// An absolute path is its own real path.
  std::string real(std::string_view view_path) const;
  static bool is_toolkit(std::string_view view_path) { return view_path.starts_with("cuda"); }
  static bool is_built_in(std::string_view view_path) { return view_path.starts_with("kbuild/"); }

 private:
  std::string mount(std::string_view prefix, std::size_t number, const std::string& folder);

  std::vector<Mount> mounts_;
  std::vector<std::string> include_dirs_, system_include_dirs_, pre_includes_, nvrtc_search_dirs_;
};

}  // namespace kbuild::tool
