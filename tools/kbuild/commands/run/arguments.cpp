#include "commands/run/arguments.hpp"

#include "artifacts/contract_tokens.hpp"
#include "call/shape.hpp"
#include "commands/run/elements.hpp"
#include "commands/run/values.hpp"

namespace kbuild::tool {
namespace {

using artifacts::Field;
using artifacts::ParamKind;
using detail::CallPlan;

bool is_tensor_map(const Field& field) {
  return field.lengths.empty() && field.item.type == detail::tensor_map_type().name();
}

bool is_buffer(const Field& field) { return field.is_pointer() || is_tensor_map(field); }

const Output& layout_of(const std::string& path, const CallPlan& plan) {
  return llvm::find_if(plan.buffers(), [&](const auto& buffer) { return buffer.name == path; })
      ->layout;
}

/// The value of an enumerator by its name; other text as it is.
Expected<std::string> enumerator_value(const artifacts::Definition& type, std::string_view text) {
  for (const artifacts::Constant& known : type.enumerators) {
    if (known.name == text) return artifacts::integer_text(known.value());
  }
  if (!artifacts::is_name(text) || text.starts_with("bytes:")) return std::string(text);
  return failure(type.name, " has no value '", text, "'; it has ",
                 join(type.enumerators, ", ", [](const auto& known) { return known.name; }));
}

}  // namespace

Expected<std::size_t> find_parameter(const Signature& signature, std::string_view name) {
  const detail::SignatureState& state = detail::state_of(signature);
  std::vector<std::string> names;
  for (std::size_t i = 0; i < state.parameter_count; ++i) {
    if (names.emplace_back(state.field_of(i).path()) == name) return i;
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (name == cat("arg", i + 1)) return i;
  }
  return usage_error(signature.to_string(), " has no parameter '", name,
                     names.empty() ? "'" : "'; they are " + join(names, ", "));
}

Expected<CallArguments> CallArguments::parse(const Signature& signature,
                                             const std::vector<std::string>& words,
                                             std::uint64_t seed, Shapes shapes) {
  CallArguments arguments(signature, seed, shapes);
  std::vector<Words> given(signature.parameters().size());
  std::vector<std::string_view> positional;
  for (const std::string_view word : words) {
    if (KBUILD_TRY(arguments.take_other_word(word))) continue;
    const std::string_view path = word.substr(0, word.find('='));
    const std::string_view name = path.substr(0, path.find('.'));
    if (path == word || name.empty() || !llvm::all_of(name, artifacts::is_word_char)) {
      positional.push_back(word);
      continue;
    }
    Words& its = given[KBUILD_TRY(find_parameter(signature, name))];
    const std::string_view text = word.substr(path.size() + 1);
    const bool is_first = name == path
                              ? !std::exchange(its.own, text)
                              : its.parts.emplace(path.substr(name.size() + 1), text).second;
    if (!is_first) return usage_error(path, " is given twice");
  }
  std::string faults;
  auto next = positional.begin();
  for (std::size_t i = 0; i < given.size(); ++i) {
    const Field field = arguments.state_->field_of(i);
    const bool lacks_word = !given[i].own && (given[i].parts.empty() || is_buffer(field));
    if (lacks_word && next != positional.end()) given[i].own = *next++;
    if (!given[i].own && arguments.state_->slots[i].is_dimension) given[i].own = "null";
    if (!given[i].own && arguments.state_->contract.rule(i).output) given[i].own = "out";
    if (auto maker = arguments.read(field, given[i])) {
      arguments.described_.push_back((*maker)(nullptr));
      arguments.makers_.push_back(std::move(*maker));
    } else {
      faults += cat("\n  argument ", i + 1, " (", field.path(), "): ", toString(maker.takeError()));
    }
  }
  if (next != positional.end())
    faults += cat("\n  the kernel takes ", counted(given.size(), "argument"), ", but the call has ",
                  given.size() + static_cast<std::size_t>(positional.end() - next));
  if (!faults.empty()) return failure("cannot launch ", signature.to_string(), faults);
  return arguments;
}

Expected<bool> CallArguments::take_other_word(std::string_view word) {
  auto [name, value] = llvm::StringRef(word).split('=');
  if (name.consume_front(variable_prefix)) {
    variables_.emplace_back(name.str(), KBUILD_TRY(read_tensor(value, Type::of<std::uint8_t>())));
    return true;
  }
  const std::array<std::string, 3>& names = state_->contract.grid_names;
  const auto* const found = llvm::find(names, name.str());
  if (name.empty() || found == names.end()) return false;
  std::int64_t size = 0;
  if (value.getAsInteger(10, size))
    return usage_error(name.str(), " takes a whole number, not '", value.str(), "'");
  *std::array{&grid_.x, &grid_.y, &grid_.z}.at(found - names.begin()) = size;
  return true;
}

LaunchOptions CallArguments::with_grid(LaunchOptions options) const {
  if (!options.grid.x.is_set()) options.grid = grid_;
  return options;
}

std::vector<std::string> CallArguments::write_variables(const Kernel& kernel,
                                                        StreamView stream) const {
  std::vector<std::string> unknown;
  for (const auto& [name, value] : variables_) {
    try {
      kernel.write_variable(name, value.bytes(), stream);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unknown_variable) throw;
      unknown.push_back(name);
    }
  }
  return unknown;
}

