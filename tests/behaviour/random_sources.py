"""Writes valid C++ whose kernels depend on declarations in ways that are easy to miss.

A source is several puzzles, shuffled into one another. A puzzle declares a few things and gives an
expression for a kernel to store. Most have a decoy too, which serves silently if the right
declaration is lost.
"""

import random
from dataclasses import dataclass

PRELUDE = """\
#include <type_traits>
#include <utility>
#define D __host__ __device__
template <class T, class Tag> struct Strong { T value; };
template <int N> struct Int { static constexpr int value = N; };
"""
# Enough tokens and loops for a group of its own, though the optimizer soon sees through them.
BALLAST = "for (; 0;);" * 12 + "(void)(" + "+".join("0" * 1800) + ");"


@dataclass
class Type:
    spelling: str
    home: str  # a namespace in which arguments of it find functions
    class_name: str = ""  # there, if `struct NAME` can name it


def within(space, text):
    return f"namespace {space} {{\n{text}\n}}" if space else text


class Puzzle:
    def __init__(self, choose, number):
        self.choose, self.number = choose, number
        self.parts = []
        self.count = 0

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.number}_{self.count}"

    def pick(self, *options):
        return self.choose.choice(options)

    def add(self, text, space=""):
        self.parts.append(within(space, text))

    def space(self):
        a, b = self.name("a"), self.name("b")
        return self.pick("", a, a, f"{a}::{b}", f"{a}::inline {b}")

    def path(self, space, name):
        return "::".join(["", *filter(None, space.replace("inline ", "").split("::")), name])

    def new_type(self, is_class=False):
        space, t, u = self.space(), self.name("T"), self.name("U")
        forms = [
            (f"struct {t} {{}};", t, t),
            (f"struct {t}; struct {t} {{ int n; }};", t, t),
            (f"typedef struct {u} {{}} {t};", t, u),
            (f"typedef struct {{ int n; }} {t};", t, ""),
            (f"struct {u} {{ struct {t}; }}; struct {u}::{t} {{}};", f"{u}::{t}", ""),
            (f"using {t} = Strong<int, struct {u}>;", t, ""),
            (f"template <int> struct {t} {{}};", f"{t}<3>", ""),
        ]
        if not is_class:
            forms += [(f"enum {t} {{ {u} }};", t, ""), (f"enum class {t} : short {{}};", t, "")]
        text, spelling, class_name = self.pick(*forms)
        self.add(text, space)
        return Type(self.path(space, spelling), space, class_name)

    def disguise(self, kind):
        """Another way to spell a type, through up to three declarations."""
        spelling = kind.spelling
        if kind.class_name and self.choose.random() < 0.4:
            holder = self.name("H")
            self.add(f"struct {holder} {{ typedef struct {kind.class_name} type; }};", kind.home)
            spelling = self.path(kind.home, f"{holder}::type")
        for _ in range(self.choose.randrange(3)):
            space, n, m = self.space(), self.name("A"), self.name("B")
            text, form = self.pick(
                (f"using {n} = {spelling};", "{}"),
                (f"typedef {spelling} *{m}, {n};", "{}"),
                (f"struct {n} {{ using type = {spelling}; }};", "{}::type"),
                (f"struct {m} {{ typedef {spelling} type; }}; struct {n} : {m} {{}};", "{}::type"),
                (f"template <class T = {spelling}> using {n} = T;", "{}<>"),
                (f"auto {n}() -> {spelling};", "decltype({}())"),
                (f"inline auto {n}() {{ return {spelling}{{}}; }}", "decltype({}())"),
                (f"extern {spelling} {n};", "decltype({})"),
                (f"namespace {m} {{ using {n} = {spelling}; }} using {m}::{n};", "{}"),
                (f"namespace {m} {{ using {n} = {spelling}; }} using namespace {m};", "{}"),
            )
            self.add(text, space)
            spelling = form.format(self.path(space, n))
        return spelling

    def either_spelling(self, kind):
        return self.disguise(kind), self.disguise(kind)

    def overload(self):
        f, g, other = self.name("f"), self.name("g"), self.name("n")
        self.add(f"template <class T> D int {f}(T) {{ return 1; }}")
        self.add(f"template <class T> D int {g}(T value) {{ return {f}(value); }}")
        kind = self.new_type()
        one, two = self.either_spelling(kind)
        right = self.pick(
            f"D int {f}({one}) {{ return 7; }}",
            f"D int {f}({one}); int {f}({one}) {{ return 7; }}",
            f"D int ({f})({one}, int = 0) {{ return 7; }}",
            f"D int {f}({one}, int n) {{ return n; }} D int {f}({one}, int = 7);",
            f"template <class T> requires std::is_same_v<T, {one}> D int {f}(T) {{ return 7; }}",
            f"namespace {other} {{ D int {f}({one}) {{ return 7; }} }} using {other}::{f};",
            f"struct {other} {{ friend D int {f}({one}) {{ return 7; }} }}; D int {f}({one});",
        )
        self.add(right, kind.home)
        return f"{self.pick(f, g)}({two}{{}})"

    def operator(self):
        space, t, w = self.space(), self.name("T"), self.name("W")
        symbol = self.pick("+", "*", "<<", "|", ",", "==", "<", "&&")
        self.add(f"struct {t} {{ D operator int() const {{ return 1; }} }};", space)
        kind = Type(self.path(space, t), space, t)
        one, two = self.either_spelling(kind)
        head = f"D int operator{symbol}"
        converting = f"struct {w} {{ D {w}({one}) {{}} }}; {head}({w}, {one}) {{ return 7; }}"
        right = self.pick(
            f"{head}({one}, {one}) {{ return 7; }}",
            f"{head}(const {one}&, const {one}&) {{ return 7; }}",
            f"template <class T> requires std::is_same_v<T, {one}> {head}(T, T) {{ return 7; }}",
            converting
            if symbol == ","
            else f"{head}({one}, {one}); {head}({one}, {one}) {{ return 7; }}",
        )
        self.add(right, space)
        return f"({two}{{}} {symbol} {two}{{}})"

    def conversion(self):
        f, w, a, alias = self.name("f"), self.name("W"), self.name("A"), self.name("Same")
        kind = self.new_type(is_class=True)
        one, two = self.either_spelling(kind)
        self.add(f"D int {f}(...) {{ return 1; }}")
        if self.pick(True, False):
            parameter = self.pick(f"D {w}({one})", f"template <class T> D {w}(T)")
            self.add(f"struct {w} {{ {parameter} {{}} }};")
            self.add(f"D int {f}({w}) {{ return 7; }}")
            return f"{f}({two}{{}})"
        self.add(f"template <class T> using {alias} = T;")
        member = self.pick(
            f"D operator {one}() const",
            "template <class T> requires std::is_class_v<T> D operator T() const",
            f"template <class T> requires std::is_class_v<T> D operator {alias}<T>() const",
        )
        self.add(f"struct {a} {{ {member} {{ return {{}}; }} }};")
        self.add(f"D int {f}({two}) {{ return 7; }}")
        return f"{f}({a}{{}})"

    def specialization(self):
        space, s = self.space(), self.name("S")
        one, two = self.either_spelling(self.new_type())
        trait = f"template <class T> struct {s} {{ static constexpr int n = 1; }};"
        holder = f"template <class T> struct {s} {{ static D int n() {{ return 1; }} }};"
        value = "{ static constexpr int n = 7; };"
        primary, special, form = self.pick(
            (trait, f"template <> struct {s}<{one}> {value}", "{}<{}>::n"),
            (trait, f"template <int N> struct {s}<{one}[N]> {value}", "{}<{}[2]>::n"),
            (
                trait,
                f"template <class T> requires std::is_same_v<T, {one}> struct {s}<T> {value}",
                "{}<{}>::n",
            ),
            (holder, f"template <> D int {s}<{one}>::n() {{ return 7; }}", "{}<{}>::n()"),
            (holder, f"template <> int {s}<{one}>::n() {{ return 7; }}", "{}<{}>::n()"),
            (
                f"template <class> constexpr int {s} = 1;",
                f"template <> constexpr int {s}<{one}> = 7;",
                "{}<{}>",
            ),
            (
                f"template <class> D int {s}() {{ return 1; }}",
                f"template <> D int {s}<{one}>() {{ return 7; }}",
                "{}<{}>()",
            ),
        )
        self.add(primary, space)
        self.add(special, space)
        return form.format(self.path(space, s), two)

    def member(self):
        space, outer, inner, base = self.space(), self.name("O"), self.name("I"), self.name("B")
        self.add(f"struct {base} {{ virtual D int v() {{ return 1; }} }};", space)
        members = "template <class> D int f() { return 1; } D int g(); D int v() override;"
        is_nested = self.pick(True, False)
        name = f"{outer}::{inner}" if is_nested else inner
        if is_nested:
            self.add(f"struct {outer} {{ struct {inner}; }};", space)
        self.add(f"struct {name} : {base} {{ {members} }};", space)
        for head in ("template <> {} int {}::f<int>()", "{} int {}::g()", "{} int {}::v()"):
            owner = name
            if self.choose.random() < 0.3:
                owner = self.name("Alias")
                self.add(f"using {owner} = {name};", space)
            self.add(head.format(self.pick("D", ""), owner) + " { return 7; }", space)
        value = self.disguise(Type(self.path(space, name), space)) + "{}"
        as_base = f"static_cast<{self.path(space, base)}&&>({value})"
        return self.pick(f"{value}.f<int>()", f"{value}.g()", f"{as_base}.v()")

    def concept(self):
        c, f, g = self.name("C"), self.name("f"), self.name("g")
        self.add(f"template <class T> concept {c} = requires(T value) {{ {f}(value); }};")
        self.add(f"D int {g}(auto) {{ return 1; }}")
        self.add(f"D int {g}({c} auto) {{ return 7; }}")
        kind = self.new_type()
        one, two = self.either_spelling(kind)
        self.add(self.pick(f"void {f}({one});", f"inline void {f}({one}) {{}}"), kind.home)
        return f"{g}({two}{{}})"

    def library(self):
        """The user's declarations, as the libraries' templates find them."""
        space, t = self.space(), self.name("T")
        self.add(f"struct {t} {{ int n = 1; }};", space)
        one, two = self.either_spelling(Type(self.path(space, t), space, t))
        which = self.choose.randrange(4)
        if which == 0:
            self.add("#include <cuda/std/limits>")
            self.add(
                f"template <> struct cuda::std::numeric_limits<{one}> {{ enum {{ digits = 7 }}; }};"
            )
            return f"cuda::std::numeric_limits<{two}>::digits"
        if which == 1:
            self.add(f"void swap({one}&, {one}&) = delete;", space)
            return f"std::is_swappable_v<{two}>"
        if which == 2:
            self.add(f"template <std::size_t> D int get({one}) {{ return 7; }}", space)
            self.add(f"template <> struct std::tuple_size<{one}> : Int<1> {{}};")
            self.add(f"template <> struct std::tuple_element<0, {one}> {{ using type = int; }};")
            return f"[] {{ auto [n] = {two}{{}}; return n; }}()"
        self.add(f"D const int* begin(const {one}& range) {{ return &range.n; }}", space)
        self.add(f"D const int* end(const {one}& range) {{ return &range.n + 1; }}", space)
        return f"[] {{ int sum = 6; for (int n : {two}{{}}) sum += n; return sum; }}()"

    def pragma(self):
        space, n, f, s = self.name("n"), self.name("N"), self.name("f"), self.name("S")
        if self.pick(True, False):
            self.add(
                f"void {f}() {{\n#pragma pack(push, 1)\n}}\nstruct {s} {{ char c; int i; }};\n#pragma pack(pop)"
            )
            return f"sizeof({s})"
        self.add(f"constexpr int {n} = 4;")
        self.add(self.pick(f"constexpr int {n} = 1;", f"enum {{ {n} = 2 }};"), space)
        pragma = self.pick(f"\n#pragma unroll {n}\n", f'_Pragma("unroll ({n})")')
        loop = f"{pragma} for (int i = 0; i < p[0]; ++i) p[i + 1] += 1;"
        self.add(f"__device__ int {f}(volatile int* p) {{ {loop} return ::{n}; }}", space)
        return f"{space}::{f}(out)"

    def variable(self):
        v, f = self.name("v"), self.name("f")
        load = f'int n; asm volatile("ld.global.u32 %0, [{v}];" : "=r"(n)); return n;'
        declaration, body = self.pick(
            (f"__device__ int {v} = 7;", load),
            (f"static __device__ int {v};", f"return ++{v};"),
            (f"__constant__ int {v}[2] = {{7}};", f"return {v}[0];"),
            (f"template <int N> __device__ int {v} = N;", f"return ++{v}<7>;"),
            ("", f"static int {v}; return ++{v};"),
        )
        self.add(declaration)
        self.add(f"__device__ int {f}() {{ {body} }}")
        return f"{f}()"

    def early_use(self, value):
        """Has the compiler work out a constant here, in code that no other kernel needs."""
        for _ in range(self.choose.randrange(2)):
            n = self.name("E")
            text, value = self.pick(
                (f"template <int N> struct {n} : Int<N + {value}> {{}};", f"{n}<0>::value"),
                (f"constexpr int {n}() {{ return {value}; }}", f"Int<{n}()>::value"),
            )
            self.add(text)
        n = self.name("early")
        self.add(
            self.pick(
                f"static_assert({value} < 9);",
                f"int {n}() {{ return {value}; }}",
                f"using {n} = char[{value} + 1];",
                f"struct {n} {{ char bytes[{value} + 1]; }};",
                f"enum {{ {n} = {value} }};",
                f"template <class> void {n}() {{ char bytes[{value} + 1]; }}",
                f"__global__ void {n}(int* out) {{ *out = {value}; {BALLAST} }}",
            )
        )

    def order(self):
        """An answer that stands once it is given, though a later declaration would change it."""
        t, has, f, s = self.name("T"), self.name("has"), self.name("f"), self.name("S")
        defined = f"struct {t} {{}};"
        before, test, after = self.pick(
            (f"struct {t};", "sizeof(T)", defined),
            (defined, f"{f}(T())", f"void {f}({t});"),
            (defined, "T() % T()", f"void operator%({t}, {t});"),
            (
                f"{defined} template <class> struct {s};",
                f"{s}<T>()",
                f"template <> struct {s}<{t}> {{}};",
            ),
            (
                f"{defined} template <class> struct {s} {{}};",
                f"{s}<T*>::n",
                f"template <class T> struct {s}<T*> {{ enum {{ n }}; }};",
            ),
            (
                f"{defined} constexpr int {f}({t});",
                f"Int<{f}(T())>()",
                f"constexpr int {f}({t}) {{ return 1; }}",
            ),
            (
                defined,
                "std::enable_if_t<std::is_swappable_v<T>, int>()",
                f"void swap({t}&, {t}&) = delete;",
            ),
        )
        self.add(before)
        text, form = self.pick(
            (f"template <class T> constexpr int {has} = requires {{ {test}; }};", "{}<{}>"),
            (
                f"template <class T, class = void> struct {has} : Int<0> {{}};\n"
                f"template <class T> struct {has}<T, decltype(void({test}))> : Int<1> {{}};",
                "{}<{}>::value",
            ),
        )
        self.add(text)
        alias = self.name("A")
        self.add(f"using {alias} = {t};")
        self.early_use(form.format(has, self.pick(t, alias)))
        self.add(after)
        return form.format(has, t)

    def launches(self):
        """A kernel template, which host code reaches through a chain of other templates."""
        space, k = self.space(), self.name("k")
        declaration, launch = self.pick(
            (
                f"template <int N> __global__ void {k}(int* out) {{ *out = N; }}",
                "{}<@><<<1, 1>>>(0);",
            ),
            (
                f"template <int N> static __global__ void {k}(int* out) {{ *out = N; }}",
                "(void){}<@>;",
            ),
            (
                f"__global__ void {k}(auto n, int* out) {{ *out = n.value; }}",
                "{}<<<1, 1>>>(Int<@>(), 0);",
            ),
            (
                f"template <int N> [[gnu::global]] void {k}(int* out) {{ *out = N; }}",
                "{}<@><<<1, 1>>>(0);",
            ),
        )
        self.add(declaration, space)
        statement = launch.format(self.path(space, k))
        for _ in range(self.choose.randrange(4)):
            statement = self.wrap(statement)
        n, statement = self.name("host"), statement.replace("@", "7")
        self.add(
            self.pick(
                f"void {n}() {{ {statement} }}",
                f"inline void {n}() {{ {statement} }}",
                f"struct {n} {{ ~{n}() {{ {statement} }} }};",
                f"int {n} = [] {{ {statement} return 0; }}();",
            )
        )
        return "0"

    def wrap(self, statement):
        """Gives a statement that leads to this one. In both, @ stands for a number."""
        w, v, body = self.name("w"), self.name("v"), statement.replace("@", "N")
        of_value = f"constexpr int N = decltype(n)::value; {body}"
        head = "template <int N>"
        texts, call = self.pick(
            ([f"{head} void {w}() {{ {body} }}"], f"{w}<@>();"),
            ([f"void {w}(auto n) {{ {of_value} }}"], f"{w}(Int<@>());"),
            ([f"{head} struct {w} {{ {w}() {{ {body} }} }};"], f"{w}<@>();"),
            ([f"{head} struct {w} {{ virtual void f() {{ {body} }} }};"], f"new {w}<@>;"),
            (
                [f"{head} struct {w} {{}};", f"{head} void operator!({w}<N>) {{ {body} }}"],
                f"!{w}<@>();",
            ),
            ([f"{head} struct {w} {{ friend void {v}({w}) {{ {body} }} }};"], f"{v}({w}<@>());"),
            (
                [f"struct {w} {{ {head} void f(); }};", f"{head} void {w}::f() {{ {body} }}"],
                f"{w}().f<@>();",
            ),
            (
                [
                    f"struct {w} {{ {head} void f(); }};",
                    f"using {v} = {w};",
                    f"{head} void {v}::f() {{ {body} }}",
                ],
                f"{w}().f<@>();",
            ),
            ([f"inline auto {w} = [](auto n) {{ {of_value} }};"], f"{w}(Int<@>());"),
            (
                [f"inline auto {w}() {{ return []<int N>(Int<N>) {{ {body} }}; }}"],
                f"{w}()(Int<@>());",
            ),
            (
                [f"{head} void {v}() {{ {body} }}", f"{head} constexpr auto {w} = &{v}<N>;"],
                f"{w}<@>();",
            ),
            (
                [
                    f"{head} int {v}() {{ {body} return 0; }}",
                    f"{head} void {w}(int = {v}<N>()) {{}}",
                ],
                f"{w}<@>();",
            ),
            (
                [f"template <int N, class F> void {w}(F f) {{ f(Int<N>()); }}"],
                f"{w}<@>([](auto {v}) {{ {statement.replace('@', f'decltype({v})::value')} }});",
            ),
            (
                [
                    f"{head} void {v}() {{ {body} }}",
                    f"template <auto F> struct {v}_call {{ {v}_call() {{ F(); }} }};",
                    f"{head} using {v}_alias = {v}_call<{v}<N>>;",
                    f"template <int N, template <int> class T> void {w}() {{ T<N>(); }}",
                ],
                f"{w}<@, {v}_alias>();",
            ),
        )
        for text in texts:
            self.add(text)
        return call


