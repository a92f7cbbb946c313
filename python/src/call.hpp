#pragma once

#include <memory_resource>

#include "arrays.hpp"
#include "call/kernels.hpp"
#include "structs.hpp"
#include "tensor_maps.hpp"

namespace kbuild::python {

/// A call's keywords, beside the kernel's parameters.
enum class Option : std::uint8_t {
  grid,
  block,
  cluster,
  shared_bytes,
  stream,
  cooperative,
  programmatic,
  axis  ///< a family has read it already
};

/// A kernel that the driver first sees when it is used.
struct Loaded {
  static Loaded from(Loader& loader, const std::string& name_or_path);

  Signature signature;
  Kernel kernel;
};

/// The C++ side of a kbuild.Kernel.
struct Callable {
  /// `keywords` maps each to a parameter's position, or to -1 - its `Option`.
  Callable(const Loaded& its_loaded, nb::dict its_keywords);

  Loaded loaded;
  const detail::SignatureState& signature;
  nb::dict keywords;
  std::unique_ptr<const Leaves> leaves;  ///< null unless it takes a struct
};

/// One call from Python, turned into arguments. It borrows the values.
class PythonCall {
 public:
  /// Without `is_real`, arrays only describe buffers, and may be anywhere.
  PythonCall(const Callable& callable, nb::handle args, nb::handle kwargs, bool is_real);

  void launch() { launch(callable_.loaded.kernel); }
  /// The kernel has the parameters of the callable's.
  void launch(const Kernel& kernel);
  LaunchOptions check();

  /// Whether a variant with the same parameters may still read the values otherwise.
  bool depends_on_variant() const { return callable_.leaves || (extras_ && extras_->has_map); }
  /// The call as a family sees it, if its structs can be written. It uses up a call with structs.
  std::optional<detail::Request> request(std::span<const NamedValue> named);

 private:
  /// An array that is read through `__dlpack__`, which must be told the stream.
  struct SlowArray {
    std::size_t input;
    nb::object array;
    detail::Slot slot;
    const HeldTensorMap* map;  ///< null unless it is a tensor map's
    std::optional<Exported> exported;
  };

  struct TorchArray {
    nb::handle array;
    bool is_written;
    std::optional<TorchTensor> tensor;  ///< where it was read quickly
  };

  /// What few calls need.
  struct Extras {
    std::vector<SlowArray> slow_arrays;
    std::vector<nb::object> kept;
    detail::StructArguments structs;
    std::vector<Fault> faults;
    detail::OtherStreams other_streams;
    bool has_map = false;
  };

  void take_keyword(nb::handle name, nb::handle value, std::span<PyObject*> values);
  void set_option(Option option, nb::handle value);
  void take(std::size_t input, nb::handle value);
  Argument convert(std::size_t input, nb::handle value);
  Argument convert_rarely(std::size_t input, nb::handle value);
  /// Nothing where the array must be read slowly.
  std::optional<Argument> read_quickly(const ArrayType& type, const detail::Slot& slot,
                                       nb::handle array);
  Argument take_map(std::size_t input, const HeldTensorMap& held);
  void note_stream(void* handle, const ArrayType& type);
  Argument take_struct(std::size_t param, nb::handle value);
  void read_slow_arrays();
  void note_stream_of(nb::handle array);
  void take_exported(const SlowArray& slow);
  /// Gives whether PyTorch now keeps its tensors' memory for the stream that the call named.
  bool tell_torch();
  StreamView stream();

  /// Notes what `work` refuses, under the input's name.
  template <class Work>
  void blaming(std::size_t input, Work work);
  void refuse(std::size_t input, const Refusal& refusal);
  void stop_at_faults();
  void set(std::size_t input, const Argument& argument);
  Extras& extras();

  const Callable& callable_;
  const detail::SignatureState& signature_;  // with every member as an input
  bool is_real_;
  std::array<std::byte, 3072> room_;
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::vector<Argument> args_ = std::pmr::vector<Argument>(&memory_);
  std::optional<LaunchOptions> options_;
  std::optional<int> device_;
  std::optional<void*> stream_;
  nb::handle named_stream_;
  const DLPackExchangeAPI* asked_ = nullptr;  // the latest to have told its stream
  std::pmr::vector<TorchArray> torch_arrays_ = std::pmr::vector<TorchArray>(&memory_);
  std::unique_ptr<Extras> extras_;
};

}  // namespace kbuild::python
