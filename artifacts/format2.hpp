#pragma once

// The metadata of format 2 is a run of sections, in the order of their tags. Each is a tag, a flag
// that is set if a reader must know the tag, and a string of bytes; see encoding.hpp.
//
// A section's layout never changes. What a later release adds goes into a new section, which is
// required if a launch would be wrong without it. A section with nothing to say is left out, so
// older readers still open the kernels that do not use it.

#include <string>
#include <string_view>

#include "artifacts/format1.hpp"

namespace kbuild::artifacts {

/// The records that format 2 adds. Like format 1's they never change: more goes in a new section.
struct Format2 {
  // Not inherited, since clang 14 lets overloads that differ only in constraints hide a base's.
  static void fields(auto& self, auto& visit) { Format1::fields(self, visit); }
  static void fields(MaybeConst<Member> auto& self, auto& visit) {
    visit(self.item, self.item.definition, self.offset, self.lengths, self.first_bit, self.bits,
          self.is_base);
  }
  static void fields(MaybeConst<Constant> auto& self, auto& visit) {
    visit(self.name, self.bits, self.is_negative);
  }
  static void fields(MaybeConst<Definition> auto& self, auto& visit) {
    visit(self.kind, self.name, self.size, self.members, self.enumerators);
  }
  static void fields(MaybeConst<AxisValue> auto& self, auto& visit) {
    visit(self.axis, self.spelling, self.label, self.is_type, self.is_tuned);
  }
  static void fields(MaybeConst<Measurement> auto& self, auto& visit) {
    visit(self.gpu, self.capability, self.shape, self.nanoseconds);
  }
  static void fields(MaybeConst<Variant> auto& self, auto& visit) {
    visit(self.family, self.order, self.values, self.is_rejected, self.measurements);
  }
};

std::string encode_format2(const Metadata& metadata);

Result<Metadata> decode_format2(std::string_view bytes);

}  // namespace kbuild::artifacts
