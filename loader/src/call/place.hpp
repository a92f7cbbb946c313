#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "artifacts/container.hpp"
#include "kbuild/error.hpp"

namespace kbuild::detail {

/// Somewhere that holds packages: an output folder, a pack file or a pack in memory. Members go by
/// paths such as `pkg/mod__fn.bin`.
class Place {
 public:
  virtual ~Place() = default;

  /// A pack if `path` is a file, else a folder, which need not exist.
  static std::shared_ptr<const Place> open(const std::string& path);
  /// Whether `path` is a file that begins as a pack does.
  static bool holds_pack(const std::string& path);
  static std::shared_ptr<const Place> folder(const std::string& path);
  static std::shared_ptr<const Place> embedded(std::string_view pack, const std::string& label);

  /// A copy, so that what is verified is what the driver sees.
  virtual std::optional<std::string> read(const std::string& member) const = 0;
  /// The files in a package's folder or, for "", the packages. Sorted.
  virtual std::vector<std::string> list(const std::string& package) const = 0;

  virtual bool is_pack() const = 0;
  const std::string& label() const { return label_; }
  std::string path_of(const std::string& member) const;

 protected:
  explicit Place(std::string label) : label_(std::move(label)) {}

 private:
  std::string label_;
};

/// Nothing where there is no such file.
std::optional<std::string> read_file(const std::string& path);

/// The error for a file that failed verification.
Error damaged(const std::string& path, const artifacts::Problem& problem);

/// Verifies an artifact, and reads its unit if that is stored beside it.
artifacts::Container open_artifact(const Place& place, const std::string& member,
                                   std::string_view bytes);

// `load/` defines these two.

/// Finds an artifact as a `Loader` would, also in `search_path` unless that is empty.
artifacts::Container find_artifact(const std::string& name_or_path,
                                   const std::string& search_path = "");
/// Throws what a source's `.failed` file says. `name` may be empty, where only the path is known.
void throw_failure_report(const Place& place, const std::string& report, const std::string& name);

}  // namespace kbuild::detail
