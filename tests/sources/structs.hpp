#pragma once

namespace shapes {

enum class Mode : unsigned { sum, widest = 0xffffffffU };
struct Size {
  int rows, cols;
};
struct Header {
  short version;
};
struct Job : Header {
  const float* in;
  float* out;
  const int* mask;
  float* scratch;
  Size size;
  int steps[2];
  unsigned low : 3;
  int shift : 5;
  Mode mode;
  float gain;
};
struct Node {
  const Node* next;
  int key;
  float value;
};

}  // namespace shapes
