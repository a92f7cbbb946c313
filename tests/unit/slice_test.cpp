#include "backend/nvcc/commands.hpp"
#include "source/slice/slicer.hpp"
#include "support/runs.hpp"
#include "tests/support/checks.hpp"

using namespace kbuild::tool;
using slice::Slicer;

namespace {

std::string with_kernel(std::string_view declarations, std::string_view body) {
  return cat("# 1 \"src/a.cu\"\n", declarations, "\n__attribute__((global)) void k() { ", body,
             " }\n");
}

std::vector<slice::Slice> groups_of(const std::string& text) {
  return llvm::cantFail(llvm::cantFail(Slicer::of(text, slice::Layout::by_words)).groups({}));
}

std::string sliced(std::string_view declarations, std::string_view body) {
  const std::string text = with_kernel(declarations, body);
  return groups_of(text).at(0).printed.text;
}

bool keeps(std::string_view declarations, std::string_view body) {
  return sliced(declarations, body).find("marked") != std::string::npos;
}

std::string in_toolkit(std::string_view declarations) {
  return cat("# 1 \"cuda0/a.h\" 1\n", declarations, "\n# 1 \"src/a.cu\" 2\n");
}

std::string why_uncut(const std::string& text) {
  return toString(Slicer::of(text, slice::Layout::by_words).takeError());
}

std::string repeated(std::string_view text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

}  // namespace

TEST_CASE("a slice has what its kernels reach, at any depth, and no more") {
  constexpr std::string_view chain = "enum { marked }; constexpr int b = marked; using A = int[b];";
  CHECK(keeps(chain, "A a;"));
  CHECK(!keeps(chain, "int a;"));
}

TEST_CASE("a declaration of the user's stays if its name is spelt in any way") {
  CHECK(keeps("struct S { int x; }; int x(int marked);", "S s; s.x;"));
  CHECK(keeps("namespace n { int f(int marked); } int f();", "f();"));
  CHECK(keeps("using A = B<struct Tag, marked>;", "Tag* t;"));
  CHECK(!keeps("template <class T> int f(T marked); struct S; int g(struct S* marked);", "T, S;"));
  CHECK(keeps("struct A {}; int operator+(A, A marked);", ""));
  CHECK(keeps("int v = marked;", R"(asm volatile("mov %0,\t" "v;");)"));
}

TEST_CASE("a library's declaration must also be in sight") {
  CHECK(!keeps(in_toolkit("namespace n { int f(int marked); }") + "int f();", "f();"));
  CHECK(keeps(in_toolkit("namespace n { int f(int marked); }"), "using namespace n; f();"));
}

TEST_CASE("a file is the toolkit's by where it was found") {
  const auto is_users = [](std::string_view markers) {
    return keeps(cat(markers, "\nnamespace n { int f(int marked); }\n# 1 \"src/a.cu\" 2"), "f();");
  };
  CHECK(!is_users(R"(# 1 "cuda0/a.h" 1)"));
  CHECK(is_users(R"(# 1 "cuda0/a.h")"));
  CHECK(is_users(R"(# 1 "cuda0/../../a.h" 1)"));
  CHECK(is_users(R"(# 1 "/home/c++/a.h" 1 3)"));
}

TEST_CASE("an annotation reaches no other kernel's") {
  const std::string annotation = "__attribute__((device, used)) void kbuild_annotation";
  const std::string text = cat("__attribute__((global)) void a() { ", repeated("0;", 9000), "}",
                               annotation, "(Id<a>) {} __attribute__((global)) void b() { ",
                               repeated("0;", 9000), "}", annotation, "(Id<b>) {}");
  const std::vector<slice::Slice> groups = groups_of(text);
  REQUIRE(groups.size() == 2);
  for (const slice::Slice& group : groups) CHECK(group.entries.count() == 2);
}

TEST_CASE("an early use of a template stays only before a declaration that could change it") {
  const std::string probe =
      "template <class T> struct Has { int n[sizeof(f(T()))]; }; struct A {};";
  CHECK(keeps(probe + "int host() { Has<A> marked; } int f(A);", "Has<A> h;"));
  CHECK(!keeps(probe + "int f(A); int host() { Has<A> marked; }", "Has<A> h;"));
  CHECK(!keeps("struct A; int host() { A* marked; } struct A {};", "A a;"));
}

TEST_CASE("a kernel that the reader does not account for has the source compiled whole") {
  CHECK_HAS(why_uncut("void f() { __attribute__((global)) void k(); }"), "kbuild cannot read");
}

TEST_CASE("a host function needs only its declaration") {
  CHECK(!keeps("int f() { return marked; }", "decltype(f()) x;"));
  CHECK(keeps("auto f() { return marked; }", "decltype(f()) x;"));
}

TEST_CASE(
    "a library's operator or specialization is kept only where a value of its class can arise") {
  const std::string text = in_toolkit("struct A {}; int operator+(A, A marked);");
  CHECK(keeps(text, "A a;"));
  CHECK(!keeps(text, "1 + 1;"));
  CHECK(!keeps(
      in_toolkit("struct A; template <class> struct T; template <> struct T<A> { int marked; };"),
      "T<int>* t;"));
}

TEST_CASE("what cannot be read is kept") { CHECK(keeps("int 5 marked;", "")); }

TEST_CASE("a kernel that is declared through its type has no body to compile") {
  const std::string declared =
      "template <int> __attribute__((global)) void t(); __attribute__((global)) decltype(t<1>) d;";
  const std::string text = with_kernel(declared, "");
  CHECK(groups_of(text).at(0).subjects == std::vector<std::string>{"k"});
  CHECK(groups_of(declared).empty());
}

TEST_CASE("a specialization that names nothing is read like any other declaration") {
  CHECK(keeps("template <>; template <> static_assert(marked);", ""));
}

TEST_CASE("a slice's text depends on no line number or indentation") {
  CHECK(sliced("int x;", "x = 1;") == sliced("\n\n# 40 \"src/a.cu\"\n   int   x;", "\n\tx\n= 1;"));
}

TEST_CASE("text that cannot be cut, or passes a limit, is refused with its cause") {
  CHECK_HAS(why_uncut("# 7 \"a.h\"\nvoid f() { ) }"),
            "a bracket closes nothing near line 7 of a.h");
  CHECK_HAS(why_uncut("char c = 'a;"), "a literal is never closed");
  CHECK_HAS(why_uncut(repeated("namespace n {", 100'000) + repeated("}", 100'000)),
            "nested more than");
}

TEST_CASE("a friend that an instantiation defines is refused only if it is known beforehand") {
  const auto definer = [](std::string_view head) {
    return cat("template <class T> struct D { friend auto ", head, " { return T(); } };");
  };
  const std::string promises = "struct Tag { friend auto f(Tag); friend auto operator+(Tag); };";
  CHECK(why_uncut(definer("f(Tag)")).empty());
  CHECK(why_uncut(promises + definer("f(const D&)") + definer("operator-(Tag)")).empty());
  CHECK(why_uncut("int f(int);" + definer("f(Tag)")).empty());
  for (const char* head : {"f(Tag)", "f(Of<D>)", "f(Tag, D* = nullptr)", "operator+(Tag)"})
    CHECK_HAS(why_uncut(promises + definer(head)), "instantiating D defines a friend");
}

TEST_CASE("deep brackets and classes overflow nothing") {
  const std::string classes =
      repeated("struct S {", 50'000) + "int marked;" + repeated("};", 50'000);
  CHECK(keeps(classes, repeated("(", 50'000) + "S()" + repeated(")", 50'000)));
}

TEST_CASE("changing one item moves no distant cut") {
  std::vector<Weighed> items;
  items.reserve(1000);
  for (int i = 0; i < 1000; ++i) items.push_back({cat("kernel", i), 1});
  const std::vector<std::size_t> before = stable_runs(items, 20);
  items[500].weight = 15;
  const std::vector<std::size_t> after = stable_runs(items, 20);
  CHECK(std::includes(after.begin(), after.end(), before.begin(), before.end()));
  CHECK(after.size() - before.size() < 8);
  for (std::size_t i = 1; i < before.size(); ++i) CHECK(before[i] - before[i - 1] <= 20);
}

TEST_CASE("kin share a run, and runs are as small as the budget allows") {
  const std::vector<Weighed> items{{"a1", 1, "a"}, {"b", 2}, {"a2", 1, "a"}, {"c", 2}};
  using Runs = std::vector<std::vector<std::size_t>>;
  CHECK(plan_runs(items, {.smallest = 1, .largest = 64, .free_runs = 3}) == Runs{{0, 2}, {1}, {3}});
  CHECK(plan_runs(items, {.smallest = 1, .largest = 64, .free_runs = 1}) == Runs{{0, 2, 1, 3}});
  CHECK(plan_runs(items, {.smallest = 1, .largest = 1.5, .free_runs = 1}).size() == 4);
}

TEST_CASE("nvcc's plan is taken only where all of it is understood") {
  const auto parse = [](std::string_view more_flags, std::string_view more_lines) {
    return nvcc::Commands::of(DryRun::parse(
        cat("#$ CICC_PATH=/nvvm/bin\n#$ /bin/gcc -E @kbuild.flags -include \"cuda_runtime.h\" "
            "kbuild.cu "
            "-o t.ii\n"
            "#$ \"$CICC_PATH/cicc\" --orig_src_path_name \"/x/a.cu\" -ftz=0 ",
            more_flags, " t.ii --late -o a.ptx\n", more_lines)));
  };
  const auto known = parse("", "#$ ptxas a.ptx\n");
  REQUIRE(known);
  CHECK(join(known->preprocessor, " ") == "/bin/gcc -E @kbuild.flags");
  CHECK(join(known->compiler, " ") == "/nvvm/bin/cicc -ftz=0 --late");
  CHECK(!parse("", "#$ another-step a.ptx\n"));
  CHECK(!parse("--new-file /tmp/tmpxft_1", ""));
  CHECK(!parse("$OTHER", ""));
}
