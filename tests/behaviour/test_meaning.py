"""A slice means what its source means, also where C++ uses a declaration that nothing names."""

import re
import unittest

from harness import Case, kernel

DEVICE = "#define D __host__ __device__\n"
# Declarations, statements that store a number, and that number. Most have a second declaration
# that would silently serve if the right one were lost.
UNSPELT = {
    "operator": (
        "struct A { D operator int() const { return 1; } }; D int operator+(A, A) { return 7; }",
        "*out = A{} + A{};",
        7,
    ),
    "operator_of_a_base": (
        "struct B { D operator int() const { return 1; } }; D int operator-(const B&) { return 7; }"
        "struct A : B {};",
        "*out = -A{};",
        7,
    ),
    "operator_of_an_enum": (
        "enum E { e = 1 }; D int operator|(E, E) { return 7; }",
        "*out = e | e;",
        7,
    ),
    "operator_through_a_constructor": (
        "struct A {}; struct W { D W(A) {} }; D int operator*(W, W) { return 7; }",
        "*out = A{} * A{};",
        7,
    ),
    "operator_through_any_conversion": (
        "struct W {}; D int operator%(W, W) { return 7; }"
        "struct A { template <class T> D operator T() const { return T(); } };"
        "using V = decltype(W());",
        "*out = A{} % V{};",
        7,
    ),
    "comma_operator": ("struct A {}; D int operator,(A, int) { return 7; }", "*out = (A{}, 1);", 7),
    "operator_new": (
        "struct Tag {}; D void* operator new(size_t n, Tag, int* p) { p[1] = 0; return p; }",
        "new (Tag{}, out) int(7);",
        7,
    ),
    "placement_new": ("#include <new>\n", "new (out) int(7);", 7),
    "literal_operator": (
        'D constexpr int operator""_k(unsigned long long n) { return n + 6; }',
        "*out = 1_k;",
        7,
    ),
    "argument_dependent": (
        "namespace n { struct A {}; D int f(A) { return 7; } } template <class T> D int f(T) { return 1; }",
        "*out = f(n::A{});",
        7,
    ),
    "later_overload": (
        "template <class T> D int g(T x) { return f(x); } template <class T> D int f(T) { return 1; }"
        "struct A {}; D int f(A) { return 7; }",
        "*out = g(A{});",
        7,
    ),
    "range_for": (
        "namespace n { struct R { int v[2]; }; D const int* begin(const R& r) { return r.v; }"
        "D const int* end(const R& r) { return r.v + 2; } }",
        "int s = 0; n::R r{{3, 4}}; for (int x : r) s += x; *out = s;",
        7,
    ),
    "structured_binding": (
        "#include <utility>\nstruct P { int a = 1; }; template <size_t> D int get(P) { return 7; }"
        "template <> struct std::tuple_size<P> { static constexpr size_t value = 1; };"
        "template <> struct std::tuple_element<0, P> { using type = int; };",
        "auto [x] = P{}; *out = x;",
        7,
    ),
    "initializer_list": (
        "#include <initializer_list>\n",
        "int s = 0; for (int x : {3, 4}) s += x; *out = s;",
        7,
    ),
    "three_way_comparison": (
        "#include <compare>\nstruct A { int v; auto operator<=>(const A&) const = default; };",
        "constexpr bool less = A{1} < A{2}; *out = less ? 7 : 1;",
        7,
    ),
    "rewritten_comparison": (
        "struct A { D operator int() const { return 0; } }; D bool operator==(int, A) { return true; }",
        "*out = A{} != 5 ? 1 : 7;",
        7,
    ),
    "deduction_guide": (
        "template <class T> struct B { T v; D B(T x) : v(x) {} }; B(char) -> B<long>;",
        "B b('a'); *out = sizeof b - 1;",
        7,
    ),
    "specialization": (
        "template <class> struct T { enum { v = 1 }; }; struct A; using Alias = A*;"
        "template <class U> struct T<U*> { enum { v = 2 }; }; template <> struct T<A*> { enum { v = 7 }; };",
        "*out = T<Alias>::v;",
        7,
    ),
    "member_specialization": (
        "template <class> struct T { static D int f() { return 1; } };"
        "template <> D int T<int>::f() { return 7; }",
        "*out = T<int>::f();",
        7,
    ),
    "members_defined_outside": (
        "struct A { int* p; D A(int*); D ~A(); }; D A::A(int* q) : p(q) {} D A::~A() { *p = 7; }",
        "A a(out);",
        7,
    ),
    "virtual_function": (
        "struct B { virtual D int f() { return 1; } }; struct A : B { D int f() override; };"
        "D int A::f() { return 7; }",
        "A a; B& b = a; *out = b.f();",
        7,
    ),
    "hidden_friend": (
        "struct A {}; template <class T> D int f(T) { return 1; }"
        "struct B { friend D int f(A) { return 7; } }; D int f(A);",
        "*out = f(A{});",
        7,
    ),
    "default_argument": ("D int f(int x) { return x; } D int f(int = 7);", "*out = f();", 7),
    "using_directive": (
        "namespace n { D int f(int) { return 7; } } D int f(double) { return 1; } using namespace n;",
        "*out = f(0);",
        7,
    ),
    "chained_using_directives": (
        "namespace a { D int f(int) { return 7; } } namespace b { using namespace a; }"
        "namespace c = b; D int f(double) { return 1; }",
        "using namespace c; *out = f(0);",
        7,
    ),
    "inline_namespace": (
        "namespace a { inline namespace v {} D int f(double) { return 1; } }"
        "namespace a { namespace v { D int f(int) { return 7; } } }",
        "*out = a::f(0);",
        7,
    ),
    "enumerator": ("enum { first = 5, second, third };", "*out = third;", 7),
    "later_declarator": ("constexpr int a = 1 < 2, b = 7, c = 2 > 1;", "*out = b;", 7),
    "completed_type": (
        "struct A; template <class T, int = sizeof(T)> D int f(int) { return 7; }"
        "template <class> D int f(...) { return 1; } struct A {};",
        "*out = f<A>(0);",
        7,
    ),
    "deleted_overload": (
        "D int f(long); D int f(int) = delete;"
        "template <class T, class = decltype(f(T()))> D int g(T) { return 1; } D int g(...) { return 7; }",
        "*out = g(0);",
        7,
    ),
    "pack_pragma": (
        "#pragma pack(push, 1)\nstruct Unused { char c; int i; };\n#pragma pack(push, 2)\n"
        "struct Other {};\n#pragma pack(pop)\nstruct A { char c; int i; short s; };\n#pragma pack(pop)\n",
        "*out = sizeof(A);",
        7,
    ),
    "pragma_of_the_next_declaration": (
        "int host(); struct H { static int f() { return host(); } };\n#pragma nv_exec_check_disable\n"
        "template <class T> D int unused() { return T::f(); }\n#pragma pack(1)\nstruct A { char c[3]; int i; };",
        "*out = sizeof(A);",
        7,
    ),
    "builtin_line": (
        "D int line(int n = __builtin_LINE()) { return n; }\n\n\n\n",
        "*out = line();",
        7,
    ),
    "redeclared_attribute": (
        "struct __align__(8) A; struct A { char c; };",
        "*out = sizeof(A) - 1;",
        7,
    ),
    "constexpr_host_function": (
        "constexpr int f() { return 7; } constexpr int v = f();",
        "*out = v;",
        7,
    ),
    "tag_declared_in_an_alias": (
        "template <class> struct S {}; template <class T> D int f(T) { return 1; }"
        "namespace n { using A = S<struct Tag>; D int f(A) { return 7; } }",
        "*out = f(n::A{});",
        7,
    ),
    "class_named_by_a_member_typedef": (
        "struct A {}; template <class> struct T { enum { v = 1 }; };"
        "template <> struct T<A> { enum { v = 7 }; }; struct C { typedef struct A type; };",
        "*out = T<C::type>::v;",
        7,
    ),
    "member_of_a_nested_class": (
        "struct A { struct B; }; struct A::B { template <class> D int f() { return 1; } };"
        "template <> int A::B::f<int>() { return 7; }",
        "*out = A::B().f<int>();",
        7,
    ),
    "name_in_a_pragma": (
        "constexpr int n = 2;",
        "\n#pragma unroll n\nfor (int i = 2; i < out[1]; ++i) out[i] = 7;",
        7,
    ),
    "instantiated_while_incomplete": (
        "template <class T> constexpr int v = requires { sizeof(T); } ? 1 : 7;"
        "struct A; int host() { return v<A>; } struct A {};",
        "*out = v<A>;",
        7,
    ),
    "instantiated_before_an_overload": (
        "template <class T> constexpr int v = requires { f(T()); } ? 1 : 7;"
        "struct A {}; using Early = int[v<A>]; void f(A);",
        "*out = v<A>;",
        7,
    ),
    "instantiated_before_a_specialization": (
        "template <class> constexpr int v = 7; int early = v<int*>;"
        "template <class T> constexpr int v<T*> = 1;",
        "*out = v<int*>;",
        7,
    ),
    "deduced_host_result": ("auto f() { return 1L; }", "*out = sizeof(decltype(f())) - 1;", 7),
}
# These differ between nvcc and NVRTC.
DIALECT = {
    "suffixed_overload": (
        "D int f(float) { return 7; } D int f(double) { return 1; }",
        "*out = f(pow(1.0f, 2.0f));",
        7,
    ),
    "greatest_alignment": ("#include <cstddef>\n", "*out = sizeof(std::max_align_t) / 4 - 1;", 7),
    "host_macro": ("#ifdef __GNUC__\n#define V 7\n#else\n#define V 1\n#endif\n", "*out = V;", 7),
}
TEMPLATE = "template <int N> __global__ void k(int* out) { *out = N; }\n"
# Each makes k<7>, and nothing else.
INSTANTIATIONS = {
    "launch": "void go() { k<7><<<1, 1>>>(nullptr); }",
    "explicit": "template __global__ void k<7>(int*);",
    "address": "void* table[] = {(void*)k<7>};",
    "function_template": "template <int N> void go() { k<N><<<1, 1>>>(nullptr); } void f() { go<7>(); }",
    "constructor": "template <int N> struct A { A() { k<N><<<1, 1>>>(nullptr); } }; A<7> at_start;",
    "destructor": "template <int N> struct A { ~A() { k<N><<<1, 1>>>(nullptr); } }; void f() { A<7>(); }",
    "operator": "template <int N> struct A {}; template <int N> void operator!(A<N>) { k<N><<<1, 1>>>(0); }"
    "void f(A<7> a) { !a; }",
    "virtual": "struct B { virtual void f(); };"
    "template <int N> struct A : B { void f() override { k<N><<<1, 1>>>(0); } }; B* b = new A<7>;",
    "explicit_class": "template <int N> struct A { void f() { k<N><<<1, 1>>>(0); } }; template struct A<7>;",
    "generic_lambda": "template <int N> struct C { enum { v = N }; }; template <class F> void with(F f) { f(C<7>()); }"
    "void f() { with([](auto c) { k<c.v><<<1, 1>>>(0); }); }",
    "library_callback": "#include <functional>\n"
    "template <int N> struct A { void operator()() { k<N><<<1, 1>>>(0); } }; std::function<void()> f = A<7>();",
    "discarded_branch": "template <int N> void go() { if constexpr (N) k<N><<<1, 1>>>(0); else k<N + 1><<<1, 1>>>(0); }"
    "auto p = go<7>;",
}


