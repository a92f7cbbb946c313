#include "artifacts/pack.hpp"

#include <array>

#include "artifacts/container.hpp"
#include "artifacts/encoding.hpp"
#include "artifacts/text.hpp"
#include "artifacts/zstd.hpp"

namespace kbuild::artifacts {
namespace {

// Its members have versions of their own.
constexpr std::uint64_t plain_version = 1;
constexpr std::uint64_t compressed_version = 2;

struct Header {
  std::array<char, 8> magic;
  Hash checksum;
  std::uint64_t version;
  std::uint64_t count;
  std::uint64_t index_size;
  std::uint64_t file_size;
};

struct IndexItem {
  std::uint64_t path_offset;
  std::uint64_t path_size;
  std::uint64_t data_offset;
  std::uint64_t data_size;
};

IndexItem item_at(std::string_view bytes, std::size_t index) {
  return read_at<IndexItem>(bytes, sizeof(Header) + index * sizeof(IndexItem));
}

Hash index_checksum(std::string_view bytes, std::uint64_t index_size) {
  constexpr std::size_t begin = offsetof(Header, version);
  return Hash::of(bytes.substr(begin, sizeof(Header) - begin + index_size));
}

std::string_view stored_at(std::string_view bytes, std::size_t index) {
  const IndexItem item = item_at(bytes, index);
  return bytes.substr(item.data_offset, item.data_size);
}

/// The checksum keeps damaged bytes from zstd, which does not notice every changed bit.
Result<std::string> unpacked(std::string_view stored, std::string_view dictionary) {
  if (stored.size() < sizeof(Hash) ||
      read_at<Hash>(stored, 0) != Hash::of(stored.substr(sizeof(Hash)))) {
    return Problem{"its checksum does not match, so it was damaged after it was built",
                   Problem::Kind::bad_checksum};
  }
  return zstd::decompress(stored.substr(sizeof(Hash)), dictionary, max_container_bytes);
}

std::string pack_of(const std::map<std::string, std::string>& members, std::uint64_t version) {
  std::string paths;
  std::uint64_t data_size = 0;
  for (const auto& [path, data] : members) {
    paths += path;
    data_size += data.size();
  }
  const std::uint64_t index_size = members.size() * sizeof(IndexItem) + paths.size();
  std::uint64_t data_offset = sizeof(Header) + index_size;
  std::uint64_t path_offset = data_offset - paths.size();
  Header header{{}, {}, version, members.size(), index_size, data_offset + data_size};

  Pack::magic.copy(header.magic.data(), header.magic.size());
  std::string out(bytes_of(header));
  out.reserve(header.file_size);
  for (const auto& [path, data] : members) {
    out += bytes_of(IndexItem{path_offset, path.size(), data_offset, data.size()});
    path_offset += path.size();
    data_offset += data.size();
  }
  out += paths;
  header.checksum = index_checksum(out, index_size);
  out.replace(0, sizeof header, bytes_of(header));
  for (const auto& [path, data] : members) out += data;
  return out;
}

}  // namespace

std::string write_pack(const std::map<std::string, std::string>& members) {
  return pack_of(members, plain_version);
}

Result<std::string> write_compressed_pack(const std::map<std::string, std::string>& members) {
  std::vector<std::string_view> items;
  items.reserve(members.size());
  for (const auto& [path, data] : members) items.emplace_back(data);
  const auto dictionary = zstd::train_dictionary(items);
  if (!dictionary) return dictionary.problem();
  const auto own_frame = zstd::compress(std::array{std::string_view(*dictionary)}, "");
  const auto frames = zstd::compress(items, *dictionary);
  if (!frames || !own_frame) return (frames ? own_frame : frames).problem();
  const auto sealed = [](const std::string& frame) {
    return cat(bytes_of(Hash::of(frame)), frame);
  };
  std::map<std::string, std::string> stored{{"", sealed(own_frame->front())}};
  auto frame = frames->begin();
  for (const auto& [path, data] : members) stored[path] = sealed(*frame++);
  return pack_of(stored, compressed_version);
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
  if (header.version > compressed_version)
    return newer_format_problem(header.version, compressed_version);
  if (header.file_size != bytes.size()) {
    return Problem{cat("it should have ", header.file_size, " bytes but has ", bytes.size(),
                       ", so it is truncated or was added to"),
                   Problem::Kind::no_footer};
  }
  const Problem bad_index{"its checksum is right but its index is not valid"};
  if (header.count > max_list_items || header.count > header.index_size / sizeof(IndexItem)) {
    return bad_index;
  }
  const auto inside = [&](std::uint64_t offset, std::uint64_t size) {
    return offset <= bytes.size() && size <= bytes.size() - offset;
  };
  for (std::size_t i = 0; i < header.count; ++i) {
    const IndexItem member = item_at(bytes, i);
    if (!inside(member.path_offset, member.path_size) ||
        !inside(member.data_offset, member.data_size)) {
      return bad_index;
    }
  }
  Pack pack(bytes, header.count);
  if (header.version < compressed_version) return pack;
  if (header.count == 0) return bad_index;
  auto dictionary = unpacked(stored_at(bytes, 0), "");
  if (!dictionary) return dictionary.problem();
  pack.dictionary_ = std::move(*dictionary);
  pack.first_ = 1;
  return pack;
}

std::string_view Pack::path(std::size_t index) const {
  const IndexItem item = item_at(bytes_, first_ + index);
  return bytes_.substr(item.path_offset, item.path_size);
}

Result<std::string> Pack::data(std::size_t index) const {
  const std::string_view stored = stored_at(bytes_, first_ + index);
  return first_ == 0 ? std::string(stored) : unpacked(stored, dictionary_);
}

std::optional<std::size_t> Pack::find(std::string_view wanted) const {
  for (std::size_t low = 0, high = size(); low < high;) {
    const std::size_t middle = low + (high - low) / 2;
    const int order = path(middle).compare(wanted);
    if (order == 0) return middle;
    if (order < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return std::nullopt;
}

}  // namespace kbuild::artifacts
