#include <llvm/Support/FileSystem.h>

#include "engine/manifest.hpp"
#include "engine/steps.hpp"
#include "tests/support/checks.hpp"
#include "tests/unit/memory_storage.hpp"

using namespace kbuild::tool;

namespace {

struct Result {
  bool succeeded = false;
  static void fields(auto& self, auto& visit) { visit(self.succeeded); }
};

struct Cache : TestFolder {
  /// Each call is a build of its own.
  bool is_cached(const Step& step, bool succeeds = true) {
    Steps steps(storage, trace, tool);
    return llvm::cantFail(steps.run<Result>(step, [&]() -> Expected<Result> {
             return Result{succeeds};
           })).origin == Origin::cache;
  }

  void store(const std::string& value, const std::vector<std::string>& names) {
    Snapshot snapshot;
    InputRecorder recorder(snapshot, view);
    for (const std::string& name : names) recorder.look_up("src", name);
    Steps steps(storage, trace, tool);
    Manifest(steps, snapshot, view, {"a"}).store(value, recorder.inputs());
  }

  std::string find() {
    Snapshot snapshot;
    Steps steps(storage, trace, tool);
    Manifest manifest(steps, snapshot, view, {"a"});
    const auto hit = manifest.find<std::string>();
    return hit ? hit->value : manifest.explain_miss();
  }

  MemoryStorage storage;
  Trace trace;
  std::string tool = write("kbuild", "1");
  View view{{{"src", folder.path()}}};
};

}  // namespace

TEST_CASE_FIXTURE(Cache, "a step is found by its kind, its inputs and the tool, not its subject") {
  const Key inputs = Key().add("text", 1U);
  CHECK(!is_cached({"a", "x.cu", inputs}));
  CHECK(is_cached({"a", "y.cu", inputs}));
  CHECK(!is_cached({"b", "x.cu", inputs}));
  CHECK(!is_cached({"a", "x.cu", Key().add("text", 2U)}));
  write("kbuild", "newer");
  CHECK(!is_cached({"a", "x.cu", inputs}));
}

TEST_CASE_FIXTURE(Cache, "a step that failed, or whose entry is damaged, runs again") {
  CHECK(!is_cached({"a"}, false));
  CHECK(!is_cached({"a"}));
  for (auto& [key, bytes] : storage.entries) bytes += "more";
  CHECK(!is_cached({"a"}));
}

TEST_CASE_FIXTURE(Cache, "a program is known by its contents, wherever it is") {
  Steps steps(storage, trace, tool);
  const Hash here = steps.program(write("here/ptxas", "one"));
  CHECK(steps.program(write("there/ptxas", "one")) == here);
  CHECK(steps.program(write("other/ptxas", "two")) != here);
}

TEST_CASE_FIXTURE(Cache, "a manifest gives the result whose files are as they were") {
  for (const char* text : {"one", "two"}) {
    write("a.h", text);
    store(text, {"a.h"});
  }
  write("a.h", "one");
  CHECK(find() == "one");
  write("a.h", "six");
  CHECK_HAS(find(), "a.h changed");
}

TEST_CASE_FIXTURE(Cache, "a file that was looked for and absent is an input too") {
  store("value", {"deep/b.h"});
  CHECK(find() == "value");
  write("deep/b.h", "");
  CHECK_HAS(find(), "deep has appeared");
}
