#include "package/stamp.hpp"

#include <fcntl.h>
#include <llvm/Support/FileSystem.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "support/depfile.hpp"

namespace kbuild::tool {
namespace {

/// Make has no one way to quote these characters, but it expands patterns.
std::string as_make_pattern(std::string path) {
  const auto is_special = [](char c) { return llvm::StringRef("=:;%|*[(").contains(c); };
  std::replace_if(path.begin(), path.end(), is_special, '?');
  return path;
}

std::string for_build_system(const std::string& path) {
  return std::getenv("MAKELEVEL") != nullptr ? as_make_pattern(path) : path;
}

std::vector<std::string> watched_paths(const Plan& plan, const BuildSettings& settings,
                                       const Dependencies& dependencies) {
  std::vector<std::string> paths(dependencies.files.begin(), dependencies.files.end());
  paths.push_back(plan.toolkit.ptxas);
  for (const std::string& program : {plan.toolkit.nvcc, plan.host_compiler}) {
    if (llvm::sys::fs::exists(program)) paths.push_back(program);
  }
  // Deleting a file changes its folder's time. Ninja would take the file itself for a cycle.
  paths.push_back(cat(settings.out_dir, '/', plan.package));
  llvm::append_range(paths, settings.watched_folders);
  const std::filesystem::path here = real_path(".");
  for (std::string& path : paths) {
    path = absolute_path(path);
    // Such a name is most often above the whole project, where a relative path avoids it.
    if (path != as_make_pattern(path)) path = std::filesystem::path(path).lexically_relative(here);
    path = for_build_system(path);
  }
  return paths;
}

}  // namespace

llvm::Error check_depfile_is_free(const std::string& path) {
  if (!llvm::sys::fs::is_regular_file(path)) return llvm::Error::success();
  const std::string text = KBUILD_TRY(read_file(path));
  if (text.empty() || ends_with(llvm::StringRef(text).split('\n').first, ": \\"))
    return llvm::Error::success();
  return failure(
      path,
      " is in the way, and is not a depfile that kbuild wrote; remove it, or choose another name");
}

llvm::Error write_inputs_hash(const Context& context, const BuildSettings& settings,
                              Dependencies dependencies) {
  dependencies.files.insert(settings.watched_files.begin(), settings.watched_files.end());
  Key key;
  for (const std::string& file : dependencies.files)
    key.add(file, context.snapshot.get(file).state);
  return write_file(settings.inputs_file, key.hash().hex());
}

llvm::Error write_stamp(const Context& context, const BuildSettings& settings,
                        Dependencies dependencies) {
  dependencies.files.insert(settings.watched_files.begin(), settings.watched_files.end());
  const bool settled =
      dependencies.are_settled && llvm::all_of(dependencies.files, [&](const std::string& file) {
        return context.snapshot.held_still(file, Snapshot::now());
      });
  if (!settings.depfile.empty()) {
    KBUILD_CHECK(update_file(settings.depfile,
                             write_depfile(for_build_system(settings.stamp),
                                           watched_paths(context.plan, settings, dependencies))));
  }
  KBUILD_CHECK(make_folders(parent_of(absolute_path(settings.stamp))));
  if (!llvm::sys::fs::exists(settings.stamp)) KBUILD_CHECK(write_file(settings.stamp, ""));
  const std::array<timespec, 2> long_ago{{{1, 0}, {1, 0}}};
  utimensat(AT_FDCWD, settings.stamp.c_str(), settled ? nullptr : long_ago.data(), 0);
  return llvm::Error::success();
}

}  // namespace kbuild::tool
