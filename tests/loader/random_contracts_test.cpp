// Random contracts and calls, against what plain arithmetic says of them.
#include <optional>
#include <random>
#include <span>

#include "artifacts/contract.hpp"
#include "artifacts/text.hpp"
#include "fixture.hpp"
#include "tests/support/samples.hpp"

using namespace kbuild;
using artifacts::cat;
using artifacts::Integer;

namespace {

/// Nothing after an overflow or a division by zero.
using Value = std::optional<Integer>;

struct Term {
  std::string text;
  Value value;
};

Value fitting(Integer value) {
  return value >= INT64_MIN && value <= UINT64_MAX ? Value(value) : std::nullopt;
}

Value combine(std::string_view op, Value left, Value right) {
  if (left && op == (*left != 0 ? "||" : "&&")) return *left != 0;
  if (!left || !right) return std::nullopt;
  const Integer a = *left, b = *right;
  if (op == "+") return fitting(a + b);
  if (op == "-") return fitting(a - b);
  Integer product = 0;
  if (op == "*") return __builtin_mul_overflow(a, b, &product) ? std::nullopt : fitting(product);
  if (op == "/") return b == 0 ? std::nullopt : fitting(a / b);
  if (op == "%") return b == 0 ? std::nullopt : Value(a % b);
  if (op == "<") return a < b;
  if (op == "==") return a == b;
  return b != 0;
}

class RandomTerms {
 public:
  template <class T>
  T one_of(std::initializer_list<T> items) {
    return items.begin()[random_() % items.size()];
  }

  Term term(int depth) {
    if (depth == 0 || random_() % 4 == 0) {
      return one_of<Term>({{"n", n},
                           {"n", n},
                           {"m", m},
                           {"m", m},
                           {"1", 1},
                           {"3", 3},
                           {"0x4000000000000000", Integer{1} << 62}});
    }
    const Term a = term(depth - 1), b = term(depth - 1);
    if (random_() % 8 == 0) {
      const Value chosen = a.value != Value(0) ? b.value : m;
      return {cat('(', a.text, '?', b.text, ":m)"), a.value ? chosen : std::nullopt};
    }
    const std::string_view op = one_of({"+", "-", "*", "/", "%", "<", "==", "&&", "||"});
    return {cat('(', a.text, op, b.text, ')'), combine(op, a.value, b.value)};
  }

  int n = 0, m = 0;

 private:
  std::mt19937 random_{8};
};

bool within(const Term& term, Integer least, Integer most) {
  return term.value && *term.value >= least && *term.value <= most;
}

}  // namespace

GPU_TEST("a call is launched exactly when its contract holds, with the contract's geometry") {
  RandomTerms random;
  int launched = 0, refused = 0;
  for (int trial = 0; trial < 10000; ++trial) {
    random.n = random.one_of({0, 1, 2, 3, 4, -1, 1025});
    random.m = random.one_of({0, 1, 2, 3, -2, INT32_MAX});
    const Term extent = random.term(2), grid = random.term(2), block = random.term(1),
               condition = random.term(2);
    samples::Artifact artifact;
    artifact.kernel.params = {samples::integer("n"), samples::integer("m"), samples::floats("x")};
    artifact.kernel.contract = cat("(n, m, x[", extent.text, "]) grid(", grid.text, ") block(",
                                   block.text, ") requires(", condition.text, ')');
    if (!parse_contract(artifact.kernel)) continue;
    const std::string bytes = artifact.bytes();
    const Kernel kernel = loader.load_bytes(std::as_bytes(std::span(bytes)));

    std::string expected = "refused", actual = "refused";
    if (within(extent, 0, 4) && within(grid, 0, INT32_MAX) && within(block, 1, 1024) &&
        condition.value.value_or(0) != 0) {
      expected = cat(static_cast<int>(*grid.value), ' ',
                     static_cast<int>(*grid.value != 0 ? *block.value : 0));
    }
    try {
      const fake::Launch made = seen([&] { kernel.launch(stream, random.n, random.m, x); });
      actual = cat(made.grid[0], ' ', made.block[0]);
      ++launched;
    } catch (const Error&) {
      ++refused;
    }
    if (actual != expected) {
      FAIL(artifact.kernel.contract, " with ", random.n, ", ", random.m, ": ", actual, ", not ",
           expected);
    }
  }
  fake::settings().on_launch = nullptr;
  CHECK(launched > 500);
  CHECK(refused > 500);
}
