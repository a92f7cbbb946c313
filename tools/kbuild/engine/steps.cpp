#include "engine/steps.hpp"

#include <llvm/Support/FileSystem.h>
#include <sys/stat.h>

#include "engine/remote/work.hpp"
#include "support/files.hpp"

namespace kbuild::tool {
namespace {

struct StoredDemand {
  std::uint64_t milliseconds = 0, bytes = 0;
  static void fields(auto& self, auto& visit) { visit(self.milliseconds, self.bytes); }
};

Hash name_of_demand(const Step& step) {
  return Hash::of(artifacts::encode(cat("demand of ", step.kind), step.subject, step.part));
}

}  // namespace

std::optional<Demand> Steps::last_demand(const Step& step) const {
  const auto stored = storage_.get<StoredDemand>(name_of_demand(step));
  if (!stored) return std::nullopt;
  return Demand{static_cast<double>(stored->milliseconds) / 1000, stored->bytes};
}

void Steps::note_demand(const Step& step, const Demand& demand) {
  storage_.put(name_of_demand(step),
               StoredDemand{static_cast<std::uint64_t>(demand.seconds * 1000), demand.bytes});
}

std::optional<StepFile> Steps::find_file(const Step& step) {
  const auto contents = storage_.get<Hash>(name_of(step));
  const std::string path = contents ? storage_.locate(*contents) : "";
  if (!llvm::sys::fs::exists(path)) return std::nullopt;
  return StepFile{path,
                  std::async(std::launch::async, [=] { return hash_file(path) == contents; })};
}

Expected<std::optional<StepFile>> Steps::make_file(
    const Step& step, Workspace& workspace, bool may_keep,
    llvm::function_ref<Expected<bool>(const std::string&)> write) {
  const Trace::Span span(trace_, step.kind, step.subject);
  const auto staged = may_keep ? storage_.staging_path() : std::nullopt;
  std::string path = staged ? *staged : KBUILD_TRY(workspace.scratch_path());
  if (!KBUILD_TRY(write(path)) || !llvm::sys::fs::exists(path)) return std::nullopt;
  if (const auto contents = staged ? hash_file(path) : std::nullopt) {
    path = storage_.adopt(path, *contents);
    storage_.put(name_of(step), *contents);
  }
  return StepFile{path, std::async(std::launch::deferred, [] { return true; })};
}

Hash Steps::program(const std::string& path) {
  return programs_.get(path, [&] {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return Hash{};
    const Hash stamp = Hash::of(cat("program ", real_path(path), ' ', status.st_size, ' ',
                                    status.st_mtim.tv_sec, '.', status.st_mtim.tv_nsec, ' ',
                                    status.st_ctim.tv_sec, '.', status.st_ctim.tv_nsec));
    if (!storage_.keeps_anything() && remote_ == nullptr) return stamp;
    if (const auto known = storage_.get<Hash>(stamp)) return *known;
    const Trace::Span span(trace_, "identify", file_name_of(path));
    const Hash contents = hash_file(path).value_or(stamp);
    storage_.put(stamp, contents);
    return contents;
  });
}

const remote::Digest& Steps::shared_digest(const std::string& path) {
  return shared_digests_.get(path, [&] {
    const Hash name = name_of({"SHA-256", "", Key().add("contents", program(path))});
    if (auto known = storage_.get<remote::Digest>(name)) return *known;
    const Trace::Span span(trace_, "identify", file_name_of(path));
    remote::Digest digest = remote_->identify(path);
    if (!digest.hash.empty()) storage_.put(name, digest);
    return digest;
  });
}

remote::Answer Steps::ask_remote(const Step& step, const ProgramRun& run) {
  if (!has_remote() || run.reads_other_files) return {};
  remote::Work work = remote::work_of(run);
  for (remote::Work::ToolkitFile& file : work.toolkit) {
    file.digest = shared_digest(file.path);
    if (file.digest.hash.empty()) return {};
  }
  return remote_->obtain(std::move(work), cat(step.kind, ' ', step.subject));
}

}  // namespace kbuild::tool
