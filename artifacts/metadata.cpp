#include "artifacts/metadata.hpp"

#include "artifacts/encoding.hpp"
#include "artifacts/format1.hpp"
#include "artifacts/text.hpp"

namespace kbuild::artifacts {

Hash Unit::hash() const { return Hash::of(encode(*this)); }

std::string parameter_list(std::span<const Param> params) {
  const auto declaration = [](const Param& param) {
    return param.name.empty() ? param.type : cat(param.type, ' ', param.name);
  };
  return cat('(', join(params, ", ", declaration), ')');
}

std::uint64_t signature_hash(const std::vector<Param>& params) {
  return Hash::of(encode<Format1>(params)).low;
}

std::vector<std::uint64_t> parameter_offsets(std::span<const Param> params) {
  std::vector<std::uint64_t> offsets;
  std::uint64_t end = 0;
  for (const Param& param : params) {
    offsets.push_back((end + param.align - 1) / param.align * param.align);
    end = offsets.back() + param.size;
  }
  return offsets;
}

std::string cuda_version_text(std::uint32_t version) {
  return cat(version / 1000, '.', version % 1000 / 10);
}

}  // namespace kbuild::artifacts
