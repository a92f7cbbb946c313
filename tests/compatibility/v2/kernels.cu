// The source of the fixtures beside it, which are never built again. Release 1.0 built
// format1.kpack.
__global__ void __block_size__((32, 1, 1), (2, 1, 1)) exact(int* out) { *out = 1; }
__global__ void __cluster_dims__() any_cluster(int* out) { *out = 2; }
__global__ void __launch_bounds__(32, 1, 2) small_cluster(int* out) { *out = 3; }
