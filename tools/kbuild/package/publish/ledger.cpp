#include "package/publish/ledger.hpp"

#include <elf.h>
#include <llvm/Support/FileSystem.h>
#include <unistd.h>

#include "artifacts/container.hpp"
#include "artifacts/encoding.hpp"
#include "artifacts/names.hpp"
#include "support/files.hpp"
#include "toolchain/sources.hpp"

namespace kbuild::tool {
namespace {

std::string ledger_path(const std::string& folder) {
  return cat(folder, '/', signed_name(".kbuild-ledger"));
}

std::string contents_of(const std::string& path) {
  std::uint64_t size = 0;
  if (llvm::sys::fs::file_size(path, size) || size > artifacts::max_container_bytes) return {};
  auto bytes = llvm::expectedToOptional(read_file(path));
  return bytes ? std::move(*bytes) : "";
}

/// A file is ours if it is whole and has the name that its contents ask for: a user's copy is not.
std::optional<Ledger::Entry> identify(const std::string& folder, const std::string& package,
                                      const std::string& file) {
  const bool is_report = file.ends_with(artifacts::failure_extension);
  if (!is_report && !file.ends_with(artifacts::artifact_extension) &&
      !file.ends_with(artifacts::unit_extension)) {
    return std::nullopt;
  }
  const std::string bytes = contents_of(cat(folder, '/', file));
  if (is_report) {
    if (!bytes.starts_with(artifacts::failure_heading)) return std::nullopt;
    return Ledger::Entry{file, file.substr(0, file.rfind('.'))};
  }
  const auto container = artifacts::read_container(bytes);
  if (!container) return std::nullopt;
  const std::string unit = unit_file_name(container->unit_hash);
  if (!container->kernel) return file == unit ? std::optional(Ledger::Entry{file}) : std::nullopt;
  if (artifacts::artifact_path(container->kernel->name) != cat(package, '/', file))
    return std::nullopt;
  return Ledger::Entry{file, module_name(container->kernel->source), container->unit ? "" : unit};
}

}  // namespace

Ledger Ledger::read(const std::string& folder, const std::string& package) {
  std::map<std::string, Entry> recorded;
  const std::string bytes = contents_of(ledger_path(folder));
  const std::string_view body =
      std::string_view(bytes).substr(std::min(bytes.size(), sizeof(artifacts::Hash)));
  if (bytes.starts_with(artifacts::bytes_of(artifacts::Hash::of(body)))) {
    for (const Entry& entry :
         artifacts::decode<std::vector<Entry>>(body).value_or(std::vector<Entry>())) {
      recorded[entry.file] = entry;
    }
  }
  Ledger ledger;
  for (const std::string& file : list_folder(folder)) {
    if (llvm::sys::fs::get_file_type(cat(folder, '/', file), false) !=
        llvm::sys::fs::file_type::regular_file)
      continue;
    const auto known = recorded.find(file);
    if (const auto entry =
            known != recorded.end() ? known->second : identify(folder, package, file)) {
      ledger.entries[file] = *entry;
    }
  }
  return ledger;
}

void Ledger::refresh(const std::string& folder) {
  for (auto& [file, entry] : entries) {
    if (!file.ends_with(artifacts::artifact_extension)) continue;
    if (auto current = identify(folder, file_name_of(folder), file)) entry = std::move(*current);
  }
}

llvm::Error Ledger::write(const std::string& folder, const std::string& temporary) const {
  const std::string path = ledger_path(folder);
  if (entries.empty()) {
    unlink(path.c_str());
    return llvm::Error::success();
  }
  std::vector<Entry> list;
  list.reserve(entries.size());
  for (const auto& [file, entry] : entries) list.push_back(entry);
  const std::string body = artifacts::encode(list);
  const std::string bytes = cat(artifacts::bytes_of(artifacts::Hash::of(body)), body);
  return has_contents(path, bytes) ? llvm::Error::success() : replace_file(path, bytes, temporary);
}

bool Ledger::bears_our_marks(const std::string& path) {
  const std::string bytes = contents_of(path);
  const auto container = artifacts::read_container(bytes);
  return container || container.problem().kind != artifacts::Problem::Kind::no_footer ||
         bytes.empty() || bytes.starts_with(ELFMAG) || bytes.starts_with(".version") ||
         bytes.starts_with(artifacts::failure_heading);
}

}  // namespace kbuild::tool
