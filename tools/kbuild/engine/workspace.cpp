#include "engine/workspace.hpp"

#include <llvm/ADT/STLExtras.h>

#include <sys/statvfs.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "support/built_in_headers.hpp"

namespace kbuild::tool {
namespace {

llvm::Error write_header(const std::string& path, std::string_view text) {
  KBUILD_CHECK(make_folders(parent_of(path)));
  return write_file(path, text);
}

llvm::Error make_links(const std::string& folder, const View& view) {
  for (const View::Link& link : view.links) {
    if (link.folder != built_in_folder)
      KBUILD_CHECK(make_link(link.folder, cat(folder, '/', link.name)));
  }
  return llvm::Error::success();
}

llvm::Error fill_folder(const std::string& folder, const View& view) {
  for (const BuiltInHeader& header : built_in_headers()) {
    const std::string path = cat("kbuild/", header.path);
    if (view.stand_in || !path.starts_with(View::host_headers))
      KBUILD_CHECK(write_header(cat(folder, '/', path), header.text));
  }
  if (const auto& own = view.stand_in)
    KBUILD_CHECK(write_header(cat(folder, '/', View::host_headers, '/', own->name), own->text));
  return make_links(folder, view);
}

bool is_temporary_folder_full() {
  constexpr std::uint64_t least_bytes = 16'384;
  struct statvfs room {};
  if (statvfs(temporary_folder().c_str(), &room) != 0) return false;
  // A file system that sets no limit reports a total of zero.
  return (room.f_blocks != 0 && room.f_bavail * room.f_frsize < least_bytes) ||
         (room.f_files != 0 && room.f_favail == 0);
}

llvm::Error lack_of_room() {
  return hindered("the temporary folder ", temporary_folder(),
                  " is full; free some room there, or name another with TMPDIR");
}

/// A fault in writing to the temporary folder, as its likeliest cause if that holds.
llvm::Error or_lack_of_room(llvm::Error error) {
  if (!error || !is_temporary_folder_full()) return error;
  llvm::consumeError(std::move(error));
  return lack_of_room();
}

Expected<Exit> run_in_budget(const Command& command, std::uint64_t bytes, Supervisor& supervisor,
                             MemoryBudget& budget) {
  const std::uint64_t half = budget.total() / 2;
  for (;; bytes = bytes < half ? half : budget.total()) {
    const MemoryBudget::Claim claim(budget, bytes);
    Expected<Exit> exit = supervisor.run(command);
    // nvcc and shell scripts report the death of a program of theirs as a status.
    const bool was_killed =
        exit ? exit->status == 128 + SIGKILL ||
                   (exit->status != 0 &&
                    llvm::StringRef(exit->output).contains("died due to signal 9"))
             : exit.errorIsA<Killed>();
    if (!was_killed || bytes >= budget.total()) return exit;
    llvm::consumeError(exit.takeError());
  }
}

}  // namespace

llvm::Error write_scratch(const std::string& path, std::string_view bytes) {
  return or_lack_of_room(write_file(path, bytes));
}

Expected<std::string> Workspace::folder_of(const View& view) {
  return *KBUILD_TRY(folders_[view.identity()].get([&]() -> Expected<std::string> {
    std::string folder = KBUILD_TRY(scratch_path());
    KBUILD_CHECK(or_lack_of_room(fill_folder(folder, view)));
    return folder;
  }));
}

Expected<std::string> Workspace::scratch_path() {
  const WorkFolder* scratch =
      KBUILD_TRY(scratch_.get([] { return WorkFolder::create(temporary_folder()); }));
  return cat(scratch->path(), '/', ++names_);
}

Expected<Exit> Workspace::run(std::vector<std::string> arguments, const std::string& folder,
                              const std::vector<std::string>& environment,
                              std::uint64_t expected_bytes) {
  // kbuild has made flags of the first seven, and the last two would have gcc write elsewhere.
  std::vector<std::string> changes{
      "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS",   "NVCC_CCBIN",
      "OCG_FLAGS",          "PTXAS_FLAGS",         "CPATH",
      "CPLUS_INCLUDE_PATH", "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"};
  llvm::append_range(changes, fixed_environment());
  changes.insert(changes.end(), environment.begin(), environment.end());
  return run(Command{std::move(arguments), folder, std::move(changes)}, expected_bytes);
}

Expected<Exit> Workspace::run(const Command& command, std::uint64_t expected_bytes) {
  Exit exit = KBUILD_TRY(run_in_budget(command, expected_bytes, supervisor_, memory_));
  // Some programs do not notice, and others remove their output, which makes room again.
  const bool says_so =
      exit.status != 0 && llvm::StringRef(exit.output).contains(": No space left on device");
  if (says_so || is_temporary_folder_full()) return lack_of_room();
  return exit;
}

Expected<ProgramOutput> Workspace::run(const ProgramRun& program, std::uint64_t expected_bytes) {
  const std::string folder = KBUILD_TRY(scratch_path());
  KBUILD_CHECK(make_folders(folder));
  if (program.reads_other_files && program.view != nullptr)
    KBUILD_CHECK(make_links(folder, *program.view));
  for (const auto& [name, bytes] : program.inputs)
    KBUILD_CHECK(write_scratch(cat(folder, '/', name), bytes));
  Exit exit = KBUILD_TRY(run(program.arguments, folder, program.environment, expected_bytes));
  ProgramOutput output{exit.status == 0, std::move(exit.output), real_path(folder), {}, exit.demand,
                       exit.status};
  for (const std::string& name : program.outputs) {
    if (output.succeeded) output.files.push_back(KBUILD_TRY(read_file(cat(folder, '/', name))));
  }
  remove_tree(folder);
  return output;
}

std::vector<std::string> Workspace::fixed_environment() {
  // The C locale keeps messages readable by us.
  return {"TMPDIR=.", "LC_ALL=C", cat("PWD=", own_folder)};
}

std::vector<std::string> compiler_environment() {
  std::vector<std::string> values;
  for (const char* name : {"GCC_EXEC_PREFIX", "COMPILER_PATH", "CCC_OVERRIDE_OPTIONS", "INCLUDES",
                           "SYSTEM_INCLUDES", "CUDAFE_FLAGS", "NVVM_FLAGS", "NV_NVVM_VERSION"}) {
    if (const char* value = std::getenv(name)) values.push_back(cat(name, '=', value));
  }
  return values;
}

Expected<std::string> take_file(const std::string& path) {
  auto text = read_file(path);
  std::remove(path.c_str());
  return text;
}

}  // namespace kbuild::tool
