#include "package/publish/publish.hpp"

#include <llvm/Support/FileSystem.h>
#include <unistd.h>

#include "artifacts/container.hpp"
#include "artifacts/names.hpp"

namespace kbuild::tool {
namespace {

std::string report_name(const std::string& module) {
  return cat(artifacts::sanitize(module), artifacts::failure_extension);
}

}  // namespace

Publisher::Publisher(std::string folder, Descriptor lock, Ledger ledger,
                     std::set<std::string> modules)
    : folder_(std::move(folder)),
      temporary_(cat(folder_, '/', signed_name(".kbuild-partial"))),
      lock_(std::move(lock)),
      ledger_(std::move(ledger)),
      origins_(Origins::read(folder_)),
      modules_(std::move(modules)) {
  unlink(temporary_.c_str());  // from a build that was killed
  forget_empty_modules();
}

Expected<Publisher> Publisher::open(const std::string& out_dir, const std::string& package,
                                    std::set<std::string> modules) {
  const std::string folder = cat(out_dir, '/', package);
  KBUILD_CHECK(make_folders(folder));
  Descriptor lock = KBUILD_TRY(lock_folder(folder));
  return Publisher(folder, std::move(lock), Ledger::read(folder, package), std::move(modules));
}

llvm::Error Publisher::check_free(const std::string& file, const std::string& module) const {
  const std::string path = cat(folder_, '/', file);
  const auto ours = ledger_.entries.find(file);
  if (ours == ledger_.entries.end()) {
    llvm::sys::fs::file_status status;
    if (llvm::sys::fs::status(path, status, false)) return llvm::Error::success();
    return failure(
        path,
        " is in the way, and kbuild did not write it; move it, or choose another output folder");
  }
  const std::string& owner = ours->second.module;
  if (owner == module || modules_.contains(owner) ||
      !file.ends_with(artifacts::artifact_extension)) {
    return llvm::Error::success();
  }
  return failure("the modules ", owner, " and ", module, " both have a kernel that would be ", path,
                 "; rename one or, if the first is gone, build with --prune");
}

llvm::Error Publisher::write(const Publication::File& file, const std::string& module) {
  const std::string path = cat(folder_, '/', file.name);
  if (!has_contents(path, file.bytes)) KBUILD_CHECK(replace_file(path, file.bytes, temporary_));
  ledger_.entries[file.name] = {file.name, module, file.unit};
  return llvm::Error::success();
}

llvm::Error Publisher::remove_if(llvm::function_ref<bool(const Ledger::Entry&)> is_unwanted) {
  for (auto it = ledger_.entries.begin(); it != ledger_.entries.end();) {
    if (!is_unwanted(it->second)) {
      ++it;
      continue;
    }
    // Someone may have put a file of their own in its place.
    const std::string path = cat(folder_, '/', it->first);
    const std::error_code error =
        Ledger::bears_our_marks(path) ? llvm::sys::fs::remove(path) : std::error_code();
    if (error) return failure("cannot remove the outdated ", path, ": ", error.message());
    it = ledger_.entries.erase(it);
  }
  return llvm::Error::success();
}

llvm::Error Publisher::prune() {
  return remove_if([&](const Ledger::Entry& entry) {
    return !entry.module.empty() && !modules_.contains(entry.module);
  });
}

Expected<std::vector<std::string>> Publisher::remove_gone(
    const std::vector<std::string>& source_folders) {
  std::set<std::string> modules;
  std::vector<std::string> sources;
  for (const auto& [module, source] : origins_.by_module) {
    const auto holds_it = [&, &path = source](const std::string& folder) {
      return !below(real_path(folder), path).empty();
    };
    if (modules_.contains(module) || llvm::sys::fs::exists(source) ||
        llvm::none_of(source_folders, holds_it))
      continue;
    modules.insert(module);
    sources.push_back(source);
  }
  KBUILD_CHECK(
      remove_if([&](const Ledger::Entry& entry) { return modules.contains(entry.module); }));
  return sources;
}

llvm::Error Publisher::claim(const std::string& module, const std::string& source, bool replaces) {
  std::string& known = origins_.by_module[module];
  if (!replaces && llvm::sys::fs::exists(known) && real_path(known) != real_path(source)) {
    return failure(
        folder_, " has the module ", module, " from ", display_path(known), ", which ",
        display_path(source),
        " would replace\n  build both with a --root above them, so "
        "that each has its own module; or build with --prune to keep only the listed sources");
  }
  known = Origins::plain(source);
  return llvm::Error::success();
}

void Publisher::forget_empty_modules() {
  std::set<std::string_view> present;
  for (const auto& [file, entry] : ledger_.entries) present.insert(entry.module);
  std::erase_if(origins_.by_module,
                [&](const auto& origin) { return !present.contains(origin.first); });
}

NameSet Publisher::own_files() const {
  NameSet files;
  for (const auto& [file, entry] : ledger_.entries) {
    if (modules_.contains(entry.module)) files.insert(file);
  }
  return files;
}

llvm::Error Publisher::publish(const Publication& publication) {
  std::set<std::string> wanted(publication.kept.begin(), publication.kept.end());
  for (const auto* files : {&publication.units, &publication.artifacts}) {
    for (const Publication::File& file : *files) {
      KBUILD_CHECK(check_free(file.name, publication.module));
      wanted.insert(file.name);
    }
  }
  for (const Publication::File& unit : publication.units) KBUILD_CHECK(write(unit, ""));
  for (const Publication::File& artifact : publication.artifacts)
    KBUILD_CHECK(write(artifact, publication.module));
  const std::string report = report_name(publication.module);
  return remove_if([&](const Ledger::Entry& entry) {
    if (entry.file == report) return !reports_.contains(report);
    return entry.module == publication.module && !wanted.contains(entry.file);
  });
}

llvm::Error Publisher::publish_failure(const std::string& module, const std::string& report) {
  const std::string name = report_name(module);
  reports_.insert(name);
  const auto write_report = [&]() -> llvm::Error {
    KBUILD_CHECK(check_free(name, module));
    return write({name, cat(artifacts::failure_heading, report)}, module);
  };
  // Even where the report cannot be written, the outdated artifacts must go.
  llvm::Error written = write_report();
  return joinErrors(std::move(written), remove_if([&](const Ledger::Entry& entry) {
                      return entry.module == module && entry.file != name;
                    }));
}

std::vector<artifacts::KernelInfo> Publisher::leaving(const Publication& publication) const {
  std::set<std::string_view> staying(publication.kept.begin(), publication.kept.end());
  for (const Publication::File& file : publication.artifacts) staying.insert(file.name);
  std::vector<artifacts::KernelInfo> leaving;
  for (const auto& [file, entry] : ledger_.entries) {
    if (entry.module != publication.module || !file.ends_with(artifacts::artifact_extension))
      continue;
    if (staying.contains(file)) continue;
    if (const auto bytes = llvm::expectedToOptional(read_file(cat(folder_, '/', file)))) {
      auto artifact = artifacts::read_artifact(*bytes);
      if (artifact) leaving.push_back(std::move(*artifact->kernel));
    }
  }
  return leaving;
}

llvm::Error Publisher::finish() {
  std::set<std::string> used;
  const auto is_unused = [&](const Ledger::Entry& entry) {
    return entry.module.empty() && !used.contains(entry.file);
  };
  const auto list_used = [&] {
    used.clear();
    for (const auto& [file, entry] : ledger_.entries) used.insert(entry.unit);
  };
  list_used();
  if (llvm::any_of(llvm::make_second_range(ledger_.entries), is_unused)) {
    // A build that was killed may have replaced artifacts without noting their units.
    ledger_.refresh(folder_);
    list_used();
    KBUILD_CHECK(remove_if(is_unused));
  }
  forget_empty_modules();
  KBUILD_CHECK(origins_.write(folder_, temporary_));
  return ledger_.write(folder_, temporary_);
}

}  // namespace kbuild::tool
