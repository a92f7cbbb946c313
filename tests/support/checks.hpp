#pragma once

#include <doctest/doctest.h>

#include <kbuild/error.hpp>
#include <ostream>
#include <string>
#include <string_view>

#define CHECK_HAS(text, part) \
  CHECK_MESSAGE(std::string_view(text).find(part) != std::string_view::npos, std::string(text))

/// The statement throws a kbuild::Error of this code, whose message has `part` in it.
#define CHECK_ERROR(expected, part, ...)                                                           \
  try {                                                                                            \
    __VA_ARGS__;                                                                                   \
    FAIL_CHECK("nothing was thrown");                                                              \
  } catch (const kbuild::Error& thrown) {                                                          \
    CHECK_MESSAGE(std::string(to_string(thrown.code())) == #expected, std::string(thrown.what())); \
    CHECK_HAS(thrown.what(), part);                                                                \
  }
