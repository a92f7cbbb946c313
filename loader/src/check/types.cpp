#include "kbuild/types.hpp"

#include <cxxabi.h>

#include <map>
#include <mutex>
#include <tuple>

#include "artifacts/canonical.hpp"
#include "artifacts/encoding.hpp"
#include "artifacts/text.hpp"
#include "kbuild/error.hpp"

namespace kbuild {

Type::Type(std::string_view name, std::size_t size, std::size_t align)
    : key_(artifacts::Hash::of(artifacts::encode(std::string(name), size, align)).low),
      size_(size),
      align_(align),
      name_(name) {}

const Type& Type::named(std::string_view name, std::size_t size, std::size_t align) {
  struct Registry {
    std::mutex mutex;
    std::map<std::tuple<std::string, std::size_t, std::size_t>, std::optional<Type>> types;
  };
  static Registry& registry = *new Registry;

  align = std::max<std::size_t>(align, 1);
  const std::lock_guard lock(registry.mutex);
  auto& [key, type] = *registry.types.try_emplace({std::string(name), size, align}).first;
  if (!type) type = Type(std::get<std::string>(key), size, align);
  return *type;
}

const Type& Type::named(std::string_view name) {
  const auto layout = artifacts::known_layout(name);
  if (layout) return named(name, layout->size, layout->align);
  throw Error(ErrorCode::element_type,
              artifacts::cat('\'', name, "' is not a built-in type such as i32, u8, f32 or bf16\n",
                             "  give the size and alignment of any other"));
}

const Type& Type::from_mangled(const char* pointer, std::size_t size, std::size_t align) {
  const artifacts::TermPtr type = artifacts::parse_mangled_type(pointer);
  return named(type ? artifacts::canonical(*type->parts.at(0)) : pointer, size, align);
}

const char* Type::name_of_caught() { return abi::__cxa_current_exception_type()->name(); }

}  // namespace kbuild
