#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

struct Opaque;
struct Largest {
  char bytes[32756];
};

__global__ void narrow(__half h, __nv_bfloat16 b, const __nv_fp8_e4m3* e, __nv_fp8_e5m2* f) {
  *f = __nv_fp8_e5m2(float(h) + float(b) + float(*e));
}
__global__ void vectors(float3 a, int2 b, uchar4* c, __half2* d) { c->x = a.x + b.y + float(d->x); }
__global__ void indirect(const float* const* rows, float (*tile)[4], void* raw, Opaque* opaque) {
  tile[0][1] = rows[0][0] + (raw == opaque);
}
__global__ void textured(cudaTextureObject_t texture, float* __restrict__ out) {
  *out = tex1Dfetch<float>(texture, 0);
}
__global__ void mapped(int, const __grid_constant__ CUtensorMap map, const void** out) {
  *out = reinterpret_cast<const void*>(map.opaque[15]);
}
__global__ void largest(char* out, const __grid_constant__ Largest value) {
  *out = value.bytes[32755];
}
