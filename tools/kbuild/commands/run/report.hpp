#pragma once

#include "commands/run/duel.hpp"
#include "kbuild/invoke.hpp"
#include "support/json.hpp"

namespace kbuild::tool {

/// Lines for people and an object for scripts, made together.
struct RunReport {
  void line(const std::string& text) { lines += text + '\n'; }
  void fail(const std::string& text) {
    failures.push_back(text);
    line("FAILED " + text);
  }

  std::string lines;
  Json::Object json;
  Json::Array failures;
};

void report_call(const Signature& signature, const LaunchOptions& launch, RunReport& report);
void report_results(const Invocation& invocation, RunReport& report);
/// Gives the comparison's JSON.
Json::Object report_comparison(const std::string& name, const Tensor& actual,
                               const Tensor& expected, const Tolerance& tolerance,
                               RunReport& report);
void report_timing(const Kernel& kernel, Device device, const Timing& timing,
                   const LaunchOptions& launch, RunReport& report);
void report_duel(const Duel& duel, const std::string& other, RunReport& report);

}  // namespace kbuild::tool
