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

TEST_CASE("attributes and pragmas are noted by name, without their arguments") {
  const FileFacts facts = FileFacts::of(
      "[[gnu::aligned(n), b]] int x[m]; __attribute__((c(d), e)) int y;\n"
      "#pragma f g\n#define P _Pragma(\"h(i)\")");
  CHECK(facts.attributes == NameSet{"gnu", "aligned", "b", "c", "e"});
  CHECK(facts.pragmas == NameSet{"f", "h"});
}

TEST_CASE("namespaces and kernels are noted") {
  const FileFacts facts = FileFacts::of(
      "namespace a::b { inline namespace c { __global__ void k(int) { f(1); } } } using namespace "
      "d;");
  CHECK(facts.namespaces == NameSet{"a::b", "a::b::c"});
  CHECK(facts.kernels == NameSet{"k"});
}
