#include "call/numpy.hpp"

#include "artifacts/canonical.hpp"
#include "artifacts/encoding.hpp"
#include "artifacts/text.hpp"
#include "check/numbers.hpp"

namespace kbuild::detail {

using artifacts::cat;
using artifacts::join;

bool is_foreign_to_numpy(const Type& type) {
  return type.name() == "bf16" || type.name().starts_with("f8");
}

Lanes Lanes::of(const Type& element) {
  const std::string_view name = element.name();
  if (NumberType::of(element) != nullptr) return {&element};
  std::string lane = artifacts::vector_lane(name);
  if (name == "c10::Half" || name == "c10::BFloat16") lane = name[5] == 'H' ? "f16" : "bf16";
  for (const std::string_view complex :
       {"thrust::complex<", "cuda::std::complex<", "std::complex<", "c10::complex<"}) {
    if (name.starts_with(complex))
      lane = name.substr(complex.size(), name.size() - complex.size() - 1);
  }
  if (!artifacts::known_layout(lane) || NumberType::of(Type::named(lane)) == nullptr) return {};
  return {&Type::named(lane), element.size() / Type::named(lane).size()};
}

Tensor as_numbers(const Tensor& tensor) {
  const Lanes lanes = Lanes::of(tensor.type());
  if (lanes.lane == nullptr || *lanes.lane == tensor.type()) return tensor;
  Shape shape = tensor.shape();
  if (lanes.count > 1) shape.push_back(lanes.count);
  return {*lanes.lane, shape, tensor.bytes()};
}

std::string write_npy(char kind, std::size_t item_size, const std::vector<std::size_t>& shape,
                      std::span<const std::byte> data) {
  std::string header = cat("{'descr': '", item_size == 1 || kind == 'V' ? '|' : '<', kind,
                           item_size, "', 'fortran_order': False, 'shape': (", join(shape, ", "),
                           shape.size() == 1 ? "," : "", "), }");
  // The data starts at a multiple of 64, after ten bytes and a newline.
  header.append(63 - (header.size() + 10) % 64, ' ') += '\n';
  return cat(npy_magic, '\1', '\0', artifacts::bytes_of(static_cast<std::uint16_t>(header.size())),
             header, std::string_view(reinterpret_cast<const char*>(data.data()), data.size()));
}

std::string to_npy(const Tensor& tensor) {
  const Tensor numbers = as_numbers(tensor);
  const Type& type = numbers.type();
  char kind = NumberType::of(type) == nullptr ? 'V' : type.name()[0];
  if (is_foreign_to_numpy(type)) kind = 'u';
  return write_npy(kind, type.size(), numbers.shape(), numbers.bytes());
}

}  // namespace kbuild::detail
