#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <kbuild/kbuild.hpp>
#include <vector>

/// Gives the time that one sample took.
using Contender = std::function<double()>;

/// Each contender's median. They take turns, in changing order, after a round that is dropped.
inline std::vector<double> medians(int rounds, const std::vector<Contender>& contenders) {
  std::vector<std::vector<double>> samples(contenders.size());
  for (int round = 0; round <= rounds; ++round) {
    for (std::size_t turn = 0; turn < contenders.size(); ++turn) {
      const std::size_t i = (turn + round) % contenders.size();
      const double time = contenders[i]();
      if (round > 0) samples[i].push_back(time);
    }
  }
  std::vector<double> middles;
  for (std::vector<double>& times : samples) {
    std::sort(times.begin(), times.end());
    middles.push_back(times[times.size() / 2]);
  }
  return middles;
}

template <class Work>
double nanoseconds_each(int repeats, Work work) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) work();
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start)
             .count() /
         repeats;
}

template <class Work>
double device_microseconds(kbuild::StreamView stream, Work work) {
  const kbuild::Event start(stream.device()), end(stream.device());
  start.record(stream);
  work();
  end.record(stream);
  return 1000.0 * end.milliseconds_since(start);
}

/// Times `work(i)` on the device, in microseconds, from a graph so that the host does not show.
template <class Work>
Contender on_device(kbuild::StreamView stream, int repeats, Work work) {
  const kbuild::Graph graph = kbuild::Graph::capture(stream, [&] {
    for (int i = 0; i < repeats; ++i) work(i);
  });
  return [=] { return device_microseconds(stream, [&] { graph.launch(stream); }) / repeats; };
}
