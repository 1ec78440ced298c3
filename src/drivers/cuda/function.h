// A kernel in a module of its own.
#pragma once

#include "drivers/cuda/driver.h"
#include "drivers/gpu/device.h"
#include "drivers/gpu/plan.h"

namespace keel::cuda {

class Function final : public gpu::Function {
 public:
  Function(const std::string& cubin, const gpu::Kernel& kernel, const gpu::Traits& traits);

  // With `overlaps`, it may start before the stream's previous kernel has ended: see await_earlier() in ptx.cu.
  void launch(const gpu::Dispatch& dispatch, const gpu::Frame& frame, int64_t first_group, int64_t groups,
              CUstream stream, bool overlaps) const;
  // The node follows no other.
  CUgraphNode add_to(CUgraph graph, const gpu::Dispatch& dispatch, const gpu::Frame& frame, int64_t first_group,
                     int64_t groups) const;

 private:
  struct Unload {
    void operator()(CUmodule module) const noexcept;
  };

  std::unique_ptr<std::remove_pointer_t<CUmodule>, Unload> module_;
  CUfunction entry_ = nullptr;
  unsigned lanes_;
  unsigned shared_bytes_;
};

inline const Function& function_of(const gpu::Dispatch& dispatch) noexcept {
  return static_cast<const Function&>(*dispatch.function);
}

}  // namespace keel::cuda
