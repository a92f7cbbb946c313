#include "run/arguments.hpp"

#include <llvm/ADT/StringExtras.h>

#include <cstring>
#include <random>

#include "for_tool.hpp"
#include "run/elements.hpp"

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

/// `random` is uniform in [-1, 1) for floating point, and in [0, 100) for integers.
Tensor generate(const std::string& pattern, const Output& layout, std::uint64_t seed) {
  Tensor tensor(*layout.type, *layout.shape);
  if (pattern == "zeros") return tensor;
  const NumberType& lane = *NumberType::of(*Lanes::of(*layout.type).lane);
  const bool is_random = pattern == "random";
  const bool is_iota = pattern == "iota";
  std::mt19937_64 random(seed);  // its sequence is the same everywhere, unlike the distributions'
  for (std::uint64_t i = 0; i < tensor.bytes().size() / lane.type.size(); ++i) {
    const std::uint64_t number = is_random ? random() : (is_iota ? i : 1);
    store(lane, is_random ? number % 100 : number,
          is_random ? static_cast<double>(number >> 40) * 0x1p-23 - 1 : static_cast<double>(number),
          &tensor.bytes()[i * lane.type.size()]);
  }
  return tensor;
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
  return llvm::StringRef(text).endswith_insensitive(".npy") ||
         llvm::StringRef(text).endswith_insensitive(".npz") ||
         text.find('/') != std::string_view::npos;
}

}  // namespace

Expected<Tensor> read_tensor(std::string_view text, const Type& wanted) {
  if (!is_array_file(text)) return parse_list(text, wanted);
  const ArrayFile file = KBUILD_TRY(ArrayFile::open(std::string(text)));
  return file.read(file.layout_as(wanted));
}

std::string parameter_name(const Signature& signature, std::size_t position) {
  const std::string& name = signature.parameters()[position].name;
  return name.empty() ? cat("arg", position + 1) : name;
}

Expected<std::size_t> find_parameter(const Signature& signature, std::string_view name) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < signature.parameters().size(); ++i) {
    names.push_back(parameter_name(signature, i));
    if (names.back() == name) return i;
  }
  return usage_error(signature.to_string(), " has no parameter '", name,
                     names.empty() ? "'" : "'; they are " + join(names, ", "));
}

Expected<CallArguments> CallArguments::parse(const Signature& signature,
                                             const std::vector<std::string>& words,
                                             std::uint64_t seed) {
  std::vector<std::optional<std::string_view>> texts(signature.parameters().size());
  std::vector<std::string_view> positional;
  for (const std::string_view word : words) {
    const std::string_view name = word.substr(0, word.find('='));
    if (name == word || !llvm::all_of(name, artifacts::is_word_char)) {
      positional.push_back(word);
      continue;
    }
    auto& text = texts[KBUILD_TRY(find_parameter(signature, name))];
    if (text) return usage_error(name, " is given twice");
    text = word.substr(name.size() + 1);
  }
  CallArguments arguments;
  std::string faults;
  auto next = positional.begin();
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (!texts[i] && next != positional.end()) texts[i] = *next++;
    llvm::Error error = texts[i] ? arguments.add(signature, i, *texts[i], seed + 1000003 * i)
                                 : failure("it is missing");
    if (error)
      faults += cat("\n  argument ", i + 1, " (", parameter_name(signature, i),
                    "): ", toString(std::move(error)));
  }
  if (next != positional.end())
    faults += cat("\n  the kernel takes ", counted(texts.size(), "argument"), ", but the call has ",
                  words.size());
  if (!faults.empty()) return failure("cannot launch ", signature.to_string(), faults);
  return arguments;
}

llvm::Error CallArguments::add(const Signature& signature, std::size_t position,
                               std::string_view text, std::uint64_t seed) {
  const detail::SignatureState& state = *detail::Access::state(signature);
  const Type& type = *state.slots[position].type;
  fills_.emplace_back();
  if (text == "null") {
    described_.emplace_back(nullptr);
    return llvm::Error::success();
  }
  const artifacts::ParamKind kind = state.info.params[position].kind;
  if (kind != artifacts::ParamKind::pointer)
    return add_value(type, kind == artifacts::ParamKind::enumeration, text);
  if (text.substr(0, text.find(':')) == "out" && !state.slots[position].writable) {
    return failure("the kernel only reads it, so it needs data and cannot be 'out'");
  }
  return add_buffer(type.size() != 0 ? type : Type::of<std::uint8_t>(), text, seed);
}

llvm::Error CallArguments::add_buffer(const Type& element, std::string_view text,
                                      std::uint64_t seed) {
  const std::string pattern(text.substr(0, text.find(':')));
  if (is_array_file(text)) {
    const ArrayFile file = KBUILD_TRY(ArrayFile::open(std::string(text)));
    described_.emplace_back(file.layout_as(element));
    fills_.back() = [file](const Output& layout) { return file.read(layout); };
  } else if (pattern == "out" || pattern == "zeros" || pattern == "ones" || pattern == "iota" ||
             pattern == "random") {
    if (pattern != "out" && pattern != "zeros" && Lanes::of(element).lane == nullptr) {
      return failure(element.name(), " is not made of numbers, so it cannot be '", pattern,
                     "'; use zeros, or a .npy file");
    }
    Output layout{.type = &element};
    if (pattern != text) layout.shape = KBUILD_TRY(parse_shape(text.substr(pattern.size() + 1)));
    described_.emplace_back(layout);
    if (pattern != "out")
      fills_.back() = [pattern, seed](const Output& sized) {
        return generate(pattern, sized, seed);
      };
  } else {
    auto list = parse_list(text, element);
    if (!list)
      return failure(toString(list.takeError()),
                     "; a buffer is a .npy file, a list, zeros, ones, iota, random, out or null");
    described_.emplace_back(Output{list->shape(), &element});
    fills_.back() = [tensor = std::move(*list)](const Output&) { return tensor; };
  }
  return llvm::Error::success();
}

llvm::Error CallArguments::add_value(const Type& type, bool is_enum, std::string_view text) {
  const Type* given = &type;
  if (is_array_file(text)) {
    const ArrayFile file = KBUILD_TRY(ArrayFile::open(std::string(text)));
    const Output layout = file.layout_as(type);
    if (llvm::any_of(*layout.shape, [](std::size_t size) { return size != 1; })) {
      return failure("the kernel takes one ", type.name(), ", but ", text, " holds ",
                     join(*layout.shape, " x "));
    }
    given = layout.type;
    values_.push_back(file.read(layout));
  } else if (is_enum && type.size() <= 8) {
    const Type& number = Type::named(cat(text.starts_with('-') ? 'i' : 'u', 8 * type.size()));
    values_.push_back(KBUILD_TRY(parse_list(text, number)));
  } else {
    values_.push_back(KBUILD_TRY(parse_list(text, type)));
  }
  if (values_.back().size() != 1)
    return failure("the kernel takes one ", type.name(), ", but '", text, "' is ",
                   values_.back().size());
  described_.emplace_back(Argument::value(values_.back().bytes().data(), *given));
  return llvm::Error::success();
}

HostArguments CallArguments::with_data(const ValidatedCall& call) const {
  HostArguments arguments = described_;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (fills_[i]) arguments[i] = fills_[i](*call.buffers[i]);
  }
  return arguments;
}

}  // namespace kbuild::tool
