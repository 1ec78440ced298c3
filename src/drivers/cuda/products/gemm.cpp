#include "drivers/cuda/products/gemm.h"

#include <array>

#include "drivers/cuda/function.h"
#include "drivers/cuda/products/cublaslt.h"
#include "drivers/cuda/stream.h"

namespace keel::cuda {
namespace {

using gpu::Operand;

constexpr int64_t kWorkspaceAlignment = 256;  // More than scratch has.
constexpr std::array kGemmPorts{&Gemm::x, &Gemm::weight, &Gemm::bias, &Gemm::addend, &Gemm::y};

template <auto Destroy>
struct Destroyer {
  void operator()(auto* object) const noexcept {
    const BesideCaptures beside;
    (cublaslt().*Destroy).unchecked(object);
  }
};
template <class Pointer, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Pointer>, Destroyer<Destroy>>;

struct Handle {
  explicit Handle(Device& /*device*/) {
    const BesideCaptures beside;
    cublasLtHandle_t made = nullptr;
    cublaslt().cublasLtCreate(&made);
    native.reset(made);
  }

  Owned<cublasLtHandle_t, &CublasLt::cublasLtDestroy> native;
};

template <class Setter, class Object, class Value>
void set(const Setter& setter, const Object& object, int attribute, Value value) {
  setter(object.get(), attribute, static_cast<const void*>(&value), sizeof value);
}

bool has_contiguous_rows(const Operand& operand) { return operand.stride(2) == 1; }

// The library's matrices have contiguous columns, so it sees each of these transposed, and makes yᵀ = weight·xᵀ.
struct Description {
  using Matrix = Owned<cublasLtMatrixLayout_t, &CublasLt::cublasLtMatrixLayoutDestroy>;

