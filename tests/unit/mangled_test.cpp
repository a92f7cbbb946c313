#include <array>
#include <typeinfo>

#include "artifacts/canonical.hpp"
#include "package/reflect/spelling.hpp"
#include "tests/support/checks.hpp"

using namespace kbuild::artifacts;

namespace shapes {
template <class T, int N, bool Flag = true>
struct Tile {};
inline namespace THRUST_300001_SM_900_NS {  // NOLINT(readability-identifier-naming)
struct Versioned {};
}  // namespace THRUST_300001_SM_900_NS
}  // namespace shapes

namespace {

struct Hidden {};

template <class T>
std::string name_of() {
  return canonical(*parse_mangled_type(typeid(T).name()));
}

std::string kernel_name(std::string_view symbol) {
  return kbuild::tool::readable_name(*parse_mangled_symbol(symbol)->parts[0]);
}

}  // namespace

TEST_CASE("the host compiler's types get canonical names") {
  CHECK(name_of<long>() == "i64");
  CHECK(name_of<long long>() == "i64");
  CHECK(name_of<const float* const*>() == "const f32* const*");
  CHECK(name_of<float (*)(int, bool)>() == "f32(*)(i32, bool)");
  CHECK(name_of<unsigned char(*)[2][3]>() == "u8(*)[2][3]");
  CHECK(name_of<shapes::Tile<shapes::Tile<double, -4>, 2, false>>() ==
        "shapes::Tile<shapes::Tile<f64, -4, true>, 2, false>");
  CHECK(name_of<std::array<int, 3>>() == "std::array<i32, 3>");
  CHECK(name_of<shapes::Versioned>() == "shapes::Versioned");
  CHECK(name_of<Hidden>() == "Hidden");
}

TEST_CASE("template parameters and packs are replaced by their arguments") {
  const TermPtr entity = parse_mangled_symbol("_Z1kIfJidEEvPKT_DpPT0_");
  REQUIRE(entity->parts.size() == 4);
  CHECK(canonical(*entity->parts[1]) == "const f32*");
  CHECK(canonical(*entity->parts[3]) == "f64*");
  CHECK(parse_mangled_symbol("_Z1kIfEvPN1SIT_E4TypeE")->contains(Term::Kind::unresolved));
}

TEST_CASE("instantiations get readable names that keep them apart") {
  CHECK(kernel_name("_Z3sumIfLi256EEvPT_") == "sum_f32_256");
  CHECK(kernel_name("_Z3sumIPfLin4EEvv") == "sum_f32_ptr_neg4");
  CHECK(kernel_name("_ZN2ns12_GLOBAL__N_11kEv") == "ns::k");
  CHECK(kernel_name("__nv_static_3_abc__Z1kv") == "k");
  const std::string stem(200, 'a');
  CHECK(kbuild::tool::shortened(stem + 'x').size() == 96);
  CHECK(kbuild::tool::shortened(stem + 'x') != kbuild::tool::shortened(stem + 'y'));
}

TEST_CASE("a name that nests or multiplies without end is refused") {
  CHECK(!parse_mangled_type(std::string(100000, 'P') + 'f'));
  std::string doubling = "_Z1k1AIiiE";
  for (const char previous : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    doubling += {'S', '_', 'I', 'S', previous, '_', 'S', previous, '_', 'E'};
  }
  const TermPtr entity = parse_mangled_symbol(doubling);
  CHECK((!entity || entity->contains(Term::Kind::unresolved)));
}

TEST_CASE("a name as the source spells it meets its canonical form") {
  for (const auto& [written, stored] : std::initializer_list<std::pair<const char*, const char*>>{
           {"cfg::bias<float>", "cfg::bias<f32>"},
           {" ::cfg :: bias< unsigned long long int,4u >", "cfg::bias<u64, 4>"},
           {"v<half, std::int8_t, unsigned, signed char, -3>", "v<f16, i8, u32, i8, -3>"},
           {"Box<float const*, size_t>::value", "Box<const f32*, u64>::value"}}) {
    CHECK(canonical_spelling(written) == canonical_spelling(stored));
  }
  CHECK(canonical_spelling("v<unsigned>") != canonical_spelling("v<i32>"));
  CHECK(canonical_spelling("a::b") != canonical_spelling("ab"));
}
