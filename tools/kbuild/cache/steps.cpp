#include "cache/steps.hpp"

#include <sys/stat.h>

#include "support/files.hpp"

namespace kbuild::tool {

Hash Steps::program(const std::string& path) {
  return programs_.get(path, [&] {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) return Hash{};
    const Hash stamp = Hash::of(cat("program ", real_path(path), ' ', status.st_size, ' ',
                                    status.st_mtim.tv_sec, '.', status.st_mtim.tv_nsec, ' ',
                                    status.st_ctim.tv_sec, '.', status.st_ctim.tv_nsec));
    if (!storage_.keeps_anything()) return stamp;
    if (const auto known = storage_.get<Hash>(stamp)) return *known;
    const Trace::Span span(trace_, "identify", file_name_of(path));
    const Hash contents = hash_file(path).value_or(stamp);
    storage_.put(stamp, contents);
    return contents;
  });
}

}  // namespace kbuild::tool
