#pragma once

#include <list>
#include <memory_resource>

#include "arrays.hpp"
#include "call/dimensions.hpp"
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
  read_only,  ///< an operator's: the paths of pointers that the kernel is known not to write
  axis        ///< a family has read it already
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
  nb::dict keywords;
  std::unique_ptr<Leaves> leaves;           ///< null unless it takes a struct
  const detail::SignatureState& signature;  ///< with every member as an input
  std::vector<nb::str> paths;               ///< by input
  bool reads_shapes;                        ///< also where no integer is left out
};

/// What a call's values have become.
struct Reading {
  std::vector<Argument> args;
  detail::StructArguments structs;
  std::optional<LaunchOptions> options;
};

/// One call from Python, turned into arguments. It borrows the values.
class PythonCall final : MemberSink {
 public:
  /// Without `is_real`, arrays only describe buffers, and may be anywhere.
  PythonCall(const Callable& callable, nb::handle args, nb::handle kwargs, bool is_real);

  /// `variant` is the callable, or has its parameters.
  void launch(const Callable& variant);
  LaunchOptions check();
  /// Uses the call up.
  Reading take_reading();

  /// Whether a variant with the same parameters may still read the values otherwise.
  bool depends_on_variant() const { return callable_.leaves || (extras_ && extras_->has_map); }
  /// The call as a family sees it, if its structs can be written. It uses up a call with structs.
  std::optional<detail::Request> request(std::span<const NamedValue> named);

 private:
  /// Where an array goes. It is its input's argument, unless it is in a map or a table.
  struct Target {
    std::size_t input;
    const HeldTensorMap* map = nullptr;
    std::uint64_t* entry = nullptr;
  };

  /// An array that is read through `__dlpack__`, which must be told the stream.
  struct SlowArray {
    Target target;
    nb::object array;
    detail::Slot slot;
    std::optional<Exported> exported;
  };

  /// A list of arrays, for a pointer to pointers.
  struct Table {
    std::size_t input;
    std::int64_t length;
    std::vector<std::uint64_t> addresses;
    Buffer<std::uint64_t> on_device;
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
    std::list<Table> tables;
    std::vector<const Part*> accessors;
    detail::StructArguments structs;
    std::vector<Fault> faults;
    detail::OtherStreams other_streams;
    bool has_map = false;
  };

  void take_keyword(nb::handle name, nb::handle value, std::span<PyObject*> values);
  void set_option(Option option, nb::handle value);
  void take(std::size_t input, nb::handle value);
  void take_member(std::size_t input, nb::handle value) override;
  Argument convert(std::size_t input, nb::handle value);
  Argument convert_rarely(std::size_t input, nb::handle value);
  Argument take_struct(std::size_t param, nb::handle value);
  bool reads_shapes() const { return callable_.reads_shapes || !left_out_.empty(); }
  void find_dimensions();
  void check_shapes(const detail::SignatureState& signature);
  detail::Inputs inputs() const;

  // call_arrays.cpp has these.
  /// Nothing where the array must be read slowly, or goes into a map or a table.
  std::optional<Argument> take_array(const Target& target, const detail::Slot& slot,
                                     const ArrayType& type, nb::handle array);
  std::optional<Argument> read_quickly(const Target& target, const detail::Slot& slot,
                                       const ArrayType& type, nb::handle array);
  std::optional<Argument> place(const Target& target, const detail::Slot& slot,
                                const DLTensor& tensor, const Argument& buffer);
  Argument take_map(std::size_t input, const HeldTensorMap& held);
  Argument take_table(std::size_t input, nb::handle arrays);
  void take_accessor(const Part& accessor, nb::handle array) override;
  void fill_accessor(const Part& accessor);
  void upload_tables(const StreamView& view);
  void note_stream(void* handle, const ArrayType& type);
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
  nb::handle read_only_;
  std::array<std::byte, 4096> room_;
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::vector<Argument> args_ = std::pmr::vector<Argument>(&memory_);
  std::optional<LaunchOptions> options_;
  std::optional<int> device_;
  std::optional<void*> stream_;
  nb::handle named_stream_;
  const DLPackExchangeAPI* asked_ = nullptr;  // the latest to have told its stream
  std::pmr::vector<TorchArray> torch_arrays_ = std::pmr::vector<TorchArray>(&memory_);
  std::pmr::vector<std::size_t> left_out_ = std::pmr::vector<std::size_t>(&memory_);
  std::pmr::vector<detail::ShapedArray> shapes_ = std::pmr::vector<detail::ShapedArray>(&memory_);
  std::unique_ptr<Extras> extras_;
};

template <class Work>
[[gnu::always_inline]] inline void PythonCall::blaming(std::size_t input, Work work) {
  try {
    work();
  } catch (const Refusal& refusal) {
    refuse(input, refusal);
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    refuse(input, {ErrorCode::argument_type, nb::str(error.value()).c_str()});
  }
}

/// Any integer of Python's or NumPy's.
std::int64_t size_of(nb::handle value);

}  // namespace kbuild::python
