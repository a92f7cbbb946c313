#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "support/error.hpp"

namespace kbuild::tool {

/// A value made by the first thread that needs it. A failure is remembered too.
template <class T>
class Lazy {
 public:
  template <class Make>
  Expected<T*> get(Make make) {
    std::call_once(once_, [&] {
      if (Expected<T> made = make()) {
        value_.emplace(std::move(*made));
      } else {
        error_ = toString(made.takeError());
      }
    });
    if (!value_) return failure(error_);
    return &*value_;
  }

 private:
  std::once_flag once_;
  std::optional<T> value_;
  std::string error_;
};

/// A map that threads share, whose values are made on first use and never move.
template <class T>
class SharedMap {
 public:
  T& operator[](const std::string& key) {
    const std::lock_guard lock(mutex_);
    return values_[key];
  }

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, T> values_;
};

/// A `SharedMap` whose values are each computed once.
template <class T>
class Memo {
 public:
  template <class Make>
  const T& get(const std::string& key, Make make) {
    // `call_once` would make a system call for each value, and a build looks at thousands of paths.
    auto& [mutex, value] = slots_[key];
    const std::lock_guard lock(mutex);
    if (!value) value.emplace(make());
    return *value;
  }

 private:
  SharedMap<std::pair<std::mutex, std::optional<T>>> slots_;
};

}  // namespace kbuild::tool
