// cuBLASLt, which multiplies on the CPU. It refuses what the real one may: an algorithm for another problem, addresses
// that are less aligned than the heuristic was told, too little workspace, and types that do not go together.
//
// An algorithm cuts each sum in a number of parts that depends on the shape and layout that it was chosen for, so a
// caller that lets the layout choose gets other bits. CUBLASLT_DOUBLE_PICKY=1 has it refuse another orientation too.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "control.h"
#include "vendor/cuda/cublaslt.h"

#define DECLARE(Result, name, parameters, need) \
  extern "C" __attribute__((visibility("default"))) Result name parameters;
CUDA_CUBLASLT_CALLS(DECLARE)

struct cublasLtContext {};

namespace {

struct Matrix {
  [[nodiscard]] int64_t size() const { return type == CUDA_R_32F ? 4 : 2; }
  [[nodiscard]] char *line(const void *data, int64_t matrix, int64_t column) const {
    return const_cast<char *>(static_cast<const char *>(data)) + (matrix * stride + column * leading) * size();
  }

  cudaDataType_t type;
  int64_t rows, columns, leading;
  int32_t count = 1;
  int64_t stride = 0;
};

struct Operation {
  int32_t transposes_a = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void *bias = nullptr;
};

struct Preference {
  uint64_t workspace = 0;
  uint32_t schemes = 7;
  uint32_t alignments[4] = {256, 256, 256, 256};
};

struct Problem {
  Problem(cublasLtMatmulDesc_t operation_given, cublasLtMatrixLayout_t a_given, cublasLtMatrixLayout_t b_given,
          cublasLtMatrixLayout_t c_given, cublasLtMatrixLayout_t d_given)
      : operation(*reinterpret_cast<Operation *>(operation_given)),
        a(*reinterpret_cast<Matrix *>(a_given)),
        b(*reinterpret_cast<Matrix *>(b_given)),
        c(*reinterpret_cast<Matrix *>(c_given)),
        d(*reinterpret_cast<Matrix *>(d_given)) {}

  // Null if it is right.
  [[nodiscard]] const char *fault() const {
    const bool transposed = operation.transposes_a == CUBLAS_OP_T;
    if ((transposed ? a.rows : a.columns) != b.rows || (transposed ? a.columns : a.rows) != d.rows ||
        b.columns != d.columns || c.rows != d.rows || c.columns != d.columns) {
      return "the shapes do not agree";
    }
    if (a.type != b.type || c.type != d.type || (d.type != a.type && d.type != CUDA_R_32F))
      return "the types do not go together";
    for (const Matrix &matrix : {a, b, c, d}) {
      if (matrix.count != d.count || matrix.count < 1 || matrix.stride < 0) return "the batches are wrong";
      if (matrix.leading < matrix.rows || matrix.leading > INT32_MAX) return "a leading dimension is out of range";
    }
    if (d.count > 65535) return "the batch is longer than a grid's last axis, which some algorithms need";
    return d.count > 1 && d.stride == 0 ? "the results overlap" : nullptr;
  }

  [[nodiscard]] uint64_t kind() const {
    return ((((a.type * 31 + d.type) * 31 + operation.epilogue) * 1000003 + d.rows) * 1000003 + d.columns) * 1000003 +
           b.rows;
  }
  [[nodiscard]] size_t workspace_for(uint64_t parts) const { return parts > 1 ? 4 * d.rows * d.count : 0; }

