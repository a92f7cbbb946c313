// The driver with a back end that is only a few lines: a source's text is its PTX.

#include <atomic>

#include "package/source_builder.hpp"
#include "support/machine.hpp"
#include "tests/support/checks.hpp"
#include "tests/unit/memory_storage.hpp"

using namespace kbuild::tool;

namespace {

struct FakeCompiler final : Compiler {
  struct FakeTranslation final : Translation {
    FakeTranslation(FakeCompiler& compiler, const Job& job)
        : owner(compiler),
          read{InputRecorder(*compiler.snapshot, compiler.plan->view_of(job.source))},
          text(read.files.look_up("src", job.source.relative)->text) {
      read.files.look_up("src", "common.h");
    }

    Expected<Compilation> compile(const Wanted& /*wanted*/) override {
      ++owner.compilations;
      owner.meanwhile();
      if (text == "crash") return failure("the compiler crashed");
      if (text == "wrong") return Compilation{false, {{.message = "error: wrong"}}};
      return Compilation{true, {}, KBUILD_TRY(ptx::Module::parse(text))};
    }
    Expected<Answer> ask(const Question& /*question*/) override { return Answer{}; }
    const Reads& reads() const override { return read; }

    FakeCompiler& owner;
    Reads read;
    std::string_view text;
  };

  const char* name() const override { return "fake"; }
  llvm::Error identify(Key& key) override {
    key.add("the compiler", version);
    return llvm::Error::success();
  }
  void prepare(std::span<const Notice> /*sources*/) override {}
  Expected<std::unique_ptr<Translation>> take(Job job) override {
    return std::make_unique<FakeTranslation>(*this, job);
  }

  const Plan* plan = nullptr;
  Snapshot* snapshot = nullptr;
  unsigned version = 1;
  std::atomic<unsigned> compilations = 0;
  std::function<void()> meanwhile = [] {};
};

struct Driver : TestFolder {
  void add(const std::string& module, std::string_view text) {
    write(module + ".cu", text);
    plan.sources.push_back({folder.path(), module + ".cu", module});
  }

  BuiltSources build() {
    plan.images = {*kbuild::artifacts::parse_arch("compute_80")};
    plan.views.try_emplace(folder.path(), view_for(plan.flags, plan.toolkit, folder.path()));
    Trace trace;
    Steps steps(storage, trace, "");
    Supervisor supervisor;
    Workspace workspace(supervisor);
    Snapshot snapshot;
    FactsCache facts;
    Scheduler scheduler(4, nullptr);
    Console console;
    compiler.plan = &plan;
    compiler.snapshot = &snapshot;
    compiler.compilations = 0;
    const Route route{{plan, steps, workspace, snapshot, facts, scheduler}, compiler};
    return build_sources({&route, 1}, console, std::vector<std::string>(plan.sources.size()));
  }

  Plan plan{.package = "p"};
  MemoryStorage storage;
  FakeCompiler compiler;
};

constexpr std::string_view two_kernels = ".entry _Z1av() { ret; } .entry _Z1bv() { ret; }";

}  // namespace

TEST_CASE_FIXTURE(Driver, "a source is compiled again only when an input changes, and says which") {
  add("a", two_kernels);
  CHECK(build().outcomes[0].product.units.size() == 2);
  CHECK(build().outcomes[0].was_cached());
  CHECK(compiler.compilations == 0);
  write("common.h", "");
  CHECK_HAS(build().outcomes[0].why_built, "common.h has appeared");
  compiler.version = 2;
  CHECK(build().outcomes[0].why_built == "the compiler changed");
}

TEST_CASE_FIXTURE(Driver, "a failure stops no other source, and is not cached") {
  add("a", "crash");
  add("b", "wrong");
  add("c", two_kernels);
  for (const unsigned expected : {3, 2}) {
    const std::vector<Outcome> outcomes = build().outcomes;
    CHECK(compiler.compilations == expected);
    CHECK(outcomes[0].product.failure == "could not be compiled");
    CHECK(outcomes[1].product.failure == "failed to compile for compute_80");
    CHECK(outcomes[2].product.kernels.size() == 2);
  }
}

TEST_CASE_FIXTURE(Driver,
                  "what was compiled while a file was saved is neither cached nor settled") {
  add("a", two_kernels);
  write("common.h", "before");
  compiler.meanwhile = [&] { write("common.h", "while it ran"); };
  CHECK(!build().dependencies.are_settled);
  compiler.meanwhile = [] {};
  write("common.h", "before");
  CHECK(!build().outcomes[0].was_cached());
}

TEST_CASE_FIXTURE(Driver, "kernels that are not selected are only named") {
  add("a", two_kernels);
  plan.only = {"b"};
  const Product product = build().outcomes[0].product;
  CHECK(product.kernels.at(0).function == "b");
  CHECK(product.unselected == std::vector<std::string>{"a"});
  CHECK(compiler.compilations == 1);
}

TEST_CASE("claims on memory never pass the budget, and one that is too large runs alone") {
  MemoryBudget budget(10);
  std::atomic<int> held = 0, most = 0;
  std::vector<std::thread> threads;
  for (const int bytes : {3, 3, 3, 3, 7, 7, 50}) {
    threads.emplace_back([&, bytes] {
      for (int round = 0; round < 200; ++round) {
        const MemoryBudget::Claim claim(budget, bytes);
        const int now = held += std::min(bytes, 10);
        for (int seen = most; seen < now && !most.compare_exchange_weak(seen, now);) {
        }
        std::this_thread::yield();
        held -= std::min(bytes, 10);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(most == 10);
}
