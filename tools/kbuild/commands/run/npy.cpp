#include "commands/run/npy.hpp"

#include <algorithm>
#include <cstring>

#include "artifacts/encoding.hpp"
#include "call/numpy.hpp"

namespace kbuild::tool {
namespace {

using llvm::StringRef;

constexpr std::string_view magic = detail::npy_magic;
constexpr std::size_t max_dimensions = 64;
constexpr std::size_t max_header_bytes = std::size_t{1} << 20;

/// What follows `'key':` in the header, which is a Python dictionary.
StringRef field_of(StringRef header, std::string_view key) {
  std::size_t at = std::min(header.find(cat('\'', key, '\'')), header.find(cat('"', key, '"')));
  if (at == StringRef::npos) return {};
  StringRef rest = header.drop_front(at + key.size() + 2).ltrim();
  return rest.consume_front(":") ? rest.ltrim() : StringRef();
}

llvm::Error read_type(StringRef text, NpyArray& array) {
  if (text.consume_front("["))
    return failure("it is a structured array; save it as bytes, with a.view('V%d' % a.itemsize)");
  if (!text.consume_front("'") && !text.consume_front("\""))
    return failure("its header has no element type");
  const StringRef type = text.take_until([](char c) { return c == '\'' || c == '"'; });
  StringRef rest = type.ltrim("<>|=");
  array.big_endian = std::string_view(type).starts_with('>');
  array.kind = rest.empty() ? '?' : rest.front();
  if (array.kind == 'O')
    return failure(
        "it is an array of Python objects; convert it to numbers first, as with "
        "a.astype('float32')");
  if (!StringRef("biufcV").contains(array.kind) ||
      rest.drop_front().getAsInteger(10, array.item_size) || array.item_size == 0 ||
      array.item_size > max_header_bytes || (array.kind == 'c' && array.item_size % 2 != 0)) {
    return failure("its element type '", type.take_front(32).str(),
                   "' is not a number; convert it first, as with a.astype('float32')");
  }
  return llvm::Error::success();
}

llvm::Error read_shape(StringRef text, NpyArray& array) {
  if (!text.consume_front("(") || !text.contains(')')) return failure("its header has no shape");
  for (const std::string_view word : artifacts::split(text.split(')').first, ", ")) {
    // Python 2 wrote long integers with an L.
    if (array.shape.size() == max_dimensions ||
        StringRef(word).rtrim('L').getAsInteger(10, array.shape.emplace_back())) {
      return failure("its shape is not a list of at most ", max_dimensions, " sizes");
    }
  }
  return llvm::Error::success();
}

}  // namespace

Expected<NpyArray> NpyArray::parse(std::string_view file) {
  if (file.starts_with("PK"))
    return failure("it is a .npz archive; save one array with numpy.save");
  if (!file.starts_with(magic) || file.size() < 12)
    return failure("it is not a .npy file; save it with numpy.save");
  const int version = static_cast<unsigned char>(file[magic.size()]);
  if (version < 1 || version > 3)
    return failure("it has .npy format version ", version, ", and kbuild reads 1 to 3");
  const std::size_t start = version == 1 ? 10 : 12;
  const std::size_t size = version == 1 ? artifacts::read_at<std::uint16_t>(file, 8)
                                        : artifacts::read_at<std::uint32_t>(file, 8);
  if (size > std::min(file.size() - start, max_header_bytes))
    return failure("it ends inside its header, so it is truncated");

  const StringRef header = file.substr(start, size);
  NpyArray array;
  KBUILD_CHECK(read_type(field_of(header, "descr"), array));
  KBUILD_CHECK(read_shape(field_of(header, "shape"), array));
  StringRef order = field_of(header, "fortran_order");
  array.fortran_order = order.consume_front("True");
  if (!array.fortran_order && !order.consume_front("False"))
    return failure("its header does not give the order of the elements");

  std::size_t bytes = llvm::is_contained(array.shape, std::size_t{0}) ? 0 : array.item_size;
  bool overflows = false;
  for (const std::size_t length : array.shape)
    overflows = __builtin_mul_overflow(bytes, length, &bytes) || overflows;
  array.data = file.substr(start + size);
  if (overflows || bytes > array.data.size()) {
    return failure("its header claims ", array.shape.empty() ? "1" : join(array.shape, " x "), ' ',
                   array.type_name(), " elements, but it holds only ", array.data.size(),
                   " bytes, so it is truncated");
  }
  array.data = array.data.substr(0, bytes);
  return array;
}

void NpyArray::copy_to(std::span<std::byte> out) const {
  if (data.empty()) return;
  if (!fortran_order || shape.size() < 2) {
    std::memcpy(out.data(), data.data(), data.size());
  } else {
    for (std::size_t stored = 0; stored * item_size < data.size(); ++stored) {
      // The first axis varies fastest in the file, and slowest in the result.
      std::size_t index = 0;
      std::size_t rest = stored;
      for (const std::size_t length : shape) {
        index = index * length + rest % length;
        rest /= length;
      }
      std::memcpy(&out[index * item_size], &data[stored * item_size], item_size);
    }
  }
  const auto word = static_cast<std::ptrdiff_t>(kind == 'c' ? item_size / 2 : item_size);
  for (auto at = out.begin(); big_endian && kind != 'V' && at != out.end(); at += word)
    std::reverse(at, at + word);
}

std::string NpyArray::type_name() const {
  if (kind == 'b' && item_size == 1) return "bool";
  if (kind == 'V') return cat(kind, item_size);
  return cat(kind == 'c' ? "complex" : cat(kind), 8 * item_size);
}

}  // namespace kbuild::tool
