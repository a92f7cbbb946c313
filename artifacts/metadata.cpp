#include "artifacts/metadata.hpp"

#include "artifacts/encoding.hpp"
#include "artifacts/format2.hpp"
#include "artifacts/text.hpp"

namespace kbuild::artifacts {

const Image* best_image(std::span<const Image> images, int capability) {
  const Image* best = nullptr;
  for (const Image& image : images) {
    if (image.arch.runs_on(capability) && (best == nullptr || image.arch > best->arch))
      best = &image;
  }
  return best;
}

Hash Unit::hash() const { return Hash::of(encode(*this)); }

std::uint64_t Member::size() const {
  if (bits != 0) return (std::uint64_t{first_bit} + bits + 7) / 8;
  std::uint64_t bytes = item.size;
  for (const std::uint64_t length : lengths) {
    if (__builtin_mul_overflow(bytes, length, &bytes)) return UINT64_MAX;
  }
  return bytes;
}

std::string Member::type() const {
  return item.type + join(lengths, "", [](std::uint64_t length) { return cat('[', length, ']'); });
}

std::string Variant::selection() const {
  std::string text;
  for (const AxisValue& value : values) {
    if (!value.is_tuned) text += cat(text.empty() ? "" : " ", value.axis, '=', value.label.name);
  }
  return text;
}

std::string parameter_list(std::span<const Param> params) {
  const auto declaration = [](const Param& param) {
    return param.best_name().empty() ? param.type : cat(param.type, ' ', param.best_name());
  };
  return cat('(', join(params, ", ", declaration), ')');
}

std::uint64_t signature_hash(const std::vector<Param>& params) {
  return Hash::of(encode<Format1>(params)).low;
}

std::uint64_t definitions_hash(const std::vector<Definition>& definitions) {
  return Hash::of(encode<Format2>(definitions)).low;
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