KINDS = (
    *(Puzzle.overload, Puzzle.specialization, Puzzle.launches) * 2,
    Puzzle.operator,
    Puzzle.conversion,
    Puzzle.member,
    Puzzle.concept,
    Puzzle.library,
    Puzzle.pragma,
    Puzzle.variable,
    Puzzle.order,
)


def shuffled_together(choose, lists):
    """Each list keeps its own order."""
    turns = [items for items in lists for _ in items]
    choose.shuffle(turns)
    return [items.pop(0) for items in turns]


def random_source(seed):
    choose = random.Random(seed)
    kernels = []
    for k in range(3):
        puzzles = [Puzzle(choose, 10 * k + i) for i in range(3)]
        values = [choose.choice(KINDS)(puzzle) for puzzle in puzzles]
        stores = "".join(f"out[{i}] = {value};\n" for i, value in enumerate(values))
        kernels.append(
            (
                shuffled_together(choose, [puzzle.parts for puzzle in puzzles]),
                f"__global__ void kernel{k}(int* out) {{\n{stores}{BALLAST} }}",
            )
        )
    # Kernels among the declarations often have to stay in one slice, so most come last.
    if choose.random() < 0.3:
        parts = shuffled_together(choose, [[*parts, kernel] for parts, kernel in kernels])
    else:
        parts = shuffled_together(choose, [parts for parts, _ in kernels])
        parts += [kernel for _, kernel in kernels]
    return PRELUDE + "\n".join(parts) + "\n"
