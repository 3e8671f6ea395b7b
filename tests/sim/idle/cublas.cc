// A cuBLAS that takes no time. A handle is any number, and its stream has the same one.

#include <cublas_v2.h>

cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t) { return {}; }
cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t* stream) {
  return *stream = reinterpret_cast<cudaStream_t>(handle), cublasStatus_t();
}
cublasStatus_t cublasGetPointerMode(cublasHandle_t, cublasPointerMode_t* mode) {
  return *mode = {}, cublasStatus_t();
}
cublasStatus_t cublasGetMathMode(cublasHandle_t, cublasMath_t* mode) {
  return *mode = {}, cublasStatus_t();
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t, cublasOperation_t, cublasOperation_t, int,
                                         int, int, const float*, const float*, int, long long,
                                         const float*, int, long long, const float*, float*, int,
                                         long long, int) {
  return {};
}
