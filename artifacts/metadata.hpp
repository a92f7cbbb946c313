#pragma once

// What an artifact says about itself. The `fields` lists serve hashes and the tool's cache; files
// follow format1.hpp and format2.cpp.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "artifacts/arch.hpp"
#include "artifacts/bounds.hpp"
#include "artifacts/expression.hpp"
#include "artifacts/hash.hpp"

namespace kbuild::artifacts {

/// How arguments are matched to a parameter.
enum class ParamKind : std::uint8_t {
  boolean,
  signed_integer,
  unsigned_integer,
  floating,     ///< f16, bf16, f32, f64
  pointer,      ///< to data, which `element` describes
  enumeration,  ///< matched as a value is
  value,        ///< anything else: matched by name, size and alignment
  opaque,       ///< a type that cannot be named: matched by size
  last = opaque
};

struct Element {
  std::string type;        ///< canonical, without `const`
  bool is_const = false;   ///< the kernel only reads it
  std::uint64_t size = 0;  ///< 0 for void and for incomplete types
  std::uint32_t align = 0;

  friend bool operator==(const Element&, const Element&) = default;
  static void fields(auto& self, auto& visit) {
    visit(self.type, self.is_const, self.size, self.align);
  }
};

struct Param {
  std::string name;  ///< empty where no contract gives one
  std::string type;  ///< canonical: `const f32*`
  ParamKind kind = ParamKind::opaque;
  std::uint32_t size = 0;
  std::uint32_t align = 0;
  Element element;
  std::string source_name;  ///< empty where the source gives none, or it could not be read
  bool is_restrict = false;
  /// Of the struct or enum that it is or points to, in `KernelInfo::definitions`.
  std::optional<std::uint32_t> definition;

  bool is_integer() const { return kind <= ParamKind::unsigned_integer; }
  const std::string& best_name() const { return name.empty() ? source_name : name; }

  friend bool operator==(const Param&, const Param&) = default;
  static void fields(auto& self, auto& visit) {
    visit(self.name, self.type, self.kind, self.size, self.align, self.element, self.source_name,
          self.is_restrict, self.definition);
  }
};

/// A member or a base of a struct.
struct Member {
  /// For an array, one element. A base, and an anonymous struct or union, have no name.
  Param item;
  std::uint64_t offset = 0;
  std::vector<std::uint64_t> lengths;  ///< of an array, outermost first
  std::uint32_t first_bit = 0;         ///< of a bit-field, in the byte at `offset`; 0 is the lowest
  std::uint32_t bits = 0;              ///< 0 unless it is a bit-field
  bool is_base = false;

  /// The bytes that it touches.
  std::uint64_t size() const;
  /// `i32[2][3]`.
  std::string type() const;

  friend bool operator==(const Member&, const Member&) = default;
  static void fields(auto& self, auto& visit) {
    visit(self.item, self.offset, self.lengths, self.first_bit, self.bits, self.is_base);
  }
};

/// An enumerator, or what the compiler made of a term in a contract, such as `sizeof(T)`.
struct Constant {
  std::string name;
  std::uint64_t bits = 0;
  bool is_negative = false;

  Integer value() const { return is_negative ? Integer{static_cast<std::int64_t>(bits)} : bits; }

  friend bool operator==(const Constant&, const Constant&) = default;
  static void fields(auto& self, auto& visit) { visit(self.name, self.bits, self.is_negative); }
};

/// A struct, a union or an enum, as the kernel's compiler laid it out.
struct Definition {
  enum class Kind : std::uint8_t { structure, variant, enumeration, last = enumeration };

  Kind kind = Kind::structure;
  std::string name;  ///< canonical; "?" where it has none, or only part of it could be learnt
  std::uint64_t size = 0;
  std::vector<Member> members;
  std::vector<Constant> enumerators;

  friend bool operator==(const Definition&, const Definition&) = default;
  static void fields(auto& self, auto& visit) {
    visit(self.kind, self.name, self.size, self.members, self.enumerators);
  }
};

/// What the assembler reports of a kernel, in registers and bytes.
struct Resources {
  std::uint32_t registers = 0;
  std::uint32_t shared = 0;
  std::uint32_t stack = 0;
  std::uint32_t spill_stores = 0;
  std::uint32_t spill_loads = 0;

