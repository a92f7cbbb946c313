#include "shortcuts.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <cstring>
#include <memory>
#include <unordered_map>

#include "arrays.hpp"

namespace kbuild::python {
namespace {

constexpr std::size_t most_shortcuts = 1024;

/// Builds the key of a call. Each method gives whether the value is a usual one.
class CallKey {
 public:
  explicit CallKey(nb::handle free) : free_(free) {}

  bool read(const nb::tuple& args, const nb::dict& kwargs) {
    if (!torch_ways() || !is_torch_plainly_eager()) return false;
    std::size_t position = 0;
    for (const nb::handle value : args) {
      if (!add_argument(nb::int_(position++), value)) return false;
    }
    for (const auto [name, value] : kwargs) {
      if (!add(name) || !add_argument(name, value)) return false;
    }
    return has_tensor_ && size_ <= bytes_.size();
  }
  std::string_view bytes() const { return {bytes_.data(), size_}; }

 private:
  bool add_argument(nb::handle place, nb::handle value) {
    if (!PyLong_CheckExact(value.ptr()) || PySet_Contains(free_.ptr(), place.ptr()) != 1)
      return add(value);
    append('i');
    return true;
  }

  bool add(nb::handle value) {
    PyObject* const object = value.ptr();
    if (value.is_none() || PyFloat_CheckExact(object)) {
      append(value.is_none() ? 'n' : 'f');
      return true;
    }
    if (PyLong_CheckExact(object) || PyBool_Check(object)) {
      int overflow = 0;
      append('I', PyLong_AsLongLongAndOverflow(object, &overflow));
      return overflow == 0;
    }
    if (PyUnicode_CheckExact(object)) {
      const std::string_view text = nb::borrow<nb::str>(value).c_str();
      append('s', text.size());
      append_bytes(text.data(), text.size());
      return true;
    }
    if (!PyTuple_CheckExact(object)) return is_plain_tensor(value) && add_tensor(value);
    append('t', nb::len(value));
    bool are_numbers = true;
    for (const nb::handle item : value)
      are_numbers = are_numbers && PyLong_CheckExact(item.ptr()) && add(item);
    return are_numbers;
  }

  bool add_tensor(nb::handle value) {
    const ArrayType& type = ArrayType::of(value);
    DLTensor tensor;
    if (type.exchange == nullptr ||
        type.exchange->dltensor_from_py_object_no_sync(value.ptr(), &tensor) != 0) {
      PyErr_Clear();  // a sparse or a meta tensor, which is the dispatcher's to judge
      return false;
    }
    const TorchTensor torch(value);
    if (torch.needs_gradient() || torch.is_negated() ||
        (tensor.dtype.code == kDLComplex && torch.is_conjugated()))
      return false;
    has_tensor_ = true;
    const std::uintptr_t address =
        reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset;
    append('T', tensor.device, tensor.dtype, tensor.ndim, std::countr_zero(address | 256));
    for (int axis = 0; axis < tensor.ndim; ++axis)
      append(tensor.shape[axis], tensor.strides != nullptr ? tensor.strides[axis] : -1);
    return true;
  }

  void append(const auto&... parts) { (append_bytes(&parts, sizeof parts), ...); }
  void append_bytes(const void* data, std::size_t count) {
    if (size_ + count <= bytes_.size()) std::memcpy(bytes_.data() + size_, data, count);
    size_ += count;
  }

  nb::handle free_;
  std::array<char, 4096> bytes_;
  std::size_t size_ = 0;
  bool has_tensor_ = false;
};

struct Shortcut {
  nb::object target;
  nb::object keywords;  ///< null where there are none
  /// For each output: what makes it, and which of the call's values that takes.
  std::vector<std::pair<nb::object, std::size_t>> makers;
  /// For each of the kernel's arguments: its place among the values and then the outputs, or -1.
  std::vector<int> picks;
};

/// The GIL guards it. Keys leave out the integers whose positions or keywords are in `free`.
class Shortcuts {
 public:
  explicit Shortcuts(nb::object free) : free_(std::move(free)) {}

  bool is_plain(const nb::tuple& args, const nb::dict& kwargs) const {
    return CallKey(free_).read(args, kwargs);
  }

  void add(const nb::tuple& args, const nb::dict& kwargs, nb::object target,
           const nb::dict& keywords, std::vector<std::pair<nb::object, std::size_t>> makers,
           std::vector<int> picks) {
    CallKey key(free_);
    if (!key.read(args, kwargs)) return;
    if (known_.size() >= most_shortcuts) known_.clear();
    known_[std::string(key.bytes())] = std::make_shared<const Shortcut>(
        Shortcut{std::move(target), keywords.empty() ? nb::object() : nb::object(keywords),
                 std::move(makers), std::move(picks)});
  }

  /// Gives `NotImplemented` where it has no shortcut.
  nb::object call(const nb::tuple& args, const nb::dict& kwargs) const {
    CallKey key(free_);
    const auto found = key.read(args, kwargs) ? known_.find(key.bytes()) : known_.end();
    if (found == known_.end()) return nb::not_implemented();
    // Another thread may clear the table while this one allocates or launches.
    const std::shared_ptr<const Shortcut> shortcut = found->second;
    std::vector<nb::object> values;
    values.reserve(args.size() + kwargs.size() + shortcut->makers.size());
    for (const nb::handle value : args) values.push_back(nb::borrow(value));
    for (const auto [name, value] : kwargs) values.push_back(nb::borrow(value));
    for (const auto& [make, like] : shortcut->makers) values.push_back(make(values.at(like)));
    const nb::object picked = nb::steal(PyTuple_New(std::ssize(shortcut->picks)));
    if (!picked) throw nb::python_error();
    Py_ssize_t position = 0;
    for (const int pick : shortcut->picks)
      PyTuple_SetItem(picked.ptr(), position++,
                      (pick < 0 ? nb::none() : nb::object(values.at(pick))).release().ptr());
    if (!nb::steal(PyObject_Call(shortcut->target.ptr(), picked.ptr(), shortcut->keywords.ptr())))
      throw nb::python_error();
    if (shortcut->makers.size() <= 1) return shortcut->makers.empty() ? nb::none() : values.back();
    nb::list outputs;
    for (const nb::object& output : std::span(values).last(shortcut->makers.size()))
      outputs.append(output);
    return nb::tuple(outputs);
  }

 private:
  struct Hasher : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };

  nb::object free_;
  std::unordered_map<std::string, std::shared_ptr<const Shortcut>, Hasher, std::equal_to<>> known_;
};

}  // namespace

void bind_shortcuts(nb::module_& module) {
  nb::class_<Shortcuts>(module, "Shortcuts")
      .def(nb::init<nb::object>())
      .def("is_plain", &Shortcuts::is_plain)
      .def("add", &Shortcuts::add)
      .def("call", &Shortcuts::call);
}

}  // namespace kbuild::python
