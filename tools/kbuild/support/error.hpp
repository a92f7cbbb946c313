#pragma once

#include <llvm/Support/Error.h>

#include <string>

#include "artifacts/text.hpp"

/// The value of an llvm::Expected; its error leaves the calling function. Leaving a braced
/// initializer does not destroy the members before it, so those must own nothing.
#define KBUILD_TRY(...) KBUILD_TRY_AS(KBUILD_NAMED(__COUNTER__), __VA_ARGS__)
#define KBUILD_NAMED(number) KBUILD_PASTE(number)
#define KBUILD_PASTE(number) kbuild_expected_##number
#define KBUILD_TRY_AS(name, ...)            \
  __extension__({                           \
    auto name = (__VA_ARGS__);              \
    if (!(name)) return (name).takeError(); \
    ::kbuild::tool::take_value(name);       \
  })

/// An llvm::Error leaves the calling function.
#define KBUILD_CHECK(...)                                              \
  do {                                                                 \
    if (llvm::Error kbuild_error = (__VA_ARGS__)) return kbuild_error; \
  } while (false)

namespace kbuild::tool {

using artifacts::cat;
using artifacts::counted;
using artifacts::join;
using llvm::Expected;

// StringRef has these under other names before LLVM 16 than after 18.
inline bool starts_with(std::string_view text, std::string_view start) {
  return text.starts_with(start);
}
inline bool ends_with(std::string_view text, std::string_view end) { return text.ends_with(end); }

template <class T>
T take_value(Expected<T>& expected) {
  return std::move(*expected);
}

template <class... Parts>
llvm::Error failure(const Parts&... parts) {
  return llvm::make_error<llvm::StringError>(cat(parts...), llvm::inconvertibleErrorCode());
}

/// A fault in how the tool was called, which exits with status 2.
class UsageError : public llvm::ErrorInfo<UsageError, llvm::StringError> {
 public:
  explicit UsageError(const std::string& message)
      : ErrorInfo(message, llvm::inconvertibleErrorCode()) {}
  static inline char ID = 0;
};

/// The machine kept a program from finishing: its time, memory or disk ran out. The input is not at
/// fault, so another form of it would fare no better.
class Hindered : public llvm::ErrorInfo<Hindered, llvm::StringError> {
 public:
  explicit Hindered(const std::string& message)
      : ErrorInfo(message, llvm::inconvertibleErrorCode()) {}
  static inline char ID = 0;
};

/// The system has ended a process, most likely for lack of memory.
class Killed : public llvm::ErrorInfo<Killed, Hindered> {
 public:
  using ErrorInfo::ErrorInfo;
  static inline char ID = 0;
};

template <class... Parts>
llvm::Error hindered(const Parts&... parts) {
  return llvm::make_error<Hindered>(cat(parts...));
}

template <class... Parts>
llvm::Error usage_error(const Parts&... parts) {
  return llvm::make_error<UsageError>(cat(parts...));
}

}  // namespace kbuild::tool
