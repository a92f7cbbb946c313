// kbuild.h's launches, checks and variables.

#include <memory_resource>

#include "artifacts/text.hpp"
#include "c/calls.hpp"
#include "call/arguments.hpp"

using namespace kbuild;
using namespace kbuild::detail;

namespace {

using artifacts::cat;

Dim3 sizes_of(const kbuild_sizes& sizes) {
  if (sizes.count > 3)
    throw Error(ErrorCode::missing_geometry,
                cat("a kbuild_sizes has a count of ", sizes.count, ", but holds at most 3"));
  if (sizes.count == 0) return {};
  return {sizes.along[0], sizes.count > 1 ? sizes.along[1] : 1,
          sizes.count > 2 ? sizes.along[2] : 1};
}

kbuild_sizes sizes_of(const Dim3& sizes) {
  return {sizes.x.is_set() ? 3U : 0U, {sizes.x.value(), sizes.y.value(), sizes.z.value()}};
}

LaunchOptions options_of(const kbuild_launch_options* given) {
  if (given == nullptr) return {};
  return {
      sizes_of(given->grid),    sizes_of(given->block),
      sizes_of(given->cluster), given->has_shared_bytes != 0 ? Size(given->shared_bytes) : Size(),
      given->cooperative != 0,  given->programmatic != 0};
}

const Type& type_of(const kbuild_argument& given) {
  return *reinterpret_cast<const Type*>(non_null(given.type, "an argument's type"));
}

Argument buffer_of(const kbuild_argument& given, const StreamView* stream) {
  if (given.data == nullptr && given.type == nullptr) return nullptr;
  const bool has_count = given.count != KBUILD_UNKNOWN_COUNT;
  return claimed_buffer(reinterpret_cast<std::uintptr_t>(given.data),
                        has_count ? std::optional<std::uint64_t>(given.count) : std::nullopt,
                        type_of(given), given.kind == KBUILD_CONST_BUFFER, stream);
}

Argument argument_of(const kbuild_argument& given, const StreamView* stream) {
  switch (given.kind) {
    case KBUILD_INT: return given.integer;
    case KBUILD_UINT: return static_cast<std::uint64_t>(given.integer);
    case KBUILD_REAL: return given.real;
    case KBUILD_VALUE:
      return Argument::value(non_null(given.data, "a value's address"), type_of(given));
    case KBUILD_BUFFER:
    case KBUILD_CONST_BUFFER: return buffer_of(given, stream);
    default:
      throw Error(ErrorCode::argument_type, cat("an argument has the unknown kind ", given.kind,
                                                "; make it with kbuild_int() or the like"));
  }
}

/// On the stack, unless they are very many.
class Arguments {
 public:
  Arguments(const kbuild_argument* given, std::size_t count, const StreamView* stream) {
    list_.reserve(count);
    for (std::size_t i = 0; i < count; ++i)
      list_.push_back(argument_of(non_null(given, "the list of arguments")[i], stream));
  }
  std::span<const Argument> list() const { return list_; }

 private:
  std::array<std::byte, 64 * sizeof(Argument)> room_;
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::vector<Argument> list_ = std::pmr::vector<Argument>(&memory_);
};

}  // namespace

kbuild_error* kbuild_launch(const kbuild_kernel* kernel, const kbuild_launch_options* options,
                            CUstream_st* stream, const kbuild_argument* arguments, size_t count) {
  return guarded([&] {
    const StreamView view(stream);
    non_null(kernel, "the kernel")
        ->kernel.launch(options_of(options), view, Arguments(arguments, count, &view).list());
  });
}

kbuild_error* kbuild_launch_family(const kbuild_family* family, const kbuild_named_value* named,
                                   size_t named_count, const kbuild_launch_options* options,
                                   CUstream_st* stream, const kbuild_argument* arguments,
                                   size_t count) {
  return guarded([&] {
    std::array<std::byte, 16 * sizeof(NamedValue)> room;
    std::pmr::monotonic_buffer_resource memory(room.data(), room.size());
    std::pmr::vector<NamedValue> values(&memory);
    values.reserve(named_count);
    for (std::size_t i = 0; i < named_count; ++i) {
      const char* axis =
          non_null(non_null(named, "the list of named values")[i].axis, "an axis's name");
      values.push_back(named[i].text != nullptr ? NamedValue(axis, named[i].text)
                                                : NamedValue(axis, named[i].number));
    }
    const StreamView view(stream);
    non_null(family, "the family")
        ->family.launch(values, options_of(options), view,
                        Arguments(arguments, count, &view).list());
  });
}

kbuild_error* kbuild_check(const kbuild_signature* signature, const kbuild_launch_options* options,
                           const kbuild_argument* arguments, size_t count,
                           kbuild_launch_options* resolved) {
  return guarded([&] {
    const LaunchOptions launch =
        non_null(signature, "the signature")
            ->signature.check(options_of(options), Arguments(arguments, count, nullptr).list());
    if (resolved == nullptr) return;
    *resolved = {sizes_of(launch.grid),
                 sizes_of(launch.block),
                 sizes_of(launch.cluster),
                 launch.shared_bytes.value(),
                 1,
                 launch.cooperative ? 1 : 0,
                 launch.programmatic ? 1 : 0};
  });
}

kbuild_error* kbuild_read_variable(const kbuild_kernel* kernel, const char* name, void* bytes,
                                   size_t size, CUstream_st* stream) {
  return guarded([&] {
    const std::span host(static_cast<std::byte*>(non_null(bytes, "the value's address")), size);
    non_null(kernel, "the kernel")->kernel.read_variable(non_null(name, "the name"), host, stream);
  });
}

kbuild_error* kbuild_write_variable(const kbuild_kernel* kernel, const char* name,
                                    const void* bytes, size_t size, CUstream_st* stream) {
  return guarded([&] {
    const std::span host(static_cast<const std::byte*>(non_null(bytes, "the value's address")),
                         size);
    non_null(kernel, "the kernel")->kernel.write_variable(non_null(name, "the name"), host, stream);
  });
}
