#include "cache/steps.hpp"

#include <sys/stat.h>

#include "remote/work.hpp"
#include "support/files.hpp"

namespace kbuild::tool {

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
    const Hash name = key("SHA-256").add("contents", program(path)).hash();
    if (auto known = storage_.get<remote::Digest>(name)) return *known;
    const Trace::Span span(trace_, "identify", file_name_of(path));
    remote::Digest digest = remote_->identify(path);
    if (!digest.hash.empty()) storage_.put(name, digest);
    return digest;
  });
}

remote::Answer Steps::ask_remote(const Step& step, const ProgramRun& run) {
  if (remote() == nullptr || run.reads_other_files) return {};
  remote::Work work = remote::work_of(run);
  for (remote::Work::ToolkitFile& file : work.toolkit) {
    file.digest = shared_digest(file.path);
    if (file.digest.hash.empty()) return {};
  }
  return remote_->obtain(std::move(work), cat(step.kind, ' ', step.subject));
}

}  // namespace kbuild::tool
