enum class Order { forward, backward };
struct Cell {
  double weight;
  char tag;
};
template <class T>
struct Traits {
  using Accumulator = double;
  using Storage = Cell;
};
__device__ float halve(float x) { return x / 2; }

template <class T, int Shift = 2>
__global__ void shifted(T* out) {
  *out = T(Shift);
}
template __global__ void shifted<float>(float*);
template __global__ void shifted<int, -4>(int*);
template __global__ void shifted<int, 4>(int*);

template <class T>
__global__ void store(T value, T* out) {
  *out = value;
}
template __global__ void store<int>(int, int*);
template __global__ void store<int*>(int*, int**);

template <class... Ts>
__global__ void total(float* out, Ts... values) {
  *out = (0.0F + ... + values);
}
template __global__ void total<int, float>(float*, int, float);
template __global__ void total<>(float*);

template <Order order, bool Flag>
__global__ void ordered(int* out) {
  *out = int(order) + 10 * Flag;
}
template __global__ void ordered<Order::backward, true>(int*);

template <float (*Function)(float)>
__global__ void mapped(float* x) {
  *x = Function(*x);
}
template __global__ void mapped<halve>(float*);

template <class T>
__global__ void dependent(const typename Traits<T>::Storage* in,
                          typename Traits<T>::Accumulator* out) {
  *out = in->weight;
}
template __global__ void dependent<float>(const Cell*, double*);
