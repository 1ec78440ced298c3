// A slice as a CUDA graph that is ready to launch. It runs at the priority of the stream that it is launched into.
#pragma once

#include "drivers/cuda/driver.h"
#include "drivers/gpu/plan.h"

namespace keel::cuda {

using Graph = std::shared_ptr<std::remove_pointer_t<CUgraphExec>>;

// For a slice of kernels alone. With `overlaps`, each may start before the one before it has ended.
Graph build_graph(const gpu::Plan& plan, const gpu::Slice& slice, const gpu::Frame& frame, bool overlaps);

// Of whatever `issue` puts into `stream`. Meanwhile CUDA fails any thread that waits for the whole device.
Graph capture_graph(CUstream stream, const std::function<void()>& issue);

}  // namespace keel::cuda
