#include "drivers/cuda/products/cublaslt.h"

#include "drivers/cuda/driver.h"

namespace keel::cuda {

// A driver runs the libraries of its own major release, and of earlier ones.
CublasLt::CublasLt()
    : Library({.name = "cublaslt",
               .files = cu().version >= 13000 ? "libcublasLt.so.13:libcublasLt.so.12" : "libcublasLt.so.12",
               .package = "cublas",
               .setting = "KEEL_CUBLASLT_PATH",
               .feature = "cublaslt"}) {}

Error CublasLt::translate(int status) const {
  return {status == CUBLAS_STATUS_ALLOC_FAILED ? KEEL_OUT_OF_MEMORY : KEEL_DEVICE_ERROR,
          cublasLtGetStatusString.unchecked(status)};
}

// Asking whether an algorithm suits a layout may well get a no.
bool CublasLt::counts_as_failure(int status) const noexcept {
  return status != CUBLAS_STATUS_SUCCESS && status != CUBLAS_STATUS_NOT_SUPPORTED;
}

CublasLt& cublaslt() {
  static auto* const library = [] {
    const BesideCaptures beside;
    auto* const made = new CublasLt;
    made->find_and_load();
    if (!made->loaded()) services->log(KEEL_LOG_WARNING, "cuBLASLt did not load, so large products are slow");
    return made;
  }();
  return *library;
}

}  // namespace keel::cuda
