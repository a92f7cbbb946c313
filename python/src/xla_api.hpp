#pragma once

// The part of XLA's foreign function interface (xla/ffi/api/c_api.h) that a handler needs. It is
// declared here, as building would otherwise need jaxlib. The tests hold it against that header.

#include <cstddef>
#include <cstdint>

namespace kbuild::python::xla {

inline constexpr int metadata_extension = 1;
inline constexpr int invalid_argument = 3;

struct Extension {
  std::size_t struct_size;
  int type;
  Extension* next;
};

struct Version {
  std::size_t struct_size;
  Extension* extensions;
  int major_version, minor_version;
};

struct Metadata {
  std::size_t struct_size;
  Version version;
  std::uint32_t traits;
};

/// With this, a call only asks the handler about itself.
struct MetadataExtension {
  Extension base;
  Metadata* metadata;
};

struct NewError {
  std::size_t struct_size;
  Extension* extensions;
  const char* message;
  int code;
};

struct StreamQuery {
  std::size_t struct_size;
  Extension* extensions;
  void* context;
  void* stream;
};

struct Api {
  std::size_t struct_size;
  Extension* extensions;
  Version version;
  const void* internal;
  void* (*create_error)(NewError*);
  void* unused[3];
  void* (*get_stream)(StreamQuery*);
};

struct Array {
  std::size_t struct_size;
  Extension* extensions;
  int dtype;
  void* data;
};

struct Arrays {
  std::size_t struct_size;
  Extension* extensions;
  std::int64_t count;
  int* kinds;
  Array** items;
};

struct Text {
  const char* data;
  std::size_t size;
};

/// kbuild's calls have just one, which is text.
struct Attributes {
  std::size_t struct_size;
  Extension* extensions;
  std::int64_t count;
  int* kinds;
  Text** names;
  Text** values;
};

struct CallFrame {
  std::size_t struct_size;
  Extension* extensions;
  const Api* api;
  void* context;
  int stage;
  Arrays operands;
  Arrays results;
  Attributes attributes;
};

}  // namespace kbuild::python::xla
