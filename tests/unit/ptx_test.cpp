#include "backend/ptx/normalize.hpp"
#include "backend/ptx/split.hpp"
#include "tests/support/checks.hpp"

using namespace kbuild::tool::ptx;
using kbuild::artifacts::join;

namespace {

struct Split {
  explicit Split(const std::vector<std::string>& texts) {
    modules.reserve(texts.size());
    std::vector<Target> targets;
    for (const std::string& text : texts) {
      Target& target =
          targets.emplace_back(Target{&modules.emplace_back(llvm::cantFail(Module::parse(text)))});
      for (std::size_t i = 0; i < target.module->symbols().size(); ++i) {
        if (target.module->symbols()[i].kind == Symbol::Kind::kernel)
          target.kernels.emplace_back(i);
      }
    }
    units = split(targets);
  }

  /// The kernels by number: "0,1 2".
  std::string shape() const {
    return join(units, " ",
                [](const kbuild::tool::ptx::Unit& unit) { return join(unit.kernels, ","); });
  }
  const std::string& text(std::size_t unit) const { return units[unit].parts[0]->text; }

  std::vector<Module> modules;
  std::vector<kbuild::tool::ptx::Unit> units;
};

}  // namespace

TEST_CASE("kernels that reach a variable, by any path, share a unit") {
  const Split split(
      {".global .u32 v; .global .u64 p = generic(v); .func f() { ld v; }"
       ".entry a() { call f; } .entry b() { ret; } .entry c() { ld p; }"});
  CHECK(split.shape() == "0,2 1");
  CHECK(split.text(1) == ".entry b() { ret; }\n");
}

TEST_CASE("sharing in one architecture joins kernels in all") {
  CHECK(Split({".global .u32 v; .entry a() { ld v; } .entry b() { }",
               ".global .u32 v; .entry a() { ld v; } .entry b() { ld v; }"})
            .shape() == "0,1");
}

TEST_CASE("literals and dynamic shared arrays are copied, and join nothing") {
  const Split split(
      {".extern .shared .align 1024 .b8 t[]; .global .b8 $str$7[1] = {0};"
       ".entry a() { ld $str$7; } .entry b() { ld $str$7; }"});
  CHECK(split.shape() == "0 1");
  CHECK_HAS(split.text(1), ".align 1024");
  CHECK_HAS(split.text(1), "$str$0[1]");
}

TEST_CASE("a variable that no kernel names goes to the kernels that call through pointers") {
  const Split split(
      {".func f() { } .global .u64 ops[1] = {f}; .entry a() { }"
       ".entry b() { prototype_0 : .callprototype ()_ (); }"});
  CHECK(split.units[0].parts[0]->variables.empty());
  CHECK(split.units[1].parts[0]->variables.at(0).name == "ops");
  CHECK_HAS(split.text(1), ".func f");
}

TEST_CASE("a unit's text does not depend on the kernels before it") {
  CHECK(Split({".entry a() { } .entry b() { // 1\n$L__BB1_2: bra $L__BB1_2; }"}).text(1) ==
        Split({".entry b() { // 0\n$L__BB0_2: bra $L__BB0_2; }"}).text(0));
}

TEST_CASE("a kernel's layout and bounds are read from its heading") {
  const Split split(
      {".entry k(.param .u16 a, .param .align 64 .b8 b[128], .param .u64 .ptr .align 1 c)"
       ".maxntid 16, 8, 1 .minnctapersm 2 .reqnctapercluster 2, 1, 1 { }"});
  const Symbol& kernel = split.modules[0].symbols()[0];
  CHECK(join(kernel.params, " ", [](const Symbol::Param& param) {
          return kbuild::artifacts::cat(param.layout.size, '/', param.layout.align);
        }) == "2/2 128/64 8/8");
  CHECK(kernel.bounds.max_threads == 128);
  CHECK(kernel.bounds.min_blocks == 2);
  CHECK(kernel.bounds.cluster == std::vector<std::uint32_t>{2, 1, 1});
}

TEST_CASE("PTX that ends early is an error") {
  CHECK_HAS(toString(Module::parse(".entry k() { ret;").takeError()), "no end to");
}

TEST_CASE("joined slices share their variables, and keep their own functions") {
  const auto merged = [](const std::vector<std::string>& texts) {
    std::vector<Module> modules;
    modules.reserve(texts.size());
    for (const std::string& text : texts) modules.push_back(llvm::cantFail(Module::parse(text)));
    return Module::merge(std::move(modules));
  };
  const Module module = llvm::cantFail(
      merged({".global .u32 v; .func _Z1f() { one; } .entry a() { ld v; call _Z1f; }",
              ".global .u32 v; .func _Z1f() { two; } .entry b() { ld v; call _Z1f; }"}));
  const auto b = static_cast<std::size_t>(module.find("b") - module.symbols().data());
  CHECK(module.symbols().size() == 5);
  CHECK(renumbered(module.print(module.closure({b})), module) ==
        ".global .u32 v;\n.func _Z1f() { two; }\n.entry b() { ld v; call _Z1f; }\n");
  CHECK_HAS(toString(merged({".global .u32 v;", ".global .u64 v;"}).takeError()),
            "disagree about v");
}
