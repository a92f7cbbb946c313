// kbuild.h's errors, loaders, signatures and types.

#include "artifacts/text.hpp"
#include "c/calls.hpp"

using namespace kbuild;
using namespace kbuild::detail;

namespace {

/// Made ahead, as there may be no memory left to make it.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): nothing could run then
kbuild_error* const no_memory =
    new kbuild_error{Error(ErrorCode::out_of_memory, "the host is out of memory")};

Loader& loader_of(kbuild_loader* loader) {
  return loader != nullptr ? loader->loader : default_loader();
}

/// The result is NULL after a failure.
template <class T, class Make>
kbuild_error* made(T** result, Make make) noexcept {
  return guarded([&] {
    *non_null(result, "the place for the result") = nullptr;
    *result = make();
  });
}

const Parameter* parameter_at(const kbuild_signature* signature, size_t index) {
  return index < kbuild_parameter_count(signature) ? &signature->signature.parameters()[index]
                                                   : nullptr;
}

const kbuild_type* handle_of(const Type& type) {
  return reinterpret_cast<const kbuild_type*>(&type);
}

}  // namespace

kbuild_error* detail::caught_error() noexcept try {
  try {
    throw;
  } catch (const Error& error) {
    return new kbuild_error{error};
  } catch (const std::bad_alloc&) {
    return no_memory;
  } catch (const std::exception& error) {
    return new kbuild_error{Error(ErrorCode::unsupported, error.what())};
  }
} catch (const std::bad_alloc&) {
  return no_memory;
}

void detail::fail_null(const char* what) {
  throw Error(ErrorCode::null_pointer,
              artifacts::cat(what, " is NULL; see whether the call that made it failed"));
}

int kbuild_error_code(const kbuild_error* error) {
  return error != nullptr ? static_cast<int>(error->error.code()) : 0;
}
const char* kbuild_error_name(const kbuild_error* error) {
  return error != nullptr ? to_string(error->error.code()) : "";
}
const char* kbuild_error_message(const kbuild_error* error) {
  return error != nullptr ? error->error.what() : "";
}
void kbuild_error_free(kbuild_error* error) {
  if (error != no_memory) delete error;
}

kbuild_error* kbuild_loader_create(kbuild_loader** loader) {
  return made(loader, [] { return new kbuild_loader; });
}
void kbuild_loader_free(kbuild_loader* loader) { delete loader; }
kbuild_error* kbuild_add_search_path(kbuild_loader* loader, const char* place) {
  return guarded([&] { loader_of(loader).add_search_path(non_null(place, "the path")); });
}

kbuild_error* kbuild_load(kbuild_loader* loader, const char* name_or_path, kbuild_kernel** kernel) {
  return made(kernel, [&] {
    return new kbuild_kernel{loader_of(loader).load(non_null(name_or_path, "the name"))};
  });
}
kbuild_error* kbuild_load_bytes(kbuild_loader* loader, const void* bytes, size_t size,
                                kbuild_kernel** kernel) {
  return made(kernel, [&] {
    return new kbuild_kernel{loader_of(loader).load_bytes(
        {static_cast<const std::byte*>(non_null(bytes, "the artifact")), size})};
  });
}
void kbuild_kernel_free(kbuild_kernel* kernel) { delete kernel; }

kbuild_error* kbuild_load_family(kbuild_loader* loader, const char* name_or_path,
                                 kbuild_family** family) {
  return made(family, [&] {
    return new kbuild_family{loader_of(loader).load_family(non_null(name_or_path, "the name"))};
  });
}
void kbuild_family_free(kbuild_family* family) { delete family; }

kbuild_error* kbuild_load_signature(kbuild_loader* loader, const char* name_or_path,
                                    kbuild_signature** signature) {
  return made(signature, [&] {
    return new kbuild_signature{
        loader_of(loader).load_signature(non_null(name_or_path, "the name"))};
  });
}
void kbuild_signature_free(kbuild_signature* signature) { delete signature; }
const kbuild_signature* kbuild_kernel_signature(const kbuild_kernel* kernel) {
  return kernel != nullptr ? &kernel->signature : nullptr;
}

const char* kbuild_signature_name(const kbuild_signature* signature) {
  return signature != nullptr ? signature->signature.name().c_str() : nullptr;
}
const char* kbuild_signature_contract(const kbuild_signature* signature) {
  return signature != nullptr ? signature->signature.contract().c_str() : nullptr;
}
size_t kbuild_parameter_count(const kbuild_signature* signature) {
  return signature != nullptr ? signature->signature.parameters().size() : 0;
}
const char* kbuild_parameter_name(const kbuild_signature* signature, size_t index) {
  const Parameter* parameter = parameter_at(signature, index);
  return parameter != nullptr ? parameter->name.c_str() : nullptr;
}
const char* kbuild_parameter_type(const kbuild_signature* signature, size_t index) {
  const Parameter* parameter = parameter_at(signature, index);
  return parameter != nullptr ? parameter->type.c_str() : nullptr;
}
size_t kbuild_parameter_size(const kbuild_signature* signature, size_t index) {
  const Parameter* parameter = parameter_at(signature, index);
  return parameter != nullptr ? parameter->size : 0;
}
int kbuild_parameter_is_writable(const kbuild_signature* signature, size_t index) {
  const Parameter* parameter = parameter_at(signature, index);
  return parameter != nullptr && parameter->writable ? 1 : 0;
}

kbuild_error* kbuild_type_named(const char* name, const kbuild_type** type) {
  return made(type, [&] { return handle_of(Type::named(non_null(name, "the name"))); });
}
kbuild_error* kbuild_struct_type(const char* name, size_t size, size_t align,
                                 const kbuild_type** type) {
  return made(type,
              [&] { return handle_of(Type::named(non_null(name, "the name"), size, align)); });
}
