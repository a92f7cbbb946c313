#pragma once

#include <memory>
#include <new>

#include "kbuild/kbuild.hpp"

namespace kbuild::detail {

using Keep = std::shared_ptr<const void>;

/// The library's one way into the public types' private parts.
struct Access {
  static Keep& keep(Owner& owner) { return *std::launder(reinterpret_cast<Keep*>(owner.storage_)); }
  static const Keep& keep(const Owner& owner) {
    return *std::launder(reinterpret_cast<const Keep*>(owner.storage_));
  }

  template <class T>
  static Shared<T> share(const std::shared_ptr<T>& target) {
    Shared<T> shared;
    shared.target_ = target.get();
    keep(shared.owner_) = target;
    return shared;
  }
  template <class T>
  static const Keep& keep(const Shared<T>& shared) {
    return keep(shared.owner_);
  }

  /// Makes a Kernel or a Signature.
  template <class Public, class State>
  static Public wrap(const std::shared_ptr<State>& state) {
    Public object;
    object.state_ = share(state);
    return object;
  }
  template <class Public>
  static auto* state(const Public& object) {
    return object.state_.get();
  }

  static LoaderState& loader_state(const Loader& loader) { return loader.state(); }
  static Device device(const Context& context) { return Device(context); }
  static StreamView stream(const Context* context, CUstream_st* handle, StreamState* state) {
    StreamView view;
    view.context_ = context;
    view.handle_ = handle;
    view.state_ = state;
    return view;
  }
  static StreamState* stream_state(const StreamView& stream) { return stream.state_; }
  /// Null where the object was moved from.
  template <class Public>
  static const Context* context(const Public& object) {
    return object.context_;
  }

  static auto describer(const Type& type) { return type.describe_; }
  template <class Public>
  static const auto& composite(const Public& argument) {
    return argument.composite_;
  }

  template <class Public>
  static auto& composite_to_set(Public& argument) {
    return argument.composite_;
  }

  static const ArgumentData& data(const Argument& argument) { return argument.data_; }
  static Argument argument(const ArgumentData& data) { return Argument(data); }
};

/// `what` is as in "the stream".
[[noreturn]] void fail_moved_from(std::string_view what);

template <class T>
T& require(T* target, std::string_view what) {
  if (target == nullptr) fail_moved_from(what);
  return *target;
}

}  // namespace kbuild::detail
