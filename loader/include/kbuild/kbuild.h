#ifndef KBUILD_KBUILD_H
#define KBUILD_KBUILD_H

/* kbuild for C99, and for any language that can call it. Link libkbuild_c.so.
 *
 * A call that can fail gives a kbuild_error, which is NULL on success. Any thread may use any
 * object. Strings last as long as the object that gave them. */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, readability-identifier-naming) */

typedef struct kbuild_error kbuild_error;
typedef struct kbuild_loader kbuild_loader;
typedef struct kbuild_kernel kbuild_kernel;
typedef struct kbuild_family kbuild_family;
typedef struct kbuild_signature kbuild_signature;
typedef struct kbuild_type kbuild_type;
struct CUstream_st;

/* ---- Errors */

/* The number and the name of a kbuild::ErrorCode, such as 206 and "extent". */
int kbuild_error_code(const kbuild_error* error);
const char* kbuild_error_name(const kbuild_error* error);
/* The cause and the next step. */
const char* kbuild_error_message(const kbuild_error* error);
/* Every function that frees also takes NULL. */
void kbuild_error_free(kbuild_error* error);

/* ---- Loading */

/* A loader holds what it has loaded. Where a call takes one, NULL means the program's own. */
kbuild_error* kbuild_loader_create(kbuild_loader** loader);
void kbuild_loader_free(kbuild_loader* loader);
/* A folder or a pack, in which names are looked up. */
kbuild_error* kbuild_add_search_path(kbuild_loader* loader, const char* place);

/* Takes pkg::mod::fn, or the path of a .bin. The kernel may outlive the loader. */
kbuild_error* kbuild_load(kbuild_loader* loader, const char* name_or_path, kbuild_kernel** kernel);
/* From the bytes of a .bin, which are copied. */
kbuild_error* kbuild_load_bytes(kbuild_loader* loader, const void* bytes, size_t size,
                                kbuild_kernel** kernel);
void kbuild_kernel_free(kbuild_kernel* kernel);

/* ---- Signatures, which need no GPU */

kbuild_error* kbuild_load_signature(kbuild_loader* loader, const char* name_or_path,
                                    kbuild_signature** signature);
void kbuild_signature_free(kbuild_signature* signature);
/* It belongs to the kernel, and is not freed. */
const kbuild_signature* kbuild_kernel_signature(const kbuild_kernel* kernel);

const char* kbuild_signature_name(const kbuild_signature* signature);
const char* kbuild_signature_contract(const kbuild_signature* signature);
size_t kbuild_parameter_count(const kbuild_signature* signature);
/* These give NULL or 0 for an index past the last. */
const char* kbuild_parameter_name(const kbuild_signature* signature, size_t index);
const char* kbuild_parameter_type(const kbuild_signature* signature, size_t index);
size_t kbuild_parameter_size(const kbuild_signature* signature, size_t index);
/* 1 for a pointer to something that is not const. */
int kbuild_parameter_is_writable(const kbuild_signature* signature, size_t index);

/* ---- Arguments */

/* A scalar or vector type, such as "f32", "bf16" or "float4". Types last until exit. */
kbuild_error* kbuild_type_named(const char* name, const kbuild_type** type);
/* A struct or an enum, by its qualified name in the kernel's source. */
kbuild_error* kbuild_struct_type(const char* name, size_t size, size_t align,
                                 const kbuild_type** type);

enum { KBUILD_INT = 1, KBUILD_UINT, KBUILD_REAL, KBUILD_VALUE, KBUILD_BUFFER, KBUILD_CONST_BUFFER };

/* The length of a buffer of which only the allocation is known. */
#define KBUILD_UNKNOWN_COUNT SIZE_MAX

/* The functions below make these. */
typedef struct kbuild_argument {
  int32_t kind;
  int64_t integer;
  double real;
  const void* data;        /* a value's bytes on the host, or a buffer's address on the device */
  size_t count;            /* a buffer's elements */
  const kbuild_type* type; /* of a value, or of a buffer's elements */
} kbuild_argument;

