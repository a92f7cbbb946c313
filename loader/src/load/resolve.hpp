#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "call/place.hpp"
#include "kbuild/detail/visibility.hpp"

namespace kbuild::detail {

/// Turns names and paths into verified artifacts, or into the reason there is none. It needs no
/// driver. Packs stay open, so that their index is verified once.
class Resolver {
 public:
  void add_search_path(const std::string& path);

  /// The packages that `caller` registered come before others of the same name.
  artifacts::Container find(const std::string& name_or_path, const Binary* caller = nullptr);
  /// Every kernel of a package, from the first place that has it.
  std::vector<artifacts::Container> find_package(const std::string& package, const Binary* caller);
  /// The variants, from the first place that has any. It is in family/loading.cpp, which a program
  /// with no family does not link.
  std::vector<artifacts::Container> find_family(const std::string& name_or_path,
                                                const Binary* caller);

 private:
  using Places = std::vector<std::shared_ptr<const Place>>;

  std::shared_ptr<const Place> open(const std::string& path);
  Places places_for(const std::string& package, const Binary* caller);
  artifacts::Container find_by_name(const std::string& name, const Binary* caller);
  artifacts::Container find_by_path(const std::string& path);

  std::vector<std::string> search_paths_;
  std::map<std::string, std::shared_ptr<const Place>> opened_;
};

bool is_kernel_name(const std::string& name_or_path);

}  // namespace kbuild::detail
