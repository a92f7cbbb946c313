#include <atomic>
#include <latch>
#include <thread>

#include "backend/diagnostics.hpp"
#include "engine/memory_budget.hpp"
#include "engine/scheduler.hpp"
#include "engine/shared_slots.hpp"
#include "support/depfile.hpp"
#include "support/process.hpp"
#include "tests/support/checks.hpp"
#include "toolchain/dry_run.hpp"
#include "toolchain/flags.hpp"

using namespace kbuild::tool;
using Words = std::vector<std::string>;

TEST_CASE("a depfile escapes what Make would read otherwise") {
  CHECK(write_depfile("a b", {"x#$.h", R"(c\ d)"}) == R"(a\ b: \
  x\#$$.h \
  c\\\ d
x\#$$.h:
c\\\ d:
)");
}

namespace {

Expected<Flags> parsed(Words arguments, Flags::Origin origin = Flags::Origin::nvcc) {
  return Flags::parse({{origin, std::move(arguments)}});
}

}  // namespace

TEST_CASE("a value is a list where nvcc would split it, and could") {
  const Words given{"-DA=1,B,C=c", "-DT=pair<a,b>", R"(-DL=a\,b)", "-UX,Y", "-I/a,/b"};
  const Flags flags = llvm::cantFail(parsed(given));
  CHECK(flags.macros == Words{"-DA=1", "-DB", "-DC=c", "-DT=pair<a,b>", "-DL=a,b", "-UX", "-UY"});
  CHECK(flags.include_dirs == Words{"/a", "/b"});
  CHECK(llvm::cantFail(parsed(given, Flags::Origin::option)).macros[0] == "-DA=1,B,C=c");
}

TEST_CASE("of a project's flags, only those that bear on kernels stay") {
  const Flags flags = llvm::cantFail(
      parsed({"SHELL:-gencode arch=compute_80,code=sm_80 -arch=sm_80 -o x -MD -dlto --threads 0",
              "-Wall", "-Werror", "-Werror=shadow", "-fPIC", "-fcolor-diagnostics",
              "-stdlib=libc++", "-ggdb3", "-Os", "-std=c++23", "-std=gnu++20", "-funsigned-char",
              "-fmad=false", "SHELL:-Xptxas -v", "-Xcompiler", "-Wall"},
             Flags::Origin::project));
  CHECK(flags.nvcc == Words{"--std=c++20", "-Xcompiler", "-funsigned-char", "--fmad=false",
                            "-Xcompiler", "-Wall"});
  CHECK(flags.ptxas == Words{"-v", "--fmad=false"});
  CHECK((flags.nvcc_only.empty() && !flags.warnings_are_errors));
  CHECK(llvm::cantFail(parsed({"-Werror", "all-warnings"}, Flags::Origin::project))
            .warnings_are_errors);
}

TEST_CASE("flags go to the programs that know them") {
  const Flags flags =
      llvm::cantFail(parsed({"-DA=1,2", "-U", "B", "-std=c++14", "--std", "c++20",
                             "-maxrregcount=32", "-Xptxas", "-O2,-v", "-lineinfo", "-O3"}));
  CHECK(flags.macros == Words{"-DA=1,2", "-UB"});
  CHECK(flags.portable == Words{"--std=c++20", "--maxrregcount=32"});
  CHECK(flags.ptxas == Words{"-O2", "-v", "--maxrregcount=32", "--generate-line-info"});
  CHECK((flags.line_info && flags.nvcc_only.empty()));
  CHECK(llvm::cantFail(parsed({"-Xcompiler", "-fPIC"})).nvcc_only == "-Xcompiler");
  CHECK_HAS(toString(parsed({"-gencode=x"}).takeError()), "--arch");
  CHECK_HAS(toString(parsed({"-I"}).takeError()), "needs a value");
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
  Scheduler scheduler(3, nullptr);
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

TEST_CASE("items that wait for another machine give up their turns") {
  constexpr int items = 6;
  Scheduler scheduler(1, nullptr, items);
  std::latch all_waiting(items);  // it would never open if a waiting item kept the only turn
  std::atomic<int> running = 0, most_running = 0;
  scheduler.for_each(2, [&](std::size_t) {
    scheduler.for_each(items / 2, [&](std::size_t) {
      {
        const Scheduler::Waiting waiting(scheduler);
        all_waiting.arrive_and_wait();
      }
      most_running = std::max(most_running.load(), ++running);
      std::this_thread::yield();
      --running;
    });
  });
  CHECK(most_running == 1);
}

TEST_CASE("launchers share the idle cores through a file") {
  const WorkFolder folder = llvm::cantFail(WorkFolder::create(temporary_folder()));
  const std::string slots = folder.path() + "/slots";
  IdleCores first(slots, 3);
  std::optional<IdleCores> second(std::in_place, slots, 3);
  const std::optional<char> last = first.try_acquire();
  REQUIRE(last);
  CHECK((!first.try_acquire() && !second->try_acquire()));
  first.release(*last);
  CHECK(second->try_acquire());
  second.reset();
  CHECK((first.try_acquire() && first.try_acquire()));
}

TEST_CASE("launchers wait for one another's memory") {
  const WorkFolder folder = llvm::cantFail(WorkFolder::create(temporary_folder()));
  constexpr std::uint64_t gigabyte = 1 << 30;
  std::atomic<int> holders = 0;
  std::atomic<bool> too_many = false;
  std::vector<std::thread> launchers(6);
  for (std::thread& launcher : launchers) {
    launcher = std::thread([&] {
      MemoryBudget own(5 * gigabyte, folder.path() + "/slots");
      const MemoryBudget::Claim claim(own, 2 * gigabyte);
      if (++holders > 2) too_many = true;
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
      --holders;
    });
  }
  for (std::thread& launcher : launchers) launcher.join();
  CHECK(!too_many);
}

TEST_CASE("a command of nvcc's needs a shell only where one would change its words") {
  const auto needs_shell = [](std::string_view words) {
    return DryRun::parse(cat("#$ /bin/sh ", words)).commands.at(0).needs_shell;
  };
  for (const char* plain : {R"x(-D "A=a<b;(c)")x", R"(-D "A=\"x\"")", "'$A'", R"(a\;b)"})
    CHECK_MESSAGE(!needs_shell(plain), plain);
  for (const char* special : {R"("$A")", "a;b", R"("a\n")", "*.h", R"("open)"})
    CHECK_MESSAGE(needs_shell(special), special);
}

TEST_CASE("arguments are quoted for a shell only where they need it") {
  CHECK(shell_quoted("-o=out/a.b") == "-o=out/a.b");
  CHECK(shell_quoted("it's $HOME") == "'it'\\''s $HOME'");
}