static inline kbuild_argument kbuild_int(int64_t value) {
  const kbuild_argument argument = {KBUILD_INT, value, 0, NULL, 0, NULL};
  return argument;
}
static inline kbuild_argument kbuild_uint(uint64_t value) {
  const kbuild_argument argument = {KBUILD_UINT, (int64_t)value, 0, NULL, 0, NULL};
  return argument;
}
static inline kbuild_argument kbuild_real(double value) {
  const kbuild_argument argument = {KBUILD_REAL, 0, value, NULL, 0, NULL};
  return argument;
}
static inline kbuild_argument kbuild_value(const void* bytes, const kbuild_type* type) {
  const kbuild_argument argument = {KBUILD_VALUE, 0, 0, bytes, 0, type};
  return argument;
}
static inline kbuild_argument kbuild_buffer(void* address, size_t count,
                                            const kbuild_type* element) {
  const kbuild_argument argument = {KBUILD_BUFFER, 0, 0, address, count, element};
  return argument;
}
static inline kbuild_argument kbuild_const_buffer(const void* address, size_t count,
                                                  const kbuild_type* element) {
  const kbuild_argument argument = {KBUILD_CONST_BUFFER, 0, 0, address, count, element};
  return argument;
}
static inline kbuild_argument kbuild_null(void) { return kbuild_buffer(NULL, 0, NULL); }

/* ---- Launching */

/* One to three sizes. With a count of 0, they come from the contract. */
typedef struct kbuild_sizes {
  uint32_t count;
  int64_t along[3];
} kbuild_sizes;

typedef struct kbuild_launch_options {
  kbuild_sizes grid, block, cluster;
  int64_t shared_bytes; /* it counts only if has_shared_bytes is not 0 */
  int32_t has_shared_bytes, cooperative, programmatic;
} kbuild_launch_options;

/* Checks the call, and launches it on a cudaStream_t or CUstream. The options may be NULL. */
kbuild_error* kbuild_launch(const kbuild_kernel* kernel, const kbuild_launch_options* options,
                            struct CUstream_st* stream, const kbuild_argument* arguments,
                            size_t count);
/* The checks that need no device. `resolved`, unless NULL, gets the contract's geometry. */
kbuild_error* kbuild_check(const kbuild_signature* signature, const kbuild_launch_options* options,
                           const kbuild_argument* arguments, size_t count,
                           kbuild_launch_options* resolved);

/* A __device__, __constant__ or __managed__ variable that the kernel uses. The size must be the
 * variable's. These return once the copy is done. */
kbuild_error* kbuild_read_variable(const kbuild_kernel* kernel, const char* name, void* bytes,
                                   size_t size, struct CUstream_st* stream);
kbuild_error* kbuild_write_variable(const kbuild_kernel* kernel, const char* name,
                                    const void* bytes, size_t size, struct CUstream_st* stream);

/* ---- Families */

/* Takes a KBUILD_FAMILY's pkg::mod::fn, or out_dir/pkg/mod__fn. It may outlive the loader. */
kbuild_error* kbuild_load_family(kbuild_loader* loader, const char* name_or_path,
                                 kbuild_family** family);
void kbuild_family_free(kbuild_family* family);

/* The value wanted along a select axis, as in {"D", 64, NULL} or {"Sum", 0, "f32"}. */
typedef struct kbuild_named_value {
  const char* axis;
  int64_t number;
  const char* text; /* a type or an enumerator; NULL for a number */
} kbuild_named_value;

/* Chooses a variant, and launches it as kbuild_launch does. */
kbuild_error* kbuild_launch_family(const kbuild_family* family, const kbuild_named_value* named,
                                   size_t named_count, const kbuild_launch_options* options,
                                   struct CUstream_st* stream, const kbuild_argument* arguments,
                                   size_t count);

/* NOLINTEND(modernize-use-using, readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
