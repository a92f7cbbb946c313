#include "call/plan.hpp"

#include <algorithm>

#include "artifacts/text.hpp"
#include "call/dimensions.hpp"
#include "call/shape.hpp"
#include "cuda/allocation.hpp"

namespace kbuild {

using namespace detail;
using artifacts::cat;
using artifacts::Field;

namespace {

template <class Form>
const Form* form_of(const HostArgument* argument) {
  if (argument == nullptr || !Access::composite(*argument)) return nullptr;
  return std::get_if<Form>(&Access::composite(*argument)->form);
}

bool is_inside(const Field& part, const Field& whole) {
  return cat(part.path(), '.').starts_with(whole.path() + '.') ||
         part.path().starts_with(whole.path() + '[');
}

bool agree(const CallPlan::Buffer& one, const CallPlan::Buffer& other) {
  if (one.region != other.region || one.data == nullptr || other.data == nullptr) return true;
  const std::size_t begin = std::max(one.offset, other.offset);
  const std::size_t end = std::min(one.offset + one.bytes(), other.offset + other.bytes());
  return begin >= end ||
         std::ranges::equal(one.data->bytes().subspan(begin - one.offset, end - begin),
                            other.data->bytes().subspan(begin - other.offset, end - begin));
}

}  // namespace

HostArgument HostArgument::members(std::vector<Member> given, bool rest_is_zero) {
  HostArgument argument(nullptr);
  argument.composite_ =
      std::make_shared<Composite>(Composite{Composite::Members{std::move(given), rest_is_zero}});
  return argument;
}

HostArgument HostArgument::same_as(std::string name) {
  HostArgument argument(nullptr);
  argument.composite_ = std::make_shared<Composite>(Composite{Composite::SameAs{std::move(name)}});
  return argument;
}

HostArgument HostArgument::tensor_map(HostArgument buffer, TensorMapOptions options) {
  if (std::holds_alternative<Argument>(buffer.value_))
    throw Error(ErrorCode::tensor_map,
                "cannot make the tensor map: it needs a Tensor or an Output");
  buffer.composite_ = std::make_shared<Composite>(Composite{std::move(options)});
  return buffer;
}

HostArgument detail::placed_at(std::uint64_t address, HostArgument buffer) {
  auto& composite = Access::composite_to_set(buffer);
  Composite placed = composite ? *composite : Composite();
  placed.address = address;
  composite = std::make_shared<Composite>(std::move(placed));
  return buffer;
}

std::size_t CallPlan::Buffer::bytes() const {
  return element_count(layout.shape.value_or(Shape{0})) * layout.type->size();
}

bool detail::is_name_of(std::string_view name, std::string_view path, std::size_t argument) {
  return name == path ||
         name == cat("arg", argument + 1, path.substr(std::min(path.find('.'), path.size())));
}

CallPlan::CallPlan(const Signature& signature, const HostArguments& arguments,
                   const LaunchOptions& options, int multiprocessors)
    : options_(options), multiprocessors_(multiprocessors) {
  const SignatureState& own = state_of(signature);
  // This refuses the call for its count alone.
  if (arguments.size() != own.parameter_count)
    signature.check(options, std::vector<Argument>(arguments.size(), nullptr));
  for (const HostArgument& argument : arguments) inputs_.push_back(&argument);
  GivenMembers given;
  for (std::size_t param = 0; param < arguments.size(); ++param) find_members(own, param, given);
  stop_at_faults(own);
  std::vector<Field> fields;
  for (const auto& [field, value] : given) fields.push_back(field);
  signature_ = &members_.emplace(own, fields).signature();
  inputs_.resize(signature_->slots.size());
  for (const auto& [field, value] : given) inputs_[*members_->input_of(field)] = value;
  for (std::size_t param = 0; param < arguments.size(); ++param) require_all_members(param, given);
  stop_at_faults(own);
  find_buffers();
  join_aliases();
  stop_at_faults(own);
  match_shapes();
  stop_at_faults(own);
  size_buffers();
  place_buffers();
  stop_at_faults(own);
  check_maps();
  const Launchable described = describe(imagined_memory());
  launch_ = dry_check().run(described.inputs());
  overlaps_ = Call(*signature_, described.inputs(), nullptr, &options_, dry_check().limits())
                  .restricted_overlaps();
}

void CallPlan::find_members(const SignatureState& own, std::size_t param, GivenMembers& given) {
  const auto* members = form_of<Composite::Members>(inputs_[param]);
  if (members == nullptr) return;
  const Field whole = own.field_of(param);
  if (whole.item.kind != artifacts::ParamKind::value) {
    return refuse(
        ErrorCode::argument_type, param, whole.path(),
        cat("the kernel takes ", whole.type(), ", but the argument is a struct's members"));
  }
  for (const auto& [path, value] : members->given) {
    const auto field = member_at(whole, path, own.info.definitions);
    const auto is_taken = [&](const auto& other) {
      return is_inside(*field, other.first) || is_inside(other.first, *field);
    };
    if (!field) {
      refuse(ErrorCode::unknown_name, param, whole.path(), field.problem().message);
    } else if (!field->lengths.empty() ||
               (field->item.kind == artifacts::ParamKind::value && field->item.definition &&
                form_of<TensorMapOptions>(&value) == nullptr)) {
      refuse(ErrorCode::argument_type, param, field->path(),
             cat("it has type ", field->type(), "; give each of its parts by its path"));
    } else if (std::any_of(given.begin(), given.end(), is_taken)) {
      refuse(ErrorCode::argument_count, param, field->path(), "it is given twice");
    } else {
      given.emplace_back(*field, &value);
    }
  }
}

void CallPlan::require_all_members(std::size_t param, const GivenMembers& given) {
  const auto* members = form_of<Composite::Members>(inputs_[param]);
  if (members == nullptr || members->rest_is_zero) return;
  const Field whole = signature_->field_of(param);
  std::vector<std::string> missing;
  for (const Field& leaf : leaves_of(whole, signature_->info.definitions)) {
    const auto covers = [&](const auto& other) { return is_inside(leaf, other.first); };
    if (!members_->may_be_left_out(leaf) && std::ranges::none_of(given, covers))
      missing.push_back(leaf.path());
  }
  if (missing.empty()) return;
  refuse(ErrorCode::argument_count, param, whole.path(),
         cat("it lacks ", artifacts::join(missing, ", "),
             "; give each, or ask for the rest as zeros"));
}

void CallPlan::find_buffers() {
  for (std::size_t input = 0; input < inputs_.size(); ++input) {
    if (inputs_[input] == nullptr) continue;
    const auto* tensor = std::get_if<Tensor>(&inputs_[input]->value());
    const auto* output = std::get_if<Output>(&inputs_[input]->value());
    if (tensor == nullptr && output == nullptr && !form_of<Composite::SameAs>(inputs_[input]))
      continue;
    const Slot& slot = signature_->slots[input];
    const bool is_pointer = slot.kind == artifacts::ParamKind::pointer;
    Output layout = tensor != nullptr ? Output{tensor->shape(), &tensor->type()}
                                      : (output != nullptr ? *output : Output());
    if (layout.type == nullptr)
      layout.type = is_pointer && slot.type->size() != 0 ? slot.type : &Type::of<std::uint8_t>();
    const auto* map = form_of<TensorMapOptions>(inputs_[input]);
    buffers_.push_back({input, slot.param, signature_->field_of(input).path(), layout, tensor,
                        slot.writable || !is_pointer, buffers_.size(),
                        map != nullptr ? std::optional(*map) : std::nullopt,
                        signature_->contract.rule(input).zeroed});
  }
}

void CallPlan::join_aliases() {
  for (Buffer& alias : buffers_) {
    const auto* same = form_of<Composite::SameAs>(inputs_[alias.input]);
    if (same == nullptr) continue;
    const auto found = std::find_if(buffers_.begin(), buffers_.end(), [&](const Buffer& buffer) {
      return is_name_of(same->name, buffer.name, buffer.argument) &&
             form_of<Composite::SameAs>(inputs_[buffer.input]) == nullptr;
    });
    if (found == buffers_.end()) {
      refuse(ErrorCode::unknown_name, alias.argument, alias.name,
             cat('\'', same->name, "' is not a buffer of this call that has memory of its own"));
      continue;
    }
    alias.region = alias.memory = found->memory;
    alias.data = found->data;
  }
}

void CallPlan::match_shapes() {
  std::pmr::vector<std::size_t> left_out;
  add_left_out_grid(*signature_, &options_, left_out);
  for (std::size_t param = 0; param < signature_->parameter_count; ++param) {
    const auto* value = std::get_if<Argument>(&inputs_[param]->value());
    if (signature_->slots[param].is_dimension && value != nullptr &&
        Access::data(*value).kind == ArgumentData::Kind::null)
      left_out.push_back(param);
  }
  std::list<std::vector<std::int64_t>> sizes;
  std::vector<ShapedArray> arrays;
  for (const Buffer& buffer : buffers_) {
    const Output& layout = buffers_[buffer.memory].layout;
    const Slot& slot = signature_->slots[buffer.input];
    // One dimension is how a list or a vector comes, and host data has no order but row-major.
    if (!layout.shape || (layout.shape->size() < 2 && left_out.empty()) ||
        slot.order == Order::channels_last)
      continue;
    arrays.push_back({buffer.input, sizes.emplace_back(layout.shape->begin(), layout.shape->end()),
                      slot.takes_any_element ? layout.type->size() : 0});
  }
  for (const std::size_t integer : left_out) {
    const auto size = infer_dimension(*signature_, arrays, integer);
    if (!size) continue;
    const bool is_input = integer < inputs_.size();
    inferred_.push_back(cat(is_input ? signature_->field_of(integer).path()
                                     : signature_->contract.grid_names.at(integer - inputs_.size()),
                            '=', *size));
    if (is_input) inputs_[integer] = &dimensions_.emplace_back(*size);
    if (!is_input) set_grid_size(*signature_, integer, *size, options_);
  }
  faults_ = shape_faults(*signature_, arrays, {describe(imagined_memory()).inputs(), &options_},
                         left_out);
}

/// Gives the buffers without a shape the contract's, or that of their extent.
void CallPlan::size_buffers() {
  const Launchable described = describe(imagined_memory());
  Call call(*signature_, described.inputs(), nullptr, &options_, dry_check().limits());
  bool all_sized = true;
  for (Buffer& buffer : buffers_) {
    if (buffer.layout.shape || &buffers_[buffer.memory] != &buffer) continue;
    const Slot& slot = signature_->slots[buffer.input];
    const auto index = static_cast<int>(buffer.input);
    Integer count = 0;
    if (!slot.extent && (slot.kind == artifacts::ParamKind::pointer || buffer.map)) {
      call.refuse(ErrorCode::extent, index,
                  [] { return "the contract gives no extent, so it needs a length"; });
      all_sized = false;
    }
    if (slot.extent && !call.evaluate(slot.extent, count, index)) {
      all_sized = false;
      count = 0;
    }
    // A negative extent is refused with the rest of the call.
    count = std::max<Integer>(count, 0);
    const Integer own_bytes = buffer.layout.type->size();
    if (slot.takes_any_element) count = (count * slot.element_size + own_bytes - 1) / own_bytes;
    Shape shape = stated_shape(*signature_, buffer.input, {described.inputs(), &options_});
    const bool is_shaped =
        !shape.empty() && slot.order != Order::channels_last && element_count(shape) == count;
    buffer.layout.shape = is_shaped ? std::move(shape) : Shape{static_cast<std::size_t>(count)};
  }
  if (!all_sized) call.throw_if_refused();
  for (Buffer& buffer : buffers_) buffer.layout = buffers_[buffer.memory].layout;
}

void CallPlan::place_buffers() {
  // An allocation has this alignment, so an offset from one can keep the rest.
  constexpr std::uint64_t alignment = 256;
  std::multimap<std::uint64_t, Buffer*> placed;
  for (Buffer& buffer : buffers_) {
    const auto& composite = Access::composite(*inputs_[buffer.input]);
    if (composite && composite->address) placed.emplace(*composite->address, &buffer);
  }
  const Buffer* first = nullptr;
  std::uint64_t start = 0;
  Integer end = 0;
  for (const auto& [address, buffer] : placed) {
    if (first == nullptr || address >= end) {
      first = buffer;
      start = address / alignment * alignment;
    }
    buffer->region = first->memory;
    buffer->offset = address - start;
    end = std::max(end, Integer{address} + buffer->bytes());
  }
  for (Buffer& buffer : buffers_) {
    buffer.region = buffers_[buffer.memory].region;
    buffer.offset = buffers_[buffer.memory].offset;
    for (const Buffer& other : std::span(buffers_.data(), &buffer)) {
      if (!agree(buffer, other))
        refuse(ErrorCode::overlap, buffer.argument, buffer.name,
               cat("it overlaps ", other.name, ", but they hold different data there"));
    }
  }
}

void CallPlan::check_maps() {
  for (Buffer& buffer : buffers_) {
    if (!buffer.map) continue;
    const Shape& shape = *buffer.layout.shape;
    if (buffer.map->shape.empty()) buffer.map->shape.assign(shape.begin(), shape.end());
    TensorLayout::of({.kind = ArgumentData::Kind::buffer,
                      .type = buffer.layout.type,
                      .words = {0, element_count(shape)}},
                     *buffer.map);
  }
}

std::vector<Argument> CallPlan::imagined_memory() const {
  // Far apart, and as well aligned as any allocation.
  constexpr std::uint64_t spacing = std::uint64_t{1} << 48;
  std::vector<Argument> memory;
  for (const Buffer& buffer : buffers_) {
    const Output& layout = buffers_[buffer.memory].layout;
    const std::size_t count = layout.shape ? element_count(*layout.shape) : 0;
    allocation_size(count, *layout.type);
    // Until its size is known, a buffer's own rules are passed over.
    memory.push_back(Access::argument(
        buffer.map
            ? ArgumentData{.kind = ArgumentData::Kind::tensor_map, .type = &tensor_map_type()}
            : ArgumentData{.kind = ArgumentData::Kind::buffer,
                           .unchecked = !layout.shape,
                           .type = layout.type,
                           .words = {(buffer.region + 1) * spacing + buffer.offset, count}}));
  }
  return memory;
}

CallPlan::Launchable CallPlan::describe(std::span<const Argument> memory) const {
  std::vector<std::optional<Argument>> all(inputs_.size());
  for (std::size_t i = 0; i < buffers_.size(); ++i) all[buffers_[i].input] = memory[i];
  Launchable described;
  for (std::size_t input = 0; input < inputs_.size(); ++input) {
    if (inputs_[input] == nullptr) continue;
    const bool is_parameter = input < signature_->parameter_count;
    if (is_parameter && form_of<Composite::Members>(inputs_[input]) != nullptr)
      all[input] = described.structs.begin(*signature_, input);
    const Argument argument =
        all[input] ? *all[input] : std::get<Argument>(inputs_[input]->value());
    is_parameter ? described.args.push_back(argument)
                 : described.structs.set(*signature_, input, argument);
  }
  return described;
}

CallPlan::Launchable CallPlan::with_memory(std::span<const Argument> memory) const {
  Launchable launchable = describe(memory);
  Call call(*signature_, launchable.inputs(), nullptr, &options_, dry_check().limits());
  call.throw_if_refused();
  launchable.structs.write(call, launchable.args);
  return launchable;
}

void CallPlan::refuse(ErrorCode code, std::size_t param, std::string_view path,
                      std::string_view message) {
  faults_.push_back(fault_in(code, param, path, message));
}

void CallPlan::stop_at_faults(const SignatureState& signature) {
  if (!faults_.empty()) throw Error("cannot launch " + signature.text(), std::move(faults_));
}

ValidatedCall validate(const Signature& signature, const HostArguments& arguments,
                       const LaunchOptions& options) {
  const CallPlan plan(signature, arguments, options);
  ValidatedCall validated{plan.launch(), std::vector<std::optional<Output>>(arguments.size())};
  for (const CallPlan::Buffer& buffer : plan.buffers()) {
    if (buffer.input < arguments.size()) validated.buffers[buffer.input] = buffer.layout;
  }
  return validated;
}

}  // namespace kbuild
