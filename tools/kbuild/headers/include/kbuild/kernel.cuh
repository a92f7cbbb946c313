#ifndef KBUILD_KERNEL_CUH
#define KBUILD_KERNEL_CUH

// Annotations, at namespace scope after the kernel:
//
//   KBUILD_KERNEL(saxpy, "(n, a, x[n], y[n]) block(256) grid(ceil_div(n, block.x))");
//   KBUILD_KERNEL_AS(sum_f32, "(in[n], out[1], n) block(256)", sum<float, 256>);
//   KBUILD_FAMILY(sum, "(in[n], out[1], n) block(Block)",
//                 "select(T: float, half) tune(Block: 128, 256)", sum<T, Block>);
//
// Under any other build they do nothing.

#ifndef __KBUILD__

#define KBUILD_KERNEL(kernel, contract) static_assert(true, "")
#define KBUILD_KERNEL_AS(name, contract, ...) static_assert(true, "")
#define KBUILD_FAMILY(name, contract, axes, ...) static_assert(true, "")

#else

#define KBUILD_KERNEL(kernel, contract) KBUILD_DETAIL_ANNOTATE("", contract, kernel)
#define KBUILD_KERNEL_AS(name, contract, ...) KBUILD_DETAIL_ANNOTATE(#name, contract, __VA_ARGS__)

// kbuild reads this text, and compiles the source again with an annotation for each variant.
#define KBUILD_FAMILY(name, contract, axes, ...)                             \
  extern "C++" {                                                             \
  static __device__ __attribute__((used, unused)) const char* kbuild_family( \
      ::kbuild::record::Tag<::kbuild::record::hash(#name #__VA_ARGS__, 1)>*, \
      ::kbuild::record::KbuildAnnotationLine<__LINE__>*) {                   \
    return __FILE__ "\n" #name "\n" #__VA_ARGS__ "\n" axes "\f" contract;    \
  }                                                                          \
  }                                                                          \
  static_assert(true, "")

// The function's mangled name carries the kernel and its resolved types, and its result the text.
// Overloading keeps annotations apart, as NVRTC has no __COUNTER__.
#define KBUILD_DETAIL_ANNOTATE(name, contract, ...)                                           \
  extern "C++" {                                                                              \
  static __device__ __attribute__((used, unused)) const char* kbuild_annotation(              \
      ::kbuild::record::Tag<::kbuild::record::hash(name, 1)>*,                                \
      ::kbuild::record::KbuildAnnotationLine<__LINE__>*, KBUILD_DETAIL_PARAMS(__VA_ARGS__) *, \
      KBUILD_DETAIL_ID(__VA_ARGS__) *) {                                                      \
    return __FILE__ "\n" name "\n" contract;                                                  \
  }                                                                                           \
  }                                                                                           \
  static_assert(true, "")

#define KBUILD_DETAIL_PARAMS(...) decltype(::kbuild::record::describe(__VA_ARGS__))
#define KBUILD_DETAIL_ID(...) \
  ::kbuild::record::Id<decltype(::kbuild::record::address(__VA_ARGS__)), __VA_ARGS__>

namespace kbuild {
namespace record {

using Size = decltype(sizeof 0);

template <Size>
struct Tag;
// kbuild knows this name, and keeps the number out of its cache keys.
template <int>
struct KbuildAnnotationLine;
template <class Pointer, Pointer kernel>
struct Id;
template <class T, Size pointee_size, Size pointee_align>
struct Param;
template <class... Ts>
struct Params {};

template <class T, class = Size>
struct Describe {
  using Type = Param<T, 0, 0>;
};
template <class T>
struct Describe<T*, decltype(sizeof(T[1]))> {
  using Type = Param<T*, sizeof(T), alignof(T)>;
};

template <class... Ts>
__device__ Params<typename Describe<Ts>::Type...> describe(void (*)(Ts...));
template <class Function>
__device__ Function* address(Function*);

__host__ __device__ constexpr Size hash(const char* text, Size seed) {
  return *text == 0 ? seed : hash(text + 1, seed * 1099511628211UL + static_cast<Size>(*text));
}

}  // namespace record
}  // namespace kbuild

#endif
#endif
