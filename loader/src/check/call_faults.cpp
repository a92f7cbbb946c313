// How a call words and reports what is wrong with it.

#include <algorithm>

#include "artifacts/text.hpp"
#include "check/call.hpp"

namespace kbuild::detail {

using artifacts::cat;
using artifacts::integer_text;

void Misfit::note(ErrorCode code) {
  using enum ErrorCode;
  in_types = in_types || code == argument_type || code == element_type || code == struct_mismatch;
  in_requirements = in_requirements || code == requirement;
  in_placement = in_placement || code == misaligned || (code >= grid_size && code <= shared_memory);
}

bool Call::is_only_noted(ErrorCode code, int argument) {
  if (inputs_.misfit == nullptr) return false;
  inputs_.misfit->note(code);
  if (argument >= 0) cells_[argument] = artifacts::no_value::bad_input;
  return true;
}

void Call::refuse_extent(int index, Integer needed, Integer held, bool is_exact,
                         const char* holder) {
  if (is_only_noted(ErrorCode::extent, index)) return;
  const Slot& slot = signature_.slots[index];
  const std::string& text = signature_.sources[slot.extent.source]->text;
  const std::string number = integer_text(needed);
  const std::string equation = text == number ? number : cat(text, " = ", number);
  if (needed < 0) {
    return add_fault(ErrorCode::negative_extent, index, "its extent is negative: " + equation);
  }
  add_fault(ErrorCode::extent, index,
            cat("needs ", is_exact ? "exactly " : "", equation,
                slot.takes_any_element && slot.element_size == 1 ? " byte" : " element",
                needed == 1 ? "" : "s", ", but ", holder, integer_text(held)));
}

void Call::refuse_arithmetic(Formula formula, int argument) {
  if (cells_[formula.cell] == artifacts::no_value::bad_input ||
      is_only_noted(ErrorCode::overflow, argument))
    return;
  const artifacts::Expression& expression = *signature_.sources[formula.source];
  const bool overflow = cells_[formula.cell] == artifacts::no_value::overflow;
  add_fault(overflow ? ErrorCode::overflow : ErrorCode::division_by_zero, argument,
            cat(expression.text, overflow ? " overflows 64 bits" : " divides by zero",
                values_in(expression)));
}

void Call::add_fault(ErrorCode code, int argument, const std::string& message) {
  if (argument < 0) return faults_.push_back({argument, {code, argument, message}});
  faults_.push_back(
      {argument, {code, signature_.slots[argument].param, label(argument) + message}});
  // What depends on a wrong input gets no fault of its own.
  cells_[argument] = artifacts::no_value::bad_input;
}

std::string Call::label(int index) const {
  const std::string number = cat(signature_.slots[index].param + 1);
  const std::string path = signature_.field_of(index).path();
  return cat("argument ", number, path == "arg" + number ? "" : " (" + path + ")", ": ");
}

bool Call::has_fault(int index, std::optional<ErrorCode> code) const {
  return std::ranges::any_of(faults_, [&](const std::pair<int, Fault>& one) {
    return one.first == index && (!code || one.second.code == code);
  });
}

std::string Call::values_in(const artifacts::Expression& expression) {
  std::string text;
  const auto add = [&](std::string_view name, Integer value) {
    text += cat(text.empty() ? " with " : ", ", name, " = ",
                artifacts::has_value(value) ? integer_text(value) : "?");
  };
  for (const std::uint32_t index : expression.params)
    add(signature_.field_of(index).path(), cells_[index]);
  for (std::size_t i = 0; i < artifacts::launch_fact_names.size(); ++i) {
    const auto fact = static_cast<artifacts::LaunchFact>(i);
    if (expression.reads(fact))
      add(artifacts::launch_fact_names[i], cells_[signature_.program.cell_of(fact)]);
  }
  return text;
}

void Call::throw_faults() {
  std::vector<Fault> faults;
  faults.reserve(faults_.size());
  for (auto& [input, fault] : faults_) faults.push_back(std::move(fault));
  // In the order of the arguments, then the rest.
  std::stable_sort(faults.begin(), faults.end(), [](const Fault& a, const Fault& b) {
    return static_cast<unsigned>(a.argument) < static_cast<unsigned>(b.argument);
  });
  throw Error("cannot launch " + signature_.text(), std::move(faults));
}

}  // namespace kbuild::detail
