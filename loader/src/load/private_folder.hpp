#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace kbuild::detail {

/// A folder that only its owner can read, and that appears whole or not at all. Until `publish` it
/// has a hidden name and a lock. Every failure is a `std::system_error`.
class PrivateFolder {
 public:
  /// It also removes the hidden ones that killed processes have left in `parent`.
  explicit PrivateFolder(const std::filesystem::path& parent);
  PrivateFolder(const PrivateFolder&) = delete;
  PrivateFolder& operator=(const PrivateFolder&) = delete;
  ~PrivateFolder();

  void write(const std::string& name, std::string_view bytes) const;
  /// Names it `stem-N`, with the first N that is free, and gives that path.
  std::string publish(const std::string& stem);

 private:
  std::filesystem::path parent_;
  std::string hidden_;  // empty once it is published
  int descriptor_ = -1;
};

/// Of all files below a folder, which need not exist.
std::uint64_t bytes_below(const std::filesystem::path& folder);

}  // namespace kbuild::detail
