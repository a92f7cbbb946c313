#include <random>
#include <span>

#include "artifacts/contract.hpp"
#include "artifacts/text.hpp"
#include "fixture.hpp"
#include "tests/support/samples.hpp"

using namespace kbuild;
using artifacts::cat;

namespace {

class RandomContracts {
 public:
  template <class T>
  T one_of(std::initializer_list<T> items) {
    return items.begin()[random_() % items.size()];
  }

  std::string contract() {
    return cat("(n, m, x[", one_of({"", "", "== "}), expression(2), "]) grid(", expression(2),
               ", 2) block(", expression(1), ')',
               one_of<std::string>({"", "", cat(" requires(", expression(2), ')'),
                                    cat(" shared(", expression(1), ')'), " aligned(x, 8)"}));
  }

 private:
  std::string expression(int depth) {
    if (depth == 0 || random_() % 4 == 0)
      return one_of({"n", "n", "m", "m", "1", "3", "0x4000000000000000"});
    const std::string a = expression(depth - 1), b = expression(depth - 1);
    const char* op = one_of(
        {"+", "-", "*", "/", "%", "==", "!=", "<", "<=", ">", ">=", "&&", "||", "<<", "? n :"});
    const std::string binary = cat('(', a, op, b, ')');
    return one_of({binary, binary, binary, cat(one_of({"!", "-"}), a),
                   cat(one_of({"ceil_div(", "min(", "max("}), a, ',', b, ')')});
  }

  std::mt19937 random_{8};
};

template <class Attempt>
std::string outcome(Attempt attempt) {
  try {
    return attempt();
  } catch (const Error& error) {
    return to_string(error.code());
  }
}

}  // namespace

// Signature::check takes no short cut, and device 0 differs from "any device" only in shared
// memory.
GPU_TEST("the quick check passes only what the full one does, with the same geometry") {
  RandomContracts random;
  int launched = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    samples::Artifact artifact;
    artifact.kernel.params = {samples::integer("n"), samples::integer("m"), samples::floats("x")};
    artifact.kernel.contract = random.contract();
    if (!parse_contract(artifact.kernel.contract, artifact.kernel.params)) continue;
    const std::string bytes = artifact.bytes();
    const Kernel kernel = loader.load_bytes(std::as_bytes(std::span(bytes)));
    for (int call = 0; call < 8; ++call) {
      const long n = random.one_of({0L, 1L, 2L, 3L, 4L, -1L, 1025L, 1L << 31}),
                 m = random.one_of({0, 1, 2, 3, -2, INT32_MAX});
      const auto view = x.slice(random.one_of({0, 1}), 3);
      const std::string full = outcome([&] {
        const LaunchOptions made = kernel.signature().check({}, n, m, view);
        if (made.shared_bytes.value() > device.limits().shared_bytes_per_block)
          return std::string("shared_memory");
        return made.grid.x.value() == 0 ? "0 0 0"
                                        : cat(made.grid.x.value(), ' ', made.block.x.value(), ' ',
                                              made.shared_bytes.value());
      });
      const std::string quick = outcome([&] {
        const fake::Launch made = seen([&] { kernel.launch(stream, n, m, view); });
        ++launched;
        return cat(made.grid[0], ' ', made.block[0], ' ', made.shared_bytes);
      });
      if (quick != full)
        FAIL(artifact.kernel.contract, " with ", n, ", ", m, ": ", quick, " against ", full);
    }
  }
  fake::settings().on_launch = nullptr;
  CHECK(launched > 1000);
}
