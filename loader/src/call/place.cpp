#include "call/place.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>

#include "artifacts/names.hpp"
#include "artifacts/pack.hpp"
#include "artifacts/text.hpp"

namespace kbuild::detail {
namespace {

using artifacts::cat;

Error unreadable(const std::string& path, std::string_view why) {
  return {ErrorCode::unreadable, cat("cannot read ", path, ": ", why)};
}

/// A regular file, or nothing where the path leads nowhere. Descriptors, because a stream costs as
/// much as the rest of loading.
class File {
 public:
  // O_NONBLOCK, so that a FIFO is refused and not waited on.
  explicit File(const std::string& path)
      : fd_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (fd_ < 0 && errno != ENOENT && errno != ENOTDIR)
      throw unreadable(path, std::strerror(errno));
    if (fd_ >= 0 && (fstat(fd_, &status_) != 0 || !S_ISREG(status_.st_mode))) {
      close(fd_);
      throw unreadable(path, "it is not a regular file");
    }
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (exists()) close(fd_);
  }

  bool exists() const { return fd_ >= 0; }
  int descriptor() const { return fd_; }
  std::size_t size() const { return static_cast<std::size_t>(status_.st_size); }

 private:
  int fd_;
  struct stat status_ {};
};

class Folder final : public Place {
 public:
  explicit Folder(const std::string& path) : Place(path) {}

  bool is_pack() const override { return false; }

  std::optional<std::string> read(const std::string& member) const override {
    return read_file(path_of(member));
  }

  std::vector<std::string> list(const std::string& package) const override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator it(path_of(package), error), end; !error && it != end;
         it.increment(error)) {
      std::error_code ignored;
      if (it->is_directory(ignored) == package.empty()) names.push_back(it->path().filename());
    }
    std::sort(names.begin(), names.end());
    return names;
  }
};

class Packed final : public Place {
 public:
  Packed(const std::string& label, std::string_view bytes, std::shared_ptr<const void> mapping)
      : Place(label), mapping_(std::move(mapping)), pack_(verified(label, bytes)) {}

  bool is_pack() const override { return true; }

  std::optional<std::string> read(const std::string& member) const override {
    const auto index = pack_.find(member);
    if (!index) return std::nullopt;
    auto data = pack_.data(*index);
    if (!data) throw damaged(path_of(member), data.problem());
    return std::move(*data);
  }

  std::vector<std::string> list(const std::string& package) const override {
    std::vector<std::string> names;
    for (std::size_t i = 0; i < pack_.size(); ++i) {
      const std::string_view path = pack_.path(i);
      const std::string_view folder = path.substr(0, path.find('/'));
      if (package.empty() && (names.empty() || names.back() != folder)) names.emplace_back(folder);
      if (folder == package && path != folder) names.emplace_back(path.substr(folder.size() + 1));
    }
    return names;
  }

 private:
  static artifacts::Pack verified(const std::string& label, std::string_view bytes) {
    auto pack = artifacts::Pack::open(bytes);
    if (!pack) throw damaged(label, pack.problem());
    return std::move(*pack);
  }

  std::shared_ptr<const void> mapping_;
  artifacts::Pack pack_;
};

}  // namespace

std::shared_ptr<const Place> Place::open(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return folder(path);
  const File file(path);
  const std::size_t size = file.size();
  if (size == 0) return embedded({}, path);
  void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (data == MAP_FAILED) throw unreadable(path, std::strerror(errno));
  const std::shared_ptr<void> mapping(data, [size](void* mapped) { munmap(mapped, size); });
  return std::make_shared<Packed>(path, std::string_view(static_cast<char*>(data), size), mapping);
}

bool Place::holds_pack(const std::string& path) {
  const File file(path);
  std::array<char, 8> start{};
  return file.exists() && ::read(file.descriptor(), start.data(), start.size()) > 0 &&
         std::string_view(start.data(), start.size()) == artifacts::Pack::magic;
}

std::shared_ptr<const Place> Place::folder(const std::string& path) {
  return std::make_shared<Folder>(path);
}

std::shared_ptr<const Place> Place::embedded(std::string_view pack, const std::string& label) {
  return std::make_shared<Packed>(label, pack, nullptr);
}

std::string Place::path_of(const std::string& member) const {
  return label_.empty() || label_.ends_with('/') ? label_ + member : cat(label_, '/', member);
}

std::optional<std::string> read_file(const std::string& path) {
  const File file(path);
  if (!file.exists()) return std::nullopt;
  if (file.size() > artifacts::max_container_bytes) {
    throw Error(ErrorCode::not_an_artifact,
                cat("cannot load ", path, ": it is larger than an artifact's limit of ",
                    artifacts::byte_size(artifacts::max_container_bytes)));
  }
  std::string bytes(file.size(), '\0');
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t got = ::read(file.descriptor(), bytes.data() + done, bytes.size() - done);
    if (got < 0 && errno != EINTR) throw unreadable(path, std::strerror(errno));
    if (got == 0) bytes.resize(done);
    if (got > 0) done += static_cast<std::size_t>(got);
  }
  return bytes;
}

Error damaged(const std::string& path, const artifacts::Problem& problem) {
  using Kind = artifacts::Problem::Kind;
  const std::string cause = cat("cannot load ", path, ": ", problem.message);
  const std::string rebuild =
      cause + "\n  build it again, or copy it again from where it was built";
  switch (problem.kind) {
    case Kind::no_footer: return {ErrorCode::not_an_artifact, rebuild};
    case Kind::bad_checksum: return {ErrorCode::bad_checksum, rebuild};
    case Kind::newer_format:
      return {
          ErrorCode::newer_format,
          cause +
              "\n  link this program with a newer kbuild, or build the kernel with an older one"};
    case Kind::no_library:
      return {ErrorCode::unsupported,
              cause + "\n  install zstd, or make the pack without --compress"};
    default: return {ErrorCode::malformed_artifact, rebuild};
  }
}

artifacts::Container open_artifact(const Place& place, const std::string& member,
                                   std::string_view bytes) {
  auto artifact = artifacts::read_artifact(bytes);
  if (!artifact) throw damaged(place.path_of(member), artifact.problem());
  if (artifact->unit) return std::move(*artifact);

  const std::string beside =
      member.substr(0, member.rfind('/') + 1) + unit_file_name(artifact->unit_hash);
  const auto unit_bytes = place.read(beside);
  if (!unit_bytes) {
    throw Error(ErrorCode::not_built, cat("cannot load ", artifact->kernel->name,
                                          ": its code is in ", place.path_of(beside),
                                          ", which is missing\n  copy the package's whole folder, "
                                          "or load again if it is being rebuilt"));
  }
  auto unit = artifacts::read_unit(*unit_bytes, artifact->unit_hash);
  if (!unit) throw damaged(place.path_of(beside), unit.problem());
  artifact->attach(std::move(*unit));
  return std::move(*artifact);
}

}  // namespace kbuild::detail