Expected<CallArguments::Maker> CallArguments::read_placed(const Field& field, Words words) {
  const std::string_view text = words.parts.extract("at").mapped();
  std::uint64_t address = 0;
  if (llvm::StringRef(text).getAsInteger(10, address))
    return failure(field.path(), ".at takes an address in bytes, not '", text, "'");
  const Maker buffer = KBUILD_TRY(read(field, words));
  return
      [buffer, address](const CallPlan* plan) { return detail::placed_at(address, buffer(plan)); };
}  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of std::function

Expected<CallArguments::Maker> CallArguments::read(const Field& field, const Words& words) {
  const auto always = [](const HostArgument& argument) {
    return Maker([argument](const CallPlan*) { return argument; });
  };
  if (is_buffer(field) && words.parts.contains("at")) return read_placed(field, words);
  if (field.is_pointer() && words.own && words.parts.size() == 1 && words.parts.contains("type"))
    return read_buffer(field, Type::named(words.parts.at("type")), *words.own);
  if (is_tensor_map(field) && !words.parts.empty()) return read_map(field, words);
  const bool is_struct = field.item.kind == ParamKind::value && field.item.definition;
  if (!words.parts.empty() || (is_struct && words.own == "zeros")) return read_struct(field, words);
  if (!words.own) return failure("it is missing");
  llvm::StringRef text = *words.own;
  if (text == "null") return always(nullptr);
  if (is_tensor_map(field) && !starts_with(text, "bytes:"))
    return failure("a tensor map needs a box, as in ", field.path(), ".box=8x32");
  if (field.item.kind != ParamKind::pointer)
    return always(KBUILD_TRY(read_value(field.item, text)));
  if (text.consume_front("same:")) return always(HostArgument::same_as(text.str()));
  const artifacts::Element& element = field.item.element;
  if (text.split(':').first == "out" && element.is_const)
    return failure("the kernel only reads it, so it needs data and cannot be 'out'");
  return read_buffer(field,
                     element.size != 0 ? Type::named(element.type, element.size, element.align)
                                       : Type::of<std::uint8_t>(),
                     text);
}

Expected<CallArguments::Maker> CallArguments::read_struct(const Field& field, const Words& words) {
  if (words.own && words.own != "zeros")
    return failure("it is given both whole and by members; only ", field.path(),
                   "=zeros goes with those");
  const auto find = [&](std::string_view path) {
    return member_at(field, path, state_->info.definitions);
  };
  std::map<std::string, Words> members;
  for (const auto& [path, text] : words.parts) {
    const std::string holder = path.substr(0, path.rfind('.'));
    const auto member = find(path);
    if (const auto map = find(holder); holder != path && map && is_buffer(*map)) {
      members[holder].parts.emplace(path.substr(holder.size() + 1), text);
    } else if (!member) {
      return failure(member.problem().message);
    } else if (member->lengths.size() != 1) {
      members[path].own = text;
    } else {
      const std::vector<std::string_view> items = artifacts::split(text, "[], ");
      if (items.size() != member->lengths[0])
        return failure(member->path(), " has type ", member->type(), ", but '", text, "' is ",
                       counted(items.size(), "value"));
      for (std::size_t i = 0; i < items.size(); ++i) members[cat(path, '[', i, ']')].own = items[i];
    }
  }
  std::vector<std::pair<std::string, Maker>> makers;
  for (const auto& [path, its_words] : members) {
    const Field member = *find(path);
    auto maker = read(member, its_words);
    if (!maker) return failure(member.path(), ": ", toString(maker.takeError()));
    makers.emplace_back(path, std::move(*maker));
  }
  return [makers, rest_is_zero = words.own.has_value()](const CallPlan* plan) {
    std::vector<HostArgument::Member> given;
    given.reserve(makers.size());
    for (const auto& [path, maker] : makers) given.emplace_back(path, maker(plan));
    return HostArgument::members(std::move(given), rest_is_zero);
  };
}

