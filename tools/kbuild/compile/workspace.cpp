#include "compile/workspace.hpp"

#include <cstdio>

#include "support/built_in_headers.hpp"

namespace kbuild::tool {
namespace {

llvm::Error write_header(const std::string& path, std::string_view text) {
  KBUILD_CHECK(make_folders(parent_of(path)));
  return write_file(path, text);
}

llvm::Error make_view(const std::string& folder, const Mounts& mounts) {
  const auto& stand_in = mounts.stand_in();
  for (const BuiltInHeader& header : built_in_headers()) {
    const std::string path = cat("kbuild/", header.path);
    if (stand_in || !path.starts_with(Mounts::host_headers))
      KBUILD_CHECK(write_header(cat(folder, '/', path), header.text));
  }
  if (stand_in) {
    KBUILD_CHECK(
        write_header(cat(folder, '/', Mounts::host_headers, '/', stand_in->name), stand_in->text));
  }
  for (const Mounts::Mount& mount : mounts.all()) {
    if (mount.folder != built_in_folder)
      KBUILD_CHECK(make_link(mount.folder, cat(folder, '/', mount.name)));
  }
  return llvm::Error::success();
}

}  // namespace

Expected<std::string> Workspace::view(const Mounts& mounts) {
  return *KBUILD_TRY(views_[mounts.identity()].get([&]() -> Expected<std::string> {
    std::string folder = KBUILD_TRY(scratch_path());
    KBUILD_CHECK(make_view(folder, mounts));
    return folder;
  }));
}

Expected<std::string> Workspace::scratch_path() {
  const WorkFolder* scratch =
      KBUILD_TRY(scratch_.get([] { return WorkFolder::create(temporary_folder()); }));
  return cat(scratch->path(), '/', ++names_);
}

Expected<Exit> Workspace::run(std::vector<std::string> arguments, std::string folder,
                              const std::vector<std::string>& environment) {
  std::vector<std::string> changes = Flags::absorbed_variables();
  // The C locale keeps messages readable by us; the last two would have gcc write elsewhere.
  changes.insert(changes.end(),
                 {"TMPDIR=.", "LC_ALL=C", "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"});
  changes.push_back(cat("PWD=", own_folder));
  changes.insert(changes.end(), environment.begin(), environment.end());
  return supervisor_.run({std::move(arguments), std::move(folder), std::move(changes)});
}

Expected<std::string> take_file(const std::string& path) {
  auto text = read_file(path);
  std::remove(path.c_str());
  return text;
}

}  // namespace kbuild::tool
