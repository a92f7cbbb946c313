#include "scan/dialect.hpp"
#include "tests/support/checks.hpp"

using namespace kbuild::tool;

namespace {

std::string headers(std::string_view text) {
  return join(FileFacts::of(text).headers, " ",
              [](const HeaderUse& header) { return header.name; });
}

}  // namespace

TEST_CASE("includes are found however they are spelt") {
  CHECK(headers(
            "\xEF\xBB\xBF#include <a.h>\r\n # /* c */ include \"b c.h\"\n#inc\\\nlude <d//e.h>") ==
        "a.h b c.h d//e.h");
  CHECK(headers("#if __has_include(<x.h>)\n#endif") == "x.h");
  CHECK(FileFacts::of("#include NAME").computes_include);
}

TEST_CASE("comments and strings hide nothing and show nothing") {
  CHECK(
      headers("// #include <a>\n/*\n#include <b>\n*/ auto s = R\"x(\n#include <c>\n)x\";").empty());
  CHECK(headers("int n = 1'000; char c = '\"'; auto s = \"/*\";\n#include <a>") == "a");
  CHECK(!FileFacts::of("// k<<<1, 1>>>()\nauto s = \"<<<\";").launches);
  CHECK(FileFacts::of("#define GO k<<<1, 1>>>()").launches);
}

TEST_CASE("an include guard tests no macro, and other conditionals do") {
  CHECK(FileFacts::of("#ifndef __A_H\n#define __A_H\n#endif").tested.empty());
  CHECK(FileFacts::of("#ifndef M_PIl\n#define M_PIl 3\n#endif").tested.contains("M_PIl"));
  CHECK(FileFacts::of("#if 0\n#elif defined __GNUC__\n#endif").tested.contains("__GNUC__"));
}

TEST_CASE("the prefix ends after the last include that stands outside a conditional") {
  const std::string prefix = "#define A 1\n#include <a>\n#if A\n#include <b>\n#endif\n";
  CHECK(FileFacts::of(prefix + "#define B\nint x;\n#include <c>\n").prefix_size == prefix.size());
  CHECK(FileFacts::of("#if A\n#include <a>\nint x;\n#endif\n").prefix_size == 0);
}

TEST_CASE("an attribute or a pragma is judged by its name, not by its arguments") {
  const auto quirk = [](std::string_view text) { return FileFacts::of(text).quirk.value_or(""); };
  CHECK(quirk("[[deprecated(why), nodiscard]] int x[n]; __attribute__((__used__)) int y;").empty());
  CHECK(quirk("#pragma unroll n\n#define U _Pragma(\"unroll(4)\")").empty());
  CHECK(quirk("[[deprecated(why), odd]]").starts_with("has an attribute with odd"));
  CHECK(quirk("#define P(x) _Pragma(#x)").starts_with("has the pragma"));
  CHECK(quirk("_Pragma").starts_with("has the pragma"));
}

TEST_CASE("namespaces and kernels are noted") {
  const FileFacts facts = FileFacts::of(
      "namespace a::b { inline namespace c { __global__ void k(int) { f(1); } } } using namespace "
      "d;");
  CHECK(facts.namespaces == NameSet{"a::b", "a::b::c"});
  CHECK(facts.kernels == NameSet{"k"});
}
