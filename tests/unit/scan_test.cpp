#include "source/scan/file_facts.hpp"
#include "source/scan/names.hpp"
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
}

TEST_CASE("the leading directives end at code, or at a conditional that is not all of them") {
  const std::string start = "// c\n#pragma once\n#define A 1\n#include <a>\n";
  for (const char* rest : {"int x;\n#include <b>\n", "#if A\n#include <b>\nint x;\n#endif\n",
                           "#if __has_include(\"b\")\n#include <b>\n#endif\n"}) {
    const FileFacts facts = FileFacts::of(start + rest);
    REQUIRE(facts.leading.size() == 2);
    CHECK(facts.leading[1].end == start.size());
    CHECK(facts.is_once);
  }
  CHECK(FileFacts::of(start + "#if A\n#include <b>\n#endif\n").leading.size() == 5);
  CHECK(!FileFacts::of("#if A\n#pragma once\n#endif\n").is_once);
}

TEST_CASE("namespaces and kernels are noted") {
  const FileNames facts = FileNames::of(
      "namespace a::b { inline namespace c { __global__ void k(int) { f(1); } } } using namespace "
      "d;");
  CHECK(facts.namespaces == NameSet{"a::b", "a::b::c"});
  CHECK(facts.kernels == NameSet{"k"});
}

TEST_CASE("a kernel is plain only if none of its headings can be a template's") {
  const FileNames facts = FileNames::of(R"(
#include <cuda_fp16.h>
__global__ void first() {}
extern "C" __global__ void c_linkage() {}
template <class T>
#if A
#endif
static __global__ void templated(T) {}
TEMPLATE __global__ void by_macro() {}
__global__ void overloaded();
template <int N> __global__ void overloaded() {}
)");
  CHECK(facts.plain == NameSet{"first", "c_linkage"});
}