Expected<CallArguments::Maker> CallArguments::read_map(const Field& field, const Words& words) {
  TensorMapOptions options;
  const Type* type = &Type::of<float>();
  for (const auto& [name, text] : words.parts)
    KBUILD_CHECK(set_map_option(name, text, options, type));
  if (!words.own) return failure("its buffer is missing, as in ", field.path(), "=a.npy");
  const Maker buffer = KBUILD_TRY(read_buffer(field, *type, *words.own));
  return [buffer, options](const CallPlan* plan) {
    return HostArgument::tensor_map(buffer(plan), options);
  };
}

Expected<CallArguments::Maker> CallArguments::read_buffer(const Field& field, const Type& element,
                                                          std::string_view text) const {
  const auto filled = [&](Output layout, std::function<Tensor(const Output&)> fill) {
    if (layout.shape && shapes_ == Shapes::ignored && field.is_pointer())
      layout.shape = Shape{detail::element_count(*layout.shape)};
    return [layout, fill = std::move(fill), path = field.path()](const CallPlan* plan) {
      return plan != nullptr && fill ? HostArgument(fill(layout_of(path, *plan)))
                                     : HostArgument(layout);
    };
  };
  if (is_array_file(text)) {
    const ArrayFile file = KBUILD_TRY(ArrayFile::open(std::string(text)));
    return filled(file.layout_as(element),
                  [file](const Output& layout) { return file.read(layout); });
  }
  const std::string pattern(text.substr(0, text.find(':')));
  if (pattern != "out" && pattern != "zeros" && pattern != "ones" && pattern != "iota" &&
      pattern != "random") {
    auto list = parse_list(text, element);
    if (!list)
      return failure(toString(list.takeError()),
                     "; a buffer is a .npy file, a list, zeros, ones, iota, random, out or null");
    return filled({list->shape(), &element}, [tensor = *list](const Output&) { return tensor; });
  }
  if (pattern != "out" && pattern != "zeros" && Lanes::of(element).lane == nullptr) {
    return failure(element.name(), " is not made of numbers, so it cannot be '", pattern,
                   "'; use zeros, or a .npy file");
  }
  Output layout{.type = &element};
  if (pattern != text) layout.shape = KBUILD_TRY(parse_shape(text.substr(pattern.size() + 1)));
  if (pattern == "out") return filled(layout, nullptr);
  const std::uint64_t seed = seed_ + std::uint64_t{1000003} * field.param + 101 * field.offset;
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of std::function
  return filled(layout,
                [pattern, seed](const Output& sized) { return generate(pattern, sized, seed); });
}

Expected<Argument> CallArguments::read_value(const artifacts::Param& item, std::string_view text) {
  const Type& type = Type::named(item.type, item.size, item.align);
  const Type* given = &type;
  if (is_array_file(text)) {
    const ArrayFile file = KBUILD_TRY(ArrayFile::open(std::string(text)));
    const Output layout = file.layout_as(type);
    if (llvm::any_of(*layout.shape, [](std::size_t size) { return size != 1; })) {
      return failure("the kernel takes one ", type.name(), ", but ", text, " holds ",
                     join(*layout.shape, " x "));
    }
    given = layout.type;
    values_.push_back(file.read(layout));
  } else if (item.kind == ParamKind::enumeration && type.size() <= 8) {
    const std::string value =
        item.definition
            ? KBUILD_TRY(enumerator_value(state_->info.definitions[*item.definition], text))
            : std::string(text);
    const Type& number = Type::named(cat(value.starts_with('-') ? 'i' : 'u', 8 * type.size()));
    values_.push_back(KBUILD_TRY(parse_list(value, number)));
  } else {
    values_.push_back(KBUILD_TRY(parse_list(text, type)));
  }
  if (values_.back().size() != 1)
    return failure("the kernel takes one ", type.name(), ", but '", text, "' is ",
                   values_.back().size());
  return Argument::value(values_.back().bytes().data(), *given);
}

HostArguments CallArguments::with_data(const CallPlan& plan) const {
  HostArguments arguments;
  for (const Maker& maker : makers_) arguments.push_back(maker(&plan));
  return arguments;
}

}  // namespace kbuild::tool
