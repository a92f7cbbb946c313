#pragma once

#include "kbuild/detail/visibility.hpp"

// What CUDA's handle types point to, so that no CUDA header is needed: CUstream and cudaStream_t
// are both CUstream_st*.
struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraphExec_st;
struct CUstream_st;

namespace kbuild::detail {

struct Access;
struct Allocation;
struct Context;
struct FamilyState;
struct KernelState;
struct LoaderState;
struct SignatureState;
struct StreamState;

/// A std::shared_ptr<const void>, out of sight because <memory> would add half to the time that
/// including kbuild takes.
class KBUILD_API Owner {
 public:
  Owner() noexcept;
  Owner(const Owner& other) noexcept;
  Owner(Owner&& other) noexcept;
  Owner& operator=(Owner other) noexcept;
  ~Owner();

 private:
  friend Access;
  alignas(void*) unsigned char storage_[2 * sizeof(void*)];
};

/// A pointer that keeps its target alive, and is null once moved from.
template <class T>
class Shared {
 public:
  Shared() = default;
  Shared(const Shared&) = default;
  Shared(Shared&& other) noexcept
      : target_(other.target_), owner_(static_cast<Owner&&>(other.owner_)) {
    other.target_ = nullptr;
  }
  Shared& operator=(Shared other) noexcept {
    target_ = other.target_;
    owner_ = static_cast<Owner&&>(other.owner_);
    return *this;
  }
  ~Shared() = default;

  T* get() const noexcept { return target_; }

 private:
  friend Access;
  T* target_ = nullptr;
  Owner owner_;
};

}  // namespace kbuild::detail
