#include "artifacts/contract.hpp"

#include <array>
#include <random>

#include "artifacts/program.hpp"
#include "artifacts/text.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/samples.hpp"

using namespace kbuild::artifacts;
using namespace kbuild::samples;

namespace {

auto parse(const std::string& text) {
  return parse_contract({.contract = text, .params = {integer(""), integer(""), floats("")}});
}

std::string refusal(const std::string& text) {
  const auto parsed = parse(text);
  return parsed ? "accepted" : parsed.problem().message;
}

std::string value(const std::string& expression, Integer n = 0, Integer m = 0) {
  const auto parsed = parse("(n, m, x) requires(" + expression + ")");
  if (!parsed) return parsed.problem().message;
  const Integer result = evaluate(parsed->requirements[0], std::array{n, m});
  if (has_value(result)) return integer_text(result);
  return result == no_value::overflow ? "overflow" : "division by zero";
}

}  // namespace

TEST_CASE("a contract holds every clause") {
  const auto parsed = parse(
      "(n, m, x?[== n * m]) grid(n, m, 2) block(32) cluster(2) shared(4 * m) aligned(x, 16) "
      "requires(n > 0) requires(m)");
  REQUIRE(parsed);
  const Contract::Rule& x = parsed->params[2];
  CHECK((x.name == "x" && x.nullable && x.exact));
  CHECK(x.extent->text == "n * m");
  CHECK(x.alignment->text == "16");
  CHECK(parsed->grid.size() == 3);
  CHECK(parsed->shared->text == "4 * m");
  CHECK(parsed->requirements.size() == 2);
  CHECK(!parse("(n, m, x[n])")->params[2].nullable);
  CHECK(parse("")->params[2].nullable);
}

TEST_CASE("a shape is its product for a buffer that has none") {
  const auto parsed = parse("(n, m, x[n..., m + 1, 2]) zeroed(x)");
  REQUIRE(parsed);
  const Contract::Rule& x = parsed->params[2];
  CHECK((x.shape.size() == 3 && x.run == 0 && x.output && parsed->has_shapes));
  CHECK(x.extent->text == "n * (m + 1) * 2");
  CHECK(evaluate(*x.extent, std::array<Integer, 2>{3, 4}) == 30);
  CHECK(!parse("(n, m, x[min(n, m)]) output(x)")->has_shapes);
  for (const auto& [text, reason] : std::initializer_list<std::pair<std::string, std::string>>{
           {"(n, m, x[n..., m...])", "at most one '...'"},
           {"(n, m, x) output(x)", "needs an extent"},
           {"(n, m, x[n]) output(x) readonly(x)", "is only read"},
           {"(n, m, x[n]) output(n)", "only a pointer"},
           {"(n, m, x[n, m]) elementwise(x)", "no shape"},
           {"(n, m, x[n, m]) channels_last(x)", "such as [n, c, h, w]"},
           {"(n, m, x[n]) strided(x) elementwise(x)", "only one of"}}) {
    const std::string message = refusal(text);
    CHECK_MESSAGE(message.find(reason) != std::string::npos, message);
  }
}

TEST_CASE("expressions mean what they do in C") {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const long n = static_cast<long>(random() % 200) - 100;
    const long m = static_cast<long>(random() % 9) + 1;
#define SAME_AS_C(...) CHECK(value(#__VA_ARGS__, n, m) == std::to_string(+(__VA_ARGS__)))
    SAME_AS_C(n - m - 3 * n / m % 7);
    SAME_AS_C(-n + ~m * 010 + 0x1fL);
    SAME_AS_C((n & m) | ((n ^ 5) + (m << 3 >> 1)));
    SAME_AS_C(n < m ? n : n >= 50 ? 1 : 2);
    SAME_AS_C((n != 0 && m / n == 0) || n <= -9);
#undef SAME_AS_C
  }
  CHECK(value("1 | 2 ^ 3 & 4 == 4 << 1 + 1") == "3");
  CHECK(value("ceil_div(n, m)", 7, 2) == "4");
  CHECK(value("ceil_div(n, m)", -7, 2) == "-3");
  CHECK(value("min(n, m) + 10 * max(n, m)", 3, -1) == "29");
}

TEST_CASE("arithmetic is checked, and mixes signed with unsigned by value") {
  CHECK(value("n * m", UINT64_MAX, UINT64_MAX) == "overflow");
  CHECK(value("n + 1", UINT64_MAX) == "overflow");
  CHECK(value("n - 1", INT64_MIN) == "overflow");
  CHECK(value("1 << n", 64) == "overflow");
  CHECK(value("ceil_div(n, 2)", UINT64_MAX) == "9223372036854775808");
  CHECK(value("n < m", -1, UINT64_MAX) == "1");
  CHECK(value("n % m", 1, 0) == "division by zero");
  CHECK(value("m == 0 ? 0 : n / m", 1, 0) == "0");
}

TEST_CASE("a wrong contract is refused at its place") {
  CHECK(refusal("(n, m, x[k])") ==
        "'k' is not a parameter or an integer constant; the parameters are n, m, x\n  (n, m, "
        "x[k])\n           ^");
  CHECK_HAS(refusal("(n, x)"), "names 2 parameters, but the kernel has 3");
  CHECK_HAS(refusal("(n, n, x)"), "named twice");
  CHECK_HAS(refusal("(n[2], m, x)"), "only a pointer to data");
  CHECK_HAS(refusal("(n, m, x[x])"), "only integer and bool");
  CHECK_HAS(refusal("(n, m, x) blocks(1)"), "expected grid, block");
  CHECK_HAS(refusal("(n, m, x) grid(1, 1, 1, 1)"), "at most three");
  CHECK_HAS(refusal("(n, m, x) block(0)"), "at least 1");
  CHECK_HAS(refusal("(n, m, x) aligned(x, 12)"), "power of two");
  CHECK_HAS(refusal("(n, m, x) grid(1 / 0)"), "divides by zero");
  CHECK_HAS(refusal("(n, m, x) grid(ceil(n, 2))"), "not a function");
  CHECK_HAS(refusal("(n, m, x) grid(n"), "found the end");
}

TEST_CASE("a contract past a limit is refused by name") {
  CHECK_HAS(value(std::string(5000, '(')), "nests at most 64");
  CHECK_HAS(value(join(std::vector(2000, 1), "+")), "at most 1024 terms");
  CHECK_HAS(refusal(std::string(70000, ' ')), "at most 64.0 KiB");
}
