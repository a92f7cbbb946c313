#pragma once

__global__ void from_header(int* out) { *out = 7; }