  Operation operation;
  Matrix a, b, c, d;
};

struct Algorithm {
  uint64_t kind, parts, transposes_a;
  uint32_t alignments[4];
  uint64_t unused[3];
};

cublasStatus_t reject(const char *why) {
  fprintf(stderr, "cuBLASLt double: %s\n", why);
  return CUBLAS_STATUS_INVALID_VALUE;
}

template <class Value>
cublasStatus_t assign(Value &target, const void *value, size_t bytes) {
  if (bytes != sizeof target) return reject("an attribute has the wrong size");
  memcpy(static_cast<void *>(&target), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

bool suits(const Algorithm &algorithm, const Problem &problem) {
  if (getenv("CUBLASLT_DOUBLE_PICKY") && algorithm.transposes_a != uint64_t(problem.operation.transposes_a))
    return false;
  const uint32_t *alignment = algorithm.alignments;
  for (const Matrix &matrix : {problem.a, problem.b, problem.c, problem.d}) {
    if ((matrix.leading | matrix.stride) * matrix.size() % std::min(*alignment++, 16U) != 0) return false;
  }
  return algorithm.kind == problem.kind();
}

float load(cudaDataType_t type, const char *line, int64_t index) {
  if (type == CUDA_R_32F) return reinterpret_cast<const float *>(line)[index];
  const uint16_t bits = reinterpret_cast<const uint16_t *>(line)[index];
  return type == CUDA_R_16F ? float(std::bit_cast<_Float16>(bits)) : std::bit_cast<float>(uint32_t{bits} << 16);
}

void store(cudaDataType_t type, char *line, int64_t index, float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (type == CUDA_R_32F) {
    reinterpret_cast<float *>(line)[index] = value;
  } else if (type == CUDA_R_16F) {
    reinterpret_cast<uint16_t *>(line)[index] = std::bit_cast<uint16_t>(_Float16(value));
  } else {
    reinterpret_cast<uint16_t *>(line)[index] = std::isnan(value) ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  }
}

struct Product : Problem {
  [[nodiscard]] bool reaches() const {
    const auto reaches_all = [](const Matrix &matrix, const void *data) {
      for (int64_t index = 0; index < matrix.count; ++index) {
        const int64_t bytes = ((matrix.columns - 1) * matrix.leading + matrix.rows) * matrix.size();
        if (!cuda_double_reach(matrix.line(data, index, 0), bytes)) return false;
      }
      return true;
    };
    return reaches_all(a, data[0]) && reaches_all(b, data[1]) && reaches_all(c, data[2]) && reaches_all(d, data[3]) &&
           (!has_bias() || cuda_double_reach(operation.bias, d.rows * d.size())) &&
           (workspace_bytes == 0 || cuda_double_reach(workspace, workspace_bytes));
  }
  [[nodiscard]] bool has_bias() const { return operation.epilogue == CUBLASLT_EPILOGUE_BIAS; }

  void multiply(int64_t matrix) const {
    const int64_t depth = b.rows;
    std::vector<float> left(depth * d.rows), part(d.rows), sums(d.rows);
    for (int64_t column = 0; column < a.columns; ++column) {
      for (int64_t row = 0; row < a.rows; ++row) {
        const int64_t at = operation.transposes_a == CUBLAS_OP_T ? row * d.rows + column : column * d.rows + row;
        left[at] = load(a.type, a.line(data[0], matrix, column), row);
      }
    }
    for (int64_t column = 0; column < d.columns; ++column) {
      std::ranges::fill(sums, 0.0F);
      for (int64_t index = 0; index < parts; ++index) {
        std::ranges::fill(part, 0.0F);
        for (int64_t k = depth * index / parts; k < depth * (index + 1) / parts; ++k) {
          const float right = load(b.type, b.line(data[1], matrix, column), k);
          for (int64_t row = 0; row < d.rows; ++row) part[row] += left[k * d.rows + row] * right;
        }
        for (int64_t row = 0; row < d.rows; ++row) sums[row] += part[row];
      }
      for (int64_t row = 0; row < d.rows; ++row) {
        float value = alpha * sums[row];
        if (beta != 0) value += beta * load(c.type, c.line(data[2], matrix, column), row);
        if (has_bias()) value += load(d.type, static_cast<const char *>(operation.bias), row);
        store(d.type, d.line(data[3], matrix, column), row, value);
      }
    }
  }

  void run() const {
    if (!reaches() || getenv("CUDA_DOUBLE_SOURCES")) return;
    if (workspace_bytes > 0) memset(workspace, 0xFF, workspace_bytes);
    for (int64_t matrix = 0; matrix < d.count; ++matrix) multiply(matrix);
  }

  const void *data[4];
  float alpha, beta;
  int64_t parts;
  void *workspace;
  size_t workspace_bytes;
};

template <class Object, class Handle>
cublasStatus_t create(Handle *handle, const Object &object) {
  *handle = reinterpret_cast<Handle>(new Object(object));
  return CUBLAS_STATUS_SUCCESS;
}

template <class Object>
cublasStatus_t destroy(void *handle) {
  delete static_cast<Object *>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

}  // namespace

const char *cublasLtGetStatusString(cublasStatus_t /*status*/) { return "the double of cuBLASLt says no"; }
cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) { return create(handle, cublasLtContext{}); }
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return destroy<cublasLtContext>(handle); }
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return destroy<Matrix>(layout); }
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) { return destroy<Operation>(operation); }
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference) {
  return create(preference, Preference{});
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy<Preference>(preference);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType_t type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  if (type != CUDA_R_32F && type != CUDA_R_16F && type != CUDA_R_16BF) return reject("it does not know this type");
  return create(layout, Matrix{type, int64_t(rows), int64_t(columns), leading});
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void *value,
                                                size_t bytes) {
  Matrix &matrix = *reinterpret_cast<Matrix *>(layout);
  if (attribute == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return assign(matrix.count, value, bytes);
  if (attribute == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) return assign(matrix.stride, value, bytes);
  return reject("it does not know this attribute of a layout");
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  return compute == CUBLAS_COMPUTE_32F && scale == CUDA_R_32F ? create(operation, Operation{})
                                                              : reject("sums must be f32");
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute,
                                              const void *value, size_t bytes) {
  Operation &own = *reinterpret_cast<Operation *>(operation);
  if (attribute == CUBLASLT_MATMUL_DESC_TRANSA) return assign(own.transposes_a, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_EPILOGUE) return assign(own.epilogue, value, bytes);
  if (attribute == CUBLASLT_MATMUL_DESC_BIAS_POINTER) return assign(own.bias, value, bytes);
  return reject("it does not know this attribute of an operation");
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t preference,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void *value,
                                                    size_t bytes) {
  Preference &own = *reinterpret_cast<Preference *>(preference);
  if (attribute == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return assign(own.workspace, value, bytes);
  if (attribute == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) return assign(own.schemes, value, bytes);
  const int matrix = attribute - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
  return matrix >= 0 && matrix < 4 ? assign(own.alignments[matrix], value, bytes)
                                   : reject("it does not know this preference");
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t *results, int *count) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  const Problem problem(operation, a, b, c, d);
  const Preference &own = *reinterpret_cast<Preference *>(preference);
  if (const char *const why = wanted < 1 ? "no result is wanted" : problem.fault()) return reject(why);
  if (problem.d.type != CUDA_R_32F && (own.schemes & ~CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) != 0)
    return reject("it was allowed to round parts of a sum to 16 bits");
  const uint64_t mixed =
      problem.a.leading / 4 + problem.b.leading / 8 + problem.d.count + problem.operation.transposes_a;
  Algorithm algorithm{problem.kind(), 3 + mixed % 5, uint64_t(problem.operation.transposes_a)};
  if (problem.workspace_for(algorithm.parts) > own.workspace) algorithm.parts = 1;
  std::ranges::copy(own.alignments, algorithm.alignments);
  *results = {std::bit_cast<cublasLtMatmulAlgo_t>(algorithm), problem.workspace_for(algorithm.parts)};
  *count = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                       cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c,
                                       cublasLtMatrixLayout_t d, const cublasLtMatmulAlgo_t *algorithm,
                                       cublasLtMatmulHeuristicResult_t *result) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  const Problem problem(operation, a, b, c, d);
  const auto own = std::bit_cast<Algorithm>(*algorithm);
  if (const char *const why = problem.fault()) return reject(why);
  result->workspaceSize = problem.workspace_for(own.parts);
  return suits(own, problem) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void *alpha, const void *a,
                              cublasLtMatrixLayout_t a_layout, const void *b, cublasLtMatrixLayout_t b_layout,
                              const void *beta, const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  if (!algorithm) return reject("no algorithm was chosen beforehand");
  cublasLtMatmulHeuristicResult_t needs{};
  if (const int status =
          cublasLtMatmulAlgoCheck(handle, operation, a_layout, b_layout, c_layout, d_layout, algorithm, &needs))
    return status;
  const auto own = std::bit_cast<Algorithm>(*algorithm);
  const Product product{{operation, a_layout, b_layout, c_layout, d_layout},
                        {a, b, c, d},
                        *static_cast<const float *>(alpha),
                        *static_cast<const float *>(beta),
                        int64_t(own.parts),
                        workspace,
                        workspace_bytes};
  const auto is_aligned = [](const void *address, uint32_t bytes) {
    return reinterpret_cast<uintptr_t>(address) % bytes == 0;
  };
  if (!std::ranges::equal(product.data, own.alignments, is_aligned) || !is_aligned(product.operation.bias, 16))
    return reject("an operand is not aligned");
  if (workspace_bytes < needs.workspaceSize || !is_aligned(workspace, 256))
    return reject("the workspace is too small, or not aligned");
  if (c == d && (product.c.leading != product.d.leading || product.c.stride != product.d.stride))
    return reject("C is D, in another layout");
  const int status = cuda_double_enqueue(
      stream, [](void *work) { static_cast<Product *>(work)->run(); },
      [](void *work) { delete static_cast<Product *>(work); }, new Product(product));
  return status == 0 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}