  static void fields(auto& self, auto& visit) {
    visit(self.registers, self.shared, self.stack, self.spill_stores, self.spill_loads);
  }
};

/// A kernel as one of its unit's images has it.
struct Entry {
  Arch arch;
  std::string symbol;
  Bounds bounds;
  Resources resources;  ///< zero for PTX

  static void fields(auto& self, auto& visit) {
    visit(self.arch, self.symbol, self.bounds, self.resources);
  }
};

/// A variant's place along one axis of its family.
struct AxisValue {
  std::string axis;
  std::string spelling;  ///< as the family lists it: `half`
  /// Its name is as in the variant's: `f16`, `64`, or an enumerator's. A type has no number.
  Constant label;
  bool is_type = false;
  bool is_tuned = false;  ///< kbuild chooses along this axis, and the caller along the others

  friend bool operator==(const AxisValue&, const AxisValue&) = default;
  static void fields(auto& self, auto& visit) {
    visit(self.axis, self.spelling, self.label, self.is_type, self.is_tuned);
  }
};

/// How long a variant took.
struct Measurement {
  std::string gpu;
  std::uint32_t capability = 0;
  std::vector<Constant> shape;  ///< the call's integers, by their paths
  std::uint64_t nanoseconds = 0;

  static void fields(auto& self, auto& visit) {
    visit(self.gpu, self.capability, self.shape, self.nanoseconds);
  }
};

inline constexpr std::size_t max_variants = 4096;

/// What makes a kernel one of a family.
struct Variant {
  std::string family;       ///< `pkg::mod::fn`
  std::uint32_t order = 0;  ///< without measurements, the first that fits a call is taken
  std::vector<AxisValue> values;
  bool is_rejected = false;  ///< tuning found it wrong
  std::vector<Measurement> measurements;

  /// "T=f16 D=64": its values along the `select` axes. Variants that share them are alternatives.
  std::string selection() const;

  static void fields(auto& self, auto& visit) {
    visit(self.family, self.order, self.values, self.is_rejected, self.measurements);
  }
};

struct KernelInfo {
  std::string name;    ///< `pkg::mod::fn`
  std::string source;  ///< below its root
  std::string backend;
  std::string contract;
  std::vector<Param> params;
  std::vector<Entry> entries;
  /// What a struct holds by value comes before it, so walking into members always ends.
  std::vector<Definition> definitions;
  std::vector<Constant> constants;  ///< those that the contract uses
  std::optional<Variant> variant;

  static void fields(auto& self, auto& visit) {
    visit(self.name, self.source, self.backend, self.contract, self.params, self.entries,
          self.definitions, self.constants, self.variant);
  }
};

struct Variable {
  std::string name;  ///< as the source qualifies it
  std::string symbol;
  std::uint64_t size = 0;
  bool managed = false;

  static void fields(auto& self, auto& visit) {
    visit(self.name, self.symbol, self.size, self.managed);
  }
};

struct Image {
  Arch arch;
  std::vector<Variable> variables;
  std::string code;         ///< a cubin, or PTX with a final NUL
  std::string jit_options;  ///< for PTX: ptxas's, separated by spaces

  static void fields(auto& self, auto& visit) {
    visit(self.arch, self.variables, self.code, self.jit_options);
  }
};

/// Null where none runs on such a device.
const Image* best_image(std::span<const Image> images, int capability);

/// The code that loads as one module: a kernel, and those that share variables with it.
struct Unit {
  std::string scope;  ///< whose variables these are: `pkg::mod`, or `pkg` for relocatable code
  std::uint32_t cuda_version = 0;  ///< of the toolkit: 13000 is 13.0
  std::vector<Image> images;       ///< best first

  Hash hash() const;
  static void fields(auto& self, auto& visit) { visit(self.scope, self.cuda_version, self.images); }
};

/// `(i32 n, const f32* x)`.
std::string parameter_list(std::span<const Param> params);

/// Changes when a caller would have to: with a parameter's name, type or layout. Typed headers hold
/// it, so it is the same in every release.
std::uint64_t signature_hash(const std::vector<Param>& params);

/// Changes with any member or enumerator. Typed headers hold it too.
std::uint64_t definitions_hash(const std::vector<Definition>& definitions);

/// Nominal: beyond 16-byte alignment the real offsets vary by architecture.
std::vector<std::uint64_t> parameter_offsets(std::span<const Param> params);

/// 13000 is "13.0".
std::string cuda_version_text(std::uint32_t version);

}  // namespace kbuild::artifacts
