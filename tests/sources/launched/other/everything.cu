// It has the name of the other file, and so do its kernels.
static __global__ void same_name(int* out) { *out = 100; }
namespace {
__global__ void hidden(int* out) { *out += 23; }
}

void launch_in_other_file(int* out) {
  same_name<<<1, 1>>>(out);
  hidden<<<1, 1>>>(out);
}
