#include "artifacts/zstd.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <memory>

#include "artifacts/text.hpp"

namespace kbuild::artifacts::zstd {
namespace {

using std::size_t;

void* library() {
  static void* const handle = dlopen("libzstd.so.1", RTLD_LAZY);
  return handle;
}

Problem missing() {
  return {"compressed packs need the library libzstd.so.1, which is not installed",
          Problem::Kind::no_library};
}

/// The arguments have the types that zstd.h and zdict.h declare. All of these are in zstd 1.0.
template <class Return, class... Args>
Return call(const char* name, Args... args) {
  return reinterpret_cast<Return (*)(Args...)>(dlsym(library(), name))(args...);
}

bool is_error(size_t result) { return call<unsigned>("ZSTD_isError", result) != 0; }

auto owned(void* object, const char* release) {
  const auto deleter = [release](void* held) { call<size_t>(release, held); };
  return std::unique_ptr<void, decltype(deleter)>(object, deleter);
}

}  // namespace

Result<std::string> train_dictionary(std::span<const std::string_view> samples) {
  // zstd advises about a hundredth of the samples, and no more than this.
  constexpr size_t largest = size_t{110} << 10;
  constexpr size_t smallest = size_t{16} << 10;
  if (library() == nullptr) return missing();
  std::string joined;
  std::vector<size_t> sizes;
  for (const std::string_view sample : samples) {
    joined += sample.substr(0, largest);
    sizes.push_back(std::min(sample.size(), largest));
  }
  std::string dictionary(std::clamp(joined.size() / 30, smallest, largest), '\0');
  const auto size = call<size_t>("ZDICT_trainFromBuffer", dictionary.data(), dictionary.size(),
                                 joined.data(), sizes.data(), static_cast<unsigned>(sizes.size()));
  dictionary.resize(is_error(size) ? 0 : size);
  return dictionary;
}

Result<std::vector<std::string>> compress(std::span<const std::string_view> items,
                                          std::string_view dictionary) {
  constexpr int level = 19;
  if (library() == nullptr) return missing();
  const auto context = owned(call<void*>("ZSTD_createCCtx"), "ZSTD_freeCCtx");
  const auto digested =
      owned(call<void*>("ZSTD_createCDict", dictionary.data(), dictionary.size(), level),
            "ZSTD_freeCDict");
  std::vector<std::string> frames;
  for (const std::string_view item : items) {
    std::string& frame = frames.emplace_back(call<size_t>("ZSTD_compressBound", item.size()), '\0');
    const auto size = call<size_t>("ZSTD_compress_usingCDict", context.get(), frame.data(),
                                   frame.size(), item.data(), item.size(), digested.get());
    if (is_error(size))
      return Problem{cat("zstd failed: ", call<const char*>("ZSTD_getErrorName", size))};
    frame.resize(size);
    frame.shrink_to_fit();
  }
  return frames;
}

Result<std::string> decompress(std::string_view frame, std::string_view dictionary,
                               size_t most_bytes) {
  if (library() == nullptr) return missing();
  const Problem invalid{"its checksum is right but it is not a whole zstd frame"};
  const auto size =
      call<unsigned long long>("ZSTD_getDecompressedSize", frame.data(), frame.size());
  // No block of 128 KiB takes less than 4 bytes, so a false size cannot claim memory.
  if (size > most_bytes || size > frame.size() << 15) return invalid;
  std::string bytes(size, '\0');
  const auto context = owned(call<void*>("ZSTD_createDCtx"), "ZSTD_freeDCtx");
  if (call<size_t>("ZSTD_decompress_usingDict", context.get(), bytes.data(), bytes.size(),
                   frame.data(), frame.size(), dictionary.data(), dictionary.size()) != size) {
    return invalid;
  }
  return bytes;
}

}  // namespace kbuild::artifacts::zstd
