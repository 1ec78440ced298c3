// NVIDIA's library of matrix products. It is large, so it is loaded only when a product wants it.
#pragma once

#include "drivers/cuda/library.h"
#include "vendor/cuda/cublaslt.h"

namespace keel::cuda {

struct CublasLt : Library {
  CublasLt();
  [[nodiscard]] Error translate(int status) const override;
  [[nodiscard]] bool counts_as_failure(int status) const noexcept override;

  CUDA_CUBLASLT_CALLS(KEEL_VENDOR_CALL)
};

// The first call tries to load it. Ask loaded().
CublasLt& cublaslt();

}  // namespace keel::cuda
