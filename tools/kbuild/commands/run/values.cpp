#include "commands/run/values.hpp"

#include <llvm/ADT/StringExtras.h>

#include <cstring>
#include <random>

#include "call/plan.hpp"
#include "commands/run/elements.hpp"

namespace kbuild::tool {
namespace {

using detail::NumberType;
using llvm::StringRef;

/// Integers wrap to the type's size.
void store(const NumberType& type, std::uint64_t integer, double real, std::byte* out) {
  if (!type.is_integer()) return type.encode(real, out);
  if (type.highest == 1) integer &= 1;
  std::memcpy(out, &integer, type.type.size());
}

/// `names` lists the enumerators in order.
template <class Enum>
llvm::Error choose(std::string_view text, llvm::ArrayRef<std::string_view> names, Enum& out) {
  const auto* found = llvm::find(names, text);
  if (found == names.end()) return failure('\'', text, "' is not one of ", join(names, ", "));
  out = static_cast<Enum>(found - names.begin());
  return llvm::Error::success();
}

}  // namespace

/// `random` is uniform in [-1, 1) for floating point, and in [0, 100) for integers.
Tensor generate(const std::string& pattern, const Output& layout, std::uint64_t seed) {
  Tensor tensor(*layout.type, *layout.shape);
  if (pattern == "zeros") return tensor;
  const NumberType& lane = *NumberType::of(*Lanes::of(*layout.type).lane);
  const bool is_random = pattern == "random";
  const bool is_iota = pattern == "iota";
  std::mt19937_64 random(seed);  // its sequence is the same everywhere, unlike the distributions'
  const std::span<std::byte> bytes = tensor.bytes();
  const std::size_t size = lane.type.size();
  for (std::uint64_t i = 0; i * size < bytes.size(); ++i) {
    const std::uint64_t number = is_random ? random() : (is_iota ? i : 1);
    store(lane, is_random ? number % 100 : number,
          is_random ? static_cast<double>(number >> 40) * 0x1p-23 - 1 : static_cast<double>(number),
          &bytes[i * size]);
  }
  return tensor;
}

std::optional<Dim3> parse_sizes(std::string_view text) {
  const std::vector<std::string_view> words = artifacts::split(text, ",x");
  std::array<std::int64_t, 3> sizes{1, 1, 1};
  if (words.empty() || words.size() > sizes.size()) return std::nullopt;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (StringRef(words[i]).getAsInteger(10, sizes.at(i))) return std::nullopt;
  }
  return Dim3(sizes[0], sizes[1], sizes[2]);
}

Expected<Shape> parse_shape(std::string_view text) {
  Shape shape;
  for (const std::string_view size : artifacts::split(text, "x")) {
    if (StringRef(size).getAsInteger(10, shape.emplace_back()))
      return failure('\'', text, "' is not a length, or a shape such as 4x8");
  }
  if (shape.empty()) return failure("a length is missing after the ':'");
  return shape;
}

Expected<Tensor> parse_list(StringRef text, const Type& element) {
  if (text.consume_front("bytes:")) {
    std::string bytes;
    if (text.size() % 2 != 0 || !llvm::tryGetFromHex(text, bytes) ||
        bytes.size() % element.size() != 0) {
      return failure("after 'bytes:' come two hexadecimal digits for each of ", element.name(),
                     "'s ", element.size(), " bytes");
    }
    return Tensor(element, {bytes.size() / element.size()}, std::as_bytes(std::span(bytes)));
  }
  const Lanes lanes = Lanes::of(element);
  if (lanes.lane == nullptr)
    return failure(element.name(),
                   " is not made of numbers; give it as bytes:HEX, or in a .npy file of type V",
                   element.size());
  const std::vector<std::string_view> words = artifacts::split(text, "[], ");
  if (words.size() % lanes.count != 0)
    return failure("each ", element.name(), " takes ", lanes.count, " numbers, but there are ",
                   words.size());
  Tensor tensor(element, {words.size() / lanes.count});
  for (std::size_t i = 0; i < words.size(); ++i) {
    KBUILD_CHECK(parse_number(words[i], *lanes.lane, &tensor.bytes()[i * lanes.lane->size()]));
  }
  return tensor;
}

bool is_array_file(std::string_view text) {
  const std::string lower = llvm::StringRef(text).lower();
  return lower.ends_with(".npy") || lower.ends_with(".npz") ||
         text.find('/') != std::string_view::npos;
}

Expected<Tensor> read_tensor(std::string_view text, const Type& wanted) {
  if (!is_array_file(text)) return parse_list(text, wanted);
  const ArrayFile file = KBUILD_TRY(ArrayFile::open(std::string(text)));
  return file.read(file.layout_as(wanted));
}

llvm::Error set_map_option(std::string_view name, std::string_view text, TensorMapOptions& options,
                           const Type*& type) {
  const std::map<std::string_view, std::vector<Size>*> lists{{"shape", &options.shape},
                                                             {"strides", &options.strides},
                                                             {"box", &options.box},
                                                             {"steps", &options.steps}};
  if (lists.contains(name)) {
    const Shape sizes = KBUILD_TRY(parse_shape(text));
    lists.at(name)->assign(sizes.begin(), sizes.end());
    return llvm::Error::success();
  }
  if (name == "type") {
    type = &Type::named(text);
    return llvm::Error::success();
  }
  namespace names = detail::map_names;
  if (name == "format") return choose(text, names::formats, options.format);
  if (name == "swizzle") return choose(text, names::swizzles, options.swizzle);
  if (name == "interleave") return choose(text, names::interleaves, options.interleave);
  if (name == "l2_promotion") return choose(text, names::l2_promotions, options.l2_promotion);
  if (name == "fill_with_nan") return choose(text, names::switches, options.fill_with_nan);
  if (name == "allow_overlap") return choose(text, names::switches, options.allow_overlap);
  return failure("a tensor map has no option '", name,
                 "'; they are box, shape, strides, steps, type, format, swizzle, interleave, "
                 "l2_promotion, fill_with_nan and allow_overlap");
}

}  // namespace kbuild::tool