  // While planning, only the bias's alignment counts.
  explicit Description(const Gemm& gemm, CUdeviceptr bias = kGemmAlignment)
      : a(matrix(has_contiguous_rows(gemm.weight) ? gemm.weight : gemm.weight.swapped(1, 2))),
        b(matrix(gemm.x)),
        c(matrix(gemm.addend ? gemm.addend : gemm.y)),
        d(matrix(gemm.y)) {
    cublasLtMatmulDesc_t made = nullptr;
    cublaslt().cublasLtMatmulDescCreate(&made, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    operation.reset(made);
    const auto& setter = cublaslt().cublasLtMatmulDescSetAttribute;
    set(setter, operation, CUBLASLT_MATMUL_DESC_TRANSA,
        int32_t{has_contiguous_rows(gemm.weight) ? CUBLAS_OP_T : CUBLAS_OP_N});
    if (!gemm.bias) return;
    set(setter, operation, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t{CUBLASLT_EPILOGUE_BIAS});
    set(setter, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  }

  static Matrix matrix(const Operand& operand) {
    const keel_dtype dtype = operand.dtype();
    const cudaDataType_t type = dtype == KEEL_F32 ? CUDA_R_32F : dtype == KEEL_F16 ? CUDA_R_16F : CUDA_R_16BF;
    cublasLtMatrixLayout_t made = nullptr;
    cublaslt().cublasLtMatrixLayoutCreate(&made, type, operand.size(2), operand.size(1), operand.stride(1));
    Matrix layout(made);
    if (operand.size(0) > 1) {
      const auto& setter = cublaslt().cublasLtMatrixLayoutSetAttribute;
      set(setter, layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(operand.size(0)));
      set(setter, layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, operand.stride(0));
    }
    return layout;
  }

  Matrix a, b, c, d;
  Owned<cublasLtMatmulDesc_t, &CublasLt::cublasLtMatmulDescDestroy> operation;
};

// The bytes of workspace that it needs, unless it cannot take these layouts.
std::optional<int64_t> workspace_for(cublasLtHandle_t handle, const cublasLtMatmulAlgo_t& algorithm, const Gemm& gemm) {
  const BesideCaptures beside;
  const Description it(gemm);
  cublasLtMatmulHeuristicResult_t result{};
  const cublasStatus_t status = cublaslt().cublasLtMatmulAlgoCheck.unchecked(
      handle, it.operation.get(), it.a.get(), it.b.get(), it.c.get(), it.d.get(), &algorithm, &result);
  return status == CUBLAS_STATUS_SUCCESS ? std::optional<int64_t>(result.workspaceSize) : std::nullopt;
}

// Keel's own workspace, which is buffer 0, and its scratch are aligned. The caller's tensors need not be.
bool is_surely_aligned(const gpu::Place& place) {
  return place.buffer <= 0 && address_of({place.memory, place.offset}) % kGemmAlignment == 0;
}

// For what only a launch can tell is needed.
void copy_now(Stream& stream, const gpu::Frame& frame, const Operand& target, const Operand& source) {
  gpu::Steps steps(stream.device(), nullptr);
  steps.copy(target, source);
  const std::unique_ptr<gpu::Plan> plan = steps.finish();
  for (const gpu::Step& step : plan->steps()) {
    static_cast<const Function*>(step.dispatch.function)
        ->launch(step.dispatch, frame, 0, step.groups, stream.native(), false);
  }
}

struct GemmCall {
  void operator()(gpu::Stream& stream, const gpu::Frame& frame) const {
    const auto address = [&](const Operand& operand) { return address_of(operand.place.in(frame)); };
    Gemm aligned = gemm;
    for (const auto port : kGemmPorts) {
      if (!(spares.*port) || address(gemm.*port) % kGemmAlignment == 0) continue;
      aligned.*port = spares.*port;
      if (port != &Gemm::y) copy_now(as_cuda(stream), frame, aligned.*port, gemm.*port);
    }
    const auto memory = [&](const Operand& operand) { return as_memory(address(operand)); };
    const BesideCaptures beside;  // The library loads each kernel when it first runs.
    const Description it(aligned, address(aligned.bias));
    const int64_t skipped = workspace ? static_cast<int64_t>(-address(workspace) % kWorkspaceAlignment) : 0;
    const float alpha = 1;
    const float beta = gemm.addend ? 1 : 0;
    cublaslt().cublasLtMatmul(handle, it.operation.get(), &alpha, memory(aligned.weight), it.a.get(), memory(aligned.x),
                              it.b.get(), &beta, memory(gemm.addend ? aligned.addend : aligned.y), it.c.get(),
                              memory(aligned.y), it.d.get(), &algorithm, as_memory(address(workspace) + skipped),
                              workspace.bytes() - skipped, as_cuda(stream).native());
    if (aligned.y.place != gemm.y.place) copy_now(as_cuda(stream), frame, gemm.y, aligned.y);
  }

  cublasLtHandle_t handle;
  cublasLtMatmulAlgo_t algorithm;
  Gemm gemm;
  Gemm spares;  // For the operands that may turn out not to be aligned.
  Operand workspace;
};

}  // namespace

Layout aligned_layout(keel_dtype dtype, std::span<const int64_t> shape) {
  const int64_t pitch = round_up(shape[2], kGemmAlignment / dtype_size(dtype));
  return {.type = make_type(dtype, shape), .strides = {shape[1] * pitch, pitch, 1}};
}

Operand Room::take(keel_dtype dtype, std::span<const int64_t> shape) {
  const Layout layout = aligned_layout(dtype, shape);
  const int64_t bytes = shape[0] * layout.strides[0] * dtype_size(dtype);
  if (bytes > bytes_.bytes()) bytes_ = steps_->scratch(KEEL_U8, {bytes});
  return {layout, bytes_.place};
}

Gemms::Gemms(gpu::Steps& steps)
    : steps_(steps),
      handle_(as_cuda(steps.device()).state<Handle>().native.get()),
      workspace_(steps),
      spares_(kGemmPorts.size(), Room(steps)) {}

cublasLtMatmulAlgo_t Gemms::choose(const Gemm& gemm, int64_t matrices) const {
  constexpr uint64_t kMostWorkspace = 32 << 20;
  const auto usual = [&](const Operand& operand) {
    return Operand{aligned_layout(operand.dtype(), std::array{matrices, operand.size(1), operand.size(2)})};
  };
  const BesideCaptures beside;
  const Description it({.x = usual(gemm.x), .weight = usual(gemm.weight), .bias = gemm.bias, .y = usual(gemm.y)});

  cublasLtMatmulPreference_t made = nullptr;
  cublaslt().cublasLtMatmulPreferenceCreate(&made);
  const Owned<cublasLtMatmulPreference_t, &CublasLt::cublasLtMatmulPreferenceDestroy> preference(made);
  const auto& setter = cublaslt().cublasLtMatmulPreferenceSetAttribute;
  set(setter, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspace);
  // The other schemes round parts of a sum to the result's type.
  set(setter, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  for (const int alignment : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                              CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    set(setter, preference, alignment, uint32_t{kGemmAlignment});
  }

  cublasLtMatmulHeuristicResult_t best{};
  int count = 0;
  cublaslt().cublasLtMatmulAlgoGetHeuristic(handle_, it.operation.get(), it.a.get(), it.b.get(), it.c.get(), it.d.get(),
                                            preference.get(), 1, &best, &count);
  cublaslt().cublasLtMatmulAlgoGetHeuristic.check(count == 0 ? CUBLAS_STATUS_NOT_SUPPORTED : best.state);
  return best.algo;
}

bool Gemms::suits(const cublasLtMatmulAlgo_t& algorithm, const Gemm& gemm) const {
  return workspace_for(handle_, algorithm, gemm).has_value();
}

void Gemms::add(const cublasLtMatmulAlgo_t& algorithm, const Gemm& gemm) {
  const std::optional<int64_t> bytes = workspace_for(handle_, algorithm, gemm);
  if (!bytes)
    fail(KEEL_DEVICE_ERROR, "cuBLASLt refuses the algorithm that it chose for {}", describe(gemm.y.layout.type));
  GemmCall call{handle_, algorithm, gemm};
  if (*bytes > 0) {
    call.workspace = workspace_.take(KEEL_U8, std::array{int64_t{1}, int64_t{1}, *bytes + kWorkspaceAlignment});
  }
  for (size_t i = 0; i < kGemmPorts.size(); ++i) {
    const Operand& operand = gemm.*kGemmPorts[i];
    if (!operand || is_surely_aligned(operand.place)) continue;
    const auto upright = [&](const Operand& one) { return has_contiguous_rows(operand) ? one : one.swapped(1, 2); };
    call.spares.*kGemmPorts[i] = upright(spares_[i].take(operand.dtype(), upright(operand).shape()));
  }
  const double flops = 2.0 * static_cast<double>(gemm.y.count() * gemm.x.size(2));
  steps_.call(
      {.bytes = static_cast<double>(gemm.x.bytes() + gemm.weight.bytes() + gemm.addend.bytes() + gemm.y.bytes()),
       .flops = flops / speedup_of(steps_.traits(), gemm.x.dtype())},
      call);
}

// Traits::flops_per_ns is half the peak of f32. The chips for desktops have far smaller tensor cores.
double speedup_of(const gpu::Traits& traits, keel_dtype dtype) {
  if (dtype == KEEL_F32) return 1.5;
  const bool is_for_servers = traits.architecture == 80 || (traits.architecture >= 90 && traits.architecture < 110);
  return !is_for_servers ? 4 : traits.architecture == 80 ? 12 : 20;
}

}  // namespace keel::cuda
