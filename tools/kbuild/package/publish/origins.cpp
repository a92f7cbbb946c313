#include "package/publish/origins.hpp"

#include <unistd.h>

#include <filesystem>

#include "artifacts/encoding.hpp"
#include "support/files.hpp"

namespace kbuild::tool {
namespace {

struct StoredOrigin {
  std::string module;
  std::string path;

  static void fields(auto& self, auto& visit) { visit(self.module, self.path); }
};

std::string origins_path(const std::string& folder) {
  return cat(folder, '/', signed_name(".kbuild-origins"));
}

}  // namespace

Origins Origins::read(const std::string& folder) {
  Origins origins;
  const auto bytes = llvm::expectedToOptional(read_file(origins_path(folder)));
  const auto stored = artifacts::decode<std::vector<StoredOrigin>>(bytes ? *bytes : "");
  const std::filesystem::path base = real_path(folder);
  for (const auto& [module, path] : stored.value_or(std::vector<StoredOrigin>()))
    origins.by_module[module] = (base / path).lexically_normal();
  return origins;
}

llvm::Error Origins::write(const std::string& folder, const std::string& temporary) const {
  const std::string path = origins_path(folder);
  if (by_module.empty()) {
    unlink(path.c_str());
    return llvm::Error::success();
  }
  const std::filesystem::path base = real_path(folder);
  std::vector<StoredOrigin> stored;
  stored.reserve(by_module.size());
  for (const auto& [module, source] : by_module)
    stored.push_back({module, std::filesystem::path(source).lexically_relative(base)});
  const std::string bytes = artifacts::encode(stored);
  return has_contents(path, bytes) ? llvm::Error::success() : replace_file(path, bytes, temporary);
}

std::string Origins::plain(const std::string& path) {
  return std::filesystem::path(real_path(parent_of(path))) / file_name_of(path);
}

}  // namespace kbuild::tool
