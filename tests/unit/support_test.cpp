#include <atomic>
#include <random>
#include <thread>

#include "compile/diagnostics.hpp"
#include "plan/flags.hpp"
#include "support/depfile.hpp"
#include "support/process.hpp"
#include "support/scheduler.hpp"
#include "tests/support/checks.hpp"

using namespace kbuild::tool;
using Words = std::vector<std::string>;

TEST_CASE("random paths come back from a depfile") {
  std::mt19937 random(4);
  constexpr std::string_view letters = "a/ #$\\:%\t\xC3";
  for (int trial = 0; trial < 2000; ++trial) {
    Words paths(random() % 4);
    for (std::string& path : paths) {
      for (auto size = random() % 6; size > 0; --size) path += letters[random() % letters.size()];
      path += ".h";
    }
    CHECK(parse_depfile(write_depfile("a b", paths)) == paths);
  }
}

TEST_CASE("flags go to the programs that know them") {
  const Flags flags =
      llvm::cantFail(Flags::parse({"-DA=1,2", "-U", "B", "-std=c++14", "--std", "c++20",
                                   "-maxrregcount=32", "-Xptxas", "-O2,-v", "-lineinfo", "-O3"}));
  CHECK(flags.macros == Words{"-DA=1,2", "-UB"});
  CHECK(flags.portable == Words{"--std=c++20", "--maxrregcount=32"});
  CHECK(flags.ptxas == Words{"--maxrregcount=32", "-O2", "-v"});
  CHECK((flags.line_info && flags.nvcc_only.empty()));
  CHECK(llvm::cantFail(Flags::parse({"-Xcompiler", "-fPIC"})).nvcc_only == "-Xcompiler");
  CHECK_HAS(toString(Flags::parse({"-gencode=x"}).takeError()), "--arch");
  CHECK_HAS(toString(Flags::parse({"-I"}).takeError()), "needs a value");
}

TEST_CASE("both compilers' messages are read, without their summaries") {
  const auto found = parse_diagnostics(
      "src/a (1).cu(7): error: identifier \"x\" is undefined\n    y = x;\n        ^\n\n"
      "src/b.cu:1:10: fatal error: c.h: No such file\n    1 | #include \"c.h\"\ncompilation "
      "terminated.\n"
      "1 error detected in the compilation of \"src/a.cu\".\n");
  REQUIRE(found.size() == 2);
  CHECK(cat(found[0].path, ':', found[0].line, ':', found[0].column) == "src/a (1).cu:7:7");
  CHECK(found[1].message == "error: c.h: No such file");
}

TEST_CASE("nested loops run every item once, on no more threads than allowed") {
  Scheduler scheduler(3, std::nullopt);
  std::vector<int> runs(400);
  std::atomic<int> running = 0;
  std::atomic<bool> too_many = false;
  scheduler.for_each(20, [&](std::size_t outer) {
    scheduler.for_each(20, [&](std::size_t inner) {
      if (++running > 3) too_many = true;
      std::this_thread::yield();
      ++runs[20 * outer + inner];
      --running;
    });
  });
  CHECK(runs == std::vector(400, 1));
  CHECK(!too_many);
}

TEST_CASE("arguments are quoted for a shell only where they need it") {
  CHECK(shell_quoted("-o=out/a.b") == "-o=out/a.b");
  CHECK(shell_quoted("it's $HOME") == "'it'\\''s $HOME'");
}
