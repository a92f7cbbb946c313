#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

/// A test program that cannot run here defines this.
[[gnu::weak]] const char* reason_to_skip();

int main(int argc, char** argv) {
  constexpr int skipped = 77;  // as CTest is told
  if (const char* reason = reason_to_skip != nullptr ? reason_to_skip() : nullptr) {
    std::printf("skipped: %s\n", reason);
    return skipped;
  }
  return doctest::Context(argc, argv).run();
}
