#include "compile/session.hpp"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>

#include <cstdlib>

#include "support/built_in_headers.hpp"

namespace kbuild::tool {
namespace {

std::vector<std::string> work_parents(const CacheSettings& cache) {
  std::vector<std::string> parents{temporary_folder()};
  if (!cache.folder.empty()) parents.push_back(cache.work_parent());
  return parents;
}

/// What nvcc and the host compiler read from the environment, beyond what Flags takes in.
std::vector<std::string> compiler_environment() {
  std::vector<std::string> values;
  for (const char* name :
       {"GCC_EXEC_PREFIX", "COMPILER_PATH", "CCC_OVERRIDE_OPTIONS", "INCLUDES", "SYSTEM_INCLUDES",
        "CUDAFE_FLAGS", "NVVM_FLAGS", "OCG_FLAGS", "NV_NVVM_VERSION"}) {
    if (const char* value = std::getenv(name)) values.push_back(cat(name, '=', value));
  }
  return values;
}

llvm::Error make_view(const std::string& folder, const Mounts& mounts) {
  for (const BuiltInHeader& header : built_in_headers()) {
    const std::string path = cat(folder, "/kbuild/", header.path);
    KBUILD_CHECK(make_folders(parent_of(path)));
    KBUILD_CHECK(write_file(path, header.text));
  }
  for (const Mounts::Mount& mount : mounts.all()) {
    if (mount.folder == built_in_folder) continue;
    if (const std::error_code error =
            llvm::sys::fs::create_link(mount.folder, cat(folder, '/', mount.name))) {
      return failure("cannot create a link in ", folder, ": ", error.message());
    }
  }
  return llvm::Error::success();
}

}  // namespace

Session::Session(const CacheSettings& cache, unsigned jobs, std::chrono::seconds timeout)
    : supervisor(timeout, work_parents(cache)),
      store(cache,
            [this](const std::string& text) { console.diagnostic("kbuild: warning: " + text); }),
      scheduler(jobs, Jobserver::from_environment()) {}

Expected<ToolkitFacts> Session::adopt(Plan plan) {
  plan_ = std::move(plan);
  const auto executable = llvm::MemoryBuffer::getFile(own_executable, false, false);
  if (!executable)
    return failure("cannot read kbuild's own executable: ", executable.getError().message());
  tool_ = Hash::of((*executable)->getBuffer());
  toolkit_ = plan_.toolkit.identity();
  host_compiler_ = program_identity(plan_.host_compiler);
  const ToolkitFacts known = KBUILD_TRY(store.memoized<ToolkitFacts>(
      key("toolkit facts"), [&] { return ToolkitFacts::ask(plan_.toolkit, supervisor); }));
  plan_.cuda_version = known.version;
  return known;
}

const Mounts& Session::mounts(const Source& source) {
  return *mounts_.get(source.root, [&] { return Mounts(plan_, source.root); });
}

Key Session::key(const char* kind) const {
  Key key;
  key.add("kind", std::string(kind)).add("kbuild itself", tool_).add("the toolkit", toolkit_);
  return key;
}

Key Session::compiler_key(const char* kind, const Source& source) {
  const Flags& flags = plan_.flags;
  const Mounts& names = mounts(source);
  std::vector<std::string> places;
  for (const Mounts::Mount& mount : names.all())
    places.push_back(flags.records_paths() ? mount.folder : mount.name);
  return key(kind)
      .add("the host compiler", host_compiler_)
      .add("the compilers' environment", compiler_environment())
      .add("the include folders", places, names.pre_includes())
      .add("the definitions", flags.macros)
      .add("the flags", flags.nvcc, flags.nvrtc, flags.ptxas, flags.line_info, flags.debug,
           flags.relocatable);
}

Expected<std::string> Session::view(const Source& source) {
  return *KBUILD_TRY(views_[source.root].get([&]() -> Expected<std::string> {
    std::string folder = KBUILD_TRY(scratch_path());
    KBUILD_CHECK(make_view(folder, mounts(source)));
    return folder;
  }));
}

Expected<std::string> Session::scratch_path() {
  const WorkFolder* scratch =
      KBUILD_TRY(scratch_.get([] { return WorkFolder::create(temporary_folder()); }));
  return cat(scratch->path(), '/', ++scratch_names_);
}

Command Session::command(std::vector<std::string> arguments, std::string folder) const {
  std::vector<std::string> environment = Flags::absorbed_variables();
  // The C locale keeps messages readable by us; the last two would have gcc write elsewhere.
  environment.insert(environment.end(),
                     {"TMPDIR=.", "LC_ALL=C", "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"});
  return {std::move(arguments), std::move(folder), std::move(environment)};
}

}  // namespace kbuild::tool
