#pragma once

#include <kbuild/struct.hpp>

/// One head of attention: softmax(q k^T / sqrt(d)) v. Each matrix has `n` rows of `d` numbers.
struct Job {
  const float* q;
  const float* k;
  const float* v;
  float* out;
  const int* mask;  ///< a key whose item is 0 is left out; null keeps all
  int n, d;
};
KBUILD_STRUCT(Job, q, k, v, out, mask, n, d);