class Meaning(Case):
    def stored(self, name):
        """The numbers that an artifact's PTX stores, once the optimizer has folded them."""
        text = (self.dir / f"out/p/{name}.bin").read_bytes().decode("latin-1")
        return re.findall(r"(?:mov\.[ub]32\s+%r\d+|st\.global\.[ub]32\s+\[%rd\d+\]), (\d+);", text)

    def build_sliced(self, *flags):
        output = self.build("src", "--explain", "--", "-w", *flags, arch="compute_90")
        self.assertNotRegex(output, "compiled whole|one slice")

    def test_declarations_that_nothing_names_are_kept(self):
        cases = {**UNSPELT, **DIALECT}
        for name, (declarations, body, _) in cases.items():
            self.write(
                f"src/{name}.cu",
                f"{DEVICE}{declarations}\n__global__ void k(int* out) {{ {body} }}",
            )
        self.build_sliced("-std=c++20", "--expt-relaxed-constexpr")
        for name, (_, _, expected) in cases.items():
            with self.subTest(name):
                self.assertIn(str(expected), self.stored(f"{name}__k"))

    def test_host_code_instantiates_through_any_chain(self):
        for name, code in INSTANTIATIONS.items():
            self.write(f"src/{name}.cu", TEMPLATE + code)
        self.build_sliced("-std=c++17")
        self.assertEqual(self.files(), sorted(f"{name}__k_7.bin" for name in INSTANTIATIONS))
        for name in INSTANTIATIONS:
            self.assertEqual(self.stored(f"{name}__k_7"), ["7"])

    def test_no_kernel_is_lost(self):
        self.write("include/cuda/ops.cuh", f"namespace cuda {{ {kernel('own')} }}")
        self.write(
            "src/a.cu",
            '#include "cuda/ops.cuh"\n__global__ void fill(auto* out) { *out = 2; }\n'
            "void go(float* p) { fill<<<1, 1>>>(p); }\n[[gnu::global]] void attributed() {}\n"
            f'#line 1 "cuda0/generated.cu"\n{kernel("renamed")}',
        )
        self.build_sliced("-std=c++20", "-Iinclude")
        names = ["a::attributed", "a::cuda::own", "a::fill_f32", "a::renamed"]
        self.assertEqual(sorted(self.kernels()), names)

    def test_a_projects_own_cub_gets_no_artifacts(self):
        self.write(
            "copy/cub/version.cuh", "namespace cub { template <int> __global__ void k() {} }"
        )
        self.write("src/a.cu", "#include <cub/version.cuh>\nauto p = cub::k<1>;\n" + kernel())
        self.build_sliced("-Icopy")
        self.assertEqual(self.files(), ["a__k.bin"])

    def test_the_list_of_architectures_has_them_all(self):
        self.write(
            "a.cu",
            "constexpr int archs[] = {__CUDA_ARCH_LIST__}, both = archs[0] * 10000 + archs[1];\n"
            + kernel(value="both"),
        )
        for backend in ("auto", "nvrtc"):
            self.build("a.cu", "--backend", backend, "--", "-w", arch="compute_90,compute_80")
            self.assertEqual(self.stored("a__k"), ["8000900"] * 2)

    def test_a_users_symbol_keeps_its_name_whatever_that_looks_like(self):
        names = ("prototype_1", "__unnamed_2")
        variables = (
            "__device__ int prototype_7, mrg32k3aMine; namespace cub { __device__ int count; }\n"
        )
        kernels = (
            f'extern "C" {kernel(n, "++prototype_7 + ++mrg32k3aMine + ++cub::count")}'
            for n in names
        )
        self.write(
            "a.cu", variables + "".join(kernels) + f"namespace thrust {{ {kernel('mine')} }}"
        )
        for backend in ("auto", "nvrtc"):
            self.build("a.cu", "--backend", backend, arch="compute_90")
            found = self.kernels()
            self.assertIn("a::thrust::mine", found)
            for name in names:
                self.assertIn(
                    f".entry {name}(".encode(), (self.dir / f"out/p/a__{name}.bin").read_bytes()
                )
                self.assertCountEqual(
                    [variable["name"] for variable in found[f"a::{name}"]["variables"]],
                    ["prototype_7", "mrg32k3aMine", "cub::count"],
                )

    def test_an_inline_variable_is_one_across_relocatable_sources(self):
        self.write("src/count.h", "__device__ inline int& count() { static int n; return n; }\n")
        for name in "ab":
            self.write(f"src/{name}.cu", '#include "count.h"\n' + kernel(name, "++count()"))
        self.build("src", "--", "-rdc=true")
        self.assertEqual(len({v["name"] for v in self.kernels()["a::a"]["variables"]}), 1)


if __name__ == "__main__":
    unittest.main()
