#include "check/host_struct.hpp"

#include <algorithm>
#include <memory>

#include "access.hpp"
#include "artifacts/text.hpp"

namespace kbuild::detail {
namespace {

using artifacts::cat;
using artifacts::Field;

/// Where a member lies in its struct, in bits.
struct Span {
  std::uint64_t first = 0;
  std::uint64_t count = 0;

  std::string start() const {
    return first % 8 == 0 && count % 8 == 0 ? cat("byte ", first / 8) : cat("bit ", first);
  }
  std::string size() const {
    return count % 8 == 0 ? artifacts::counted(count / 8, "byte")
                          : artifacts::counted(count, "bit");
  }
};

Span span_of(const HostMember& member, const Type& holder) {
  std::vector<unsigned char> room(holder.size() + holder.align());
  void* aligned = room.data();
  std::size_t space = room.size();
  auto* object =
      static_cast<unsigned char*>(std::align(holder.align(), holder.size(), aligned, space));
  if (member.address != nullptr) {
    const auto offset = static_cast<const unsigned char*>(member.address(object)) - object;
    return {8 * static_cast<std::uint64_t>(offset), 8 * member.size};
  }
  Span span;
  for (std::size_t bit = 0; bit < 8 * holder.size(); ++bit) {
    object[bit / 8] = static_cast<unsigned char>(1 << bit % 8);
    if (member.is_nonzero(object) && span.count++ == 0) span.first = bit;
    object[bit / 8] = 0;
  }
  return span;
}

/// A `T*` serves for a `const T*`, as it does in C++.
bool has_type(const HostMember& member, const artifacts::Param& wanted) {
  if (wanted.kind != artifacts::ParamKind::pointer)
    return member.type->name() == wanted.type || wanted.type.find('?') != std::string::npos;
  const artifacts::Element& element = wanted.element;
  return member.target != nullptr && (element.is_const || !member.target_is_const) &&
         (member.target->name() == element.type || element.type.find('?') != std::string::npos) &&
         (member.target->size() == element.size || member.target->size() == 0 || element.size == 0);
}

class Comparison {
 public:
  explicit Comparison(artifacts::Definitions definitions) : definitions_(definitions) {}

  void compare(const Type& host, std::optional<std::uint32_t> definition) {
    if (Access::describer(host) == nullptr || !definition ||
        std::find(seen_.begin(), seen_.end(), *definition) != seen_.end()) {
      return;
    }
    seen_.push_back(*definition);
    const Field whole{{{.name = std::string(host.name()),
                        .kind = artifacts::ParamKind::value,
                        .definition = definition}}};
    std::vector<Field> unmatched = members_of(whole, definitions_);
    for (const HostMember& member : Access::describer(host)().members) {
      const std::string path = cat(host.name(), '.', member.name);
      const auto is_it = [&](const Field& field) { return field.path() == path; };
      const auto found = std::find_if(unmatched.begin(), unmatched.end(), is_it);
      if (found == unmatched.end()) {
        differences.push_back(
            cat(path, " is this program's alone; the kernel's has no such member"));
        continue;
      }
      compare(member, span_of(member, host), *found);
      std::erase_if(unmatched, is_it);
    }
    for (const Field& field : unmatched) {
      if (field.is_in_union || field.size() == 0) continue;
      differences.push_back(
          cat(field.path(), " is the kernel's alone; KBUILD_STRUCT lists no such member"));
    }
  }

  std::vector<std::string> differences;

 private:
  void compare(const HostMember& member, Span span, const Field& field) {
    const Span wanted{8 * field.offset + field.first_bit,
                      field.bits != 0 ? field.bits : 8 * field.size()};
    const auto differ = [&](std::string_view kernels, std::string_view ours) {
      differences.push_back(cat(field.path(), " is ", kernels, " in the kernel, but ", ours,
                                " in this program; build both from the same definition"));
    };
    if (!has_type(member, field.item)) return differ(field.item.type, member.type->name());
    if (span.first != wanted.first) return differ("at " + wanted.start(), "at " + span.start());
    if (span.count != wanted.count) return differ(wanted.size(), span.size());
    compare(member.target != nullptr ? *member.target : *member.type, field.item.definition);
  }

  artifacts::Definitions definitions_;
  std::vector<std::uint32_t> seen_;  // a struct may point to its own kind
};

}  // namespace

std::vector<std::string> differences_from_kernels(const Type& host,
                                                  std::optional<std::uint32_t> definition,
                                                  artifacts::Definitions definitions) {
  Comparison comparison(definitions);
  comparison.compare(host, definition);
  return std::move(comparison.differences);
}

}  // namespace kbuild::detail
