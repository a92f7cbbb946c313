#include "package/publish/publish.hpp"

#include "tests/support/checks.hpp"
#include "tests/support/samples.hpp"
#include "tests/unit/memory_storage.hpp"

using namespace kbuild::tool;

namespace {

struct Package : TestFolder {
  Publisher open(const std::string& module) const {
    return llvm::cantFail(Publisher::open(folder.path(), "p", {module}));
  }

  /// Gives the error, if any.
  std::string publish(const std::string& module, const std::vector<std::string>& functions,
                      std::vector<std::string> kept = {}, bool prunes = false) const {
    Publication publication{.module = module, .kept = std::move(kept)};
    for (const std::string& function : functions) {
      const kbuild::samples::Artifact artifact(cat("p::", module, "::", function), {"compute_80"});
      publication.artifacts.push_back({cat(module, "__", function, ".bin"), artifact.bytes()});
    }
    Publisher publisher = open(module);
    if (prunes) llvm::cantFail(publisher.prune());
    const std::string error = toString(publisher.publish(publication));
    return error + toString(publisher.finish());
  }

  std::string files() const {
    std::vector<std::string> names = list_folder(path("p"));
    std::erase_if(names, [](const std::string& name) { return name.starts_with('.'); });
    return join(names, " ");
  }
};

}  // namespace

TEST_CASE_FIXTURE(Package, "a module's old artifacts go, unless they are to be kept") {
  CHECK(publish("a", {"x", "y", "z"}).empty());
  CHECK(publish("a", {"x"}, {"a__z.bin"}).empty());
  CHECK(files() == "a__x.bin a__z.bin");
}

TEST_CASE_FIXTURE(Package, "another module's artifacts go only by pruning") {
  publish("a", {"x"});
  publish("b", {"x"});
  CHECK(files() == "a__x.bin b__x.bin");
  write("p/notes.txt", "mine");
  publish("b", {"x"}, {}, true);
  CHECK(files() == "b__x.bin notes.txt");
}

TEST_CASE_FIXTURE(Package, "a failure report replaces a module's artifacts until it is mended") {
  publish("a", {"x"});
  {
    Publisher publisher = open("a");
    llvm::cantFail(publisher.publish_failure("a", "broken"));
    llvm::cantFail(publisher.finish());
  }
  CHECK(files() == "a.failed");
  publish("a", {"x"});
  CHECK(files() == "a__x.bin");
}

TEST_CASE_FIXTURE(Package, "a file that is not kbuild's is never replaced") {
  const std::string theirs = write("p/a__x.bin", "mine");
  CHECK_HAS(publish("a", {"x"}), "is in the way");
  CHECK(has_contents(theirs, "mine"));
}
