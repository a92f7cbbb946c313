#include "artifacts/pack.hpp"

#include <array>

#include "artifacts/container.hpp"
#include "artifacts/encoding.hpp"
#include "artifacts/text.hpp"

namespace kbuild::artifacts {
namespace {

constexpr std::uint64_t pack_version = 1;  // its members have their own

struct Header {
  std::array<char, 8> magic;
  Hash checksum;
  std::uint64_t version;
  std::uint64_t count;
  std::uint64_t index_size;
  std::uint64_t file_size;
};

struct Member {
  std::uint64_t path_offset;
  std::uint64_t path_size;
  std::uint64_t data_offset;
  std::uint64_t data_size;
};

Member member_at(std::string_view bytes, std::size_t index) {
  return read_at<Member>(bytes, sizeof(Header) + index * sizeof(Member));
}

Hash index_checksum(std::string_view bytes, std::uint64_t index_size) {
  constexpr std::size_t begin = offsetof(Header, version);
  return Hash::of(bytes.substr(begin, sizeof(Header) - begin + index_size));
}

}  // namespace

std::string write_pack(const std::map<std::string, std::string>& members) {
  std::string paths;
  std::uint64_t data_size = 0;
  for (const auto& [path, data] : members) {
    paths += path;
    data_size += data.size();
  }
  const std::uint64_t index_size = members.size() * sizeof(Member) + paths.size();
  std::uint64_t data_offset = sizeof(Header) + index_size;
  std::uint64_t path_offset = data_offset - paths.size();
  Header header{{}, {}, pack_version, members.size(), index_size, data_offset + data_size};

  Pack::magic.copy(header.magic.data(), header.magic.size());
  std::string out(bytes_of(header));
  out.reserve(header.file_size);
  for (const auto& [path, data] : members) {
    out += bytes_of(Member{path_offset, path.size(), data_offset, data.size()});
    path_offset += path.size();
    data_offset += data.size();
  }
  out += paths;
  header.checksum = index_checksum(out, index_size);
  out.replace(0, sizeof header, bytes_of(header));
  for (const auto& [path, data] : members) out += data;
  return out;
}

Result<Pack> Pack::open(std::string_view bytes) {
  if (bytes.size() < sizeof(Header) || !bytes.starts_with(magic)) {
    return Problem{"it has no pack header, so it is truncated or not a kbuild pack",
                   Problem::Kind::no_footer};
  }
  const auto header = read_at<Header>(bytes, 0);
  if (header.index_size > bytes.size() - sizeof(Header)) {
    return Problem{"it ends inside its index, so it is truncated", Problem::Kind::no_footer};
  }
  if (index_checksum(bytes, header.index_size) != header.checksum) {
    return Problem{"its index's checksum does not match, so it was damaged after it was built",
                   Problem::Kind::bad_checksum};
  }
  if (header.version > pack_version) return newer_format_problem(header.version, pack_version);
  if (header.file_size != bytes.size()) {
    return Problem{cat("it should have ", header.file_size, " bytes but has ", bytes.size(),
                       ", so it is truncated or was added to"),
                   Problem::Kind::no_footer};
  }
  const Problem bad_index{"its checksum is right but its index is not valid"};
  if (header.count > max_list_items || header.count > header.index_size / sizeof(Member)) {
    return bad_index;
  }
  const auto inside = [&](std::uint64_t offset, std::uint64_t size) {
    return offset <= bytes.size() && size <= bytes.size() - offset;
  };
  for (std::size_t i = 0; i < header.count; ++i) {
    const Member member = member_at(bytes, i);
    if (!inside(member.path_offset, member.path_size) ||
        !inside(member.data_offset, member.data_size)) {
      return bad_index;
    }
  }
  return Pack(bytes, header.count);
}

std::string_view Pack::path(std::size_t index) const {
  const Member member = member_at(bytes_, index);
  return bytes_.substr(member.path_offset, member.path_size);
}

std::string_view Pack::data(std::size_t index) const {
  const Member member = member_at(bytes_, index);
  return bytes_.substr(member.data_offset, member.data_size);
}

std::optional<std::string_view> Pack::find(std::string_view wanted) const {
  for (std::size_t low = 0, high = count_; low < high;) {
    const std::size_t middle = low + (high - low) / 2;
    const int order = path(middle).compare(wanted);
    if (order == 0) return data(middle);
    if (order < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return std::nullopt;
}

}  // namespace kbuild::artifacts
