#include "drivers/cuda/function.h"

#include <algorithm>
#include <array>

namespace keel::cuda {
namespace {

auto words_of(const gpu::Dispatch& dispatch, const gpu::Frame& frame, int64_t first_group) noexcept {
  std::array<int64_t, gpu::Dispatch::kMostWords> words;
  std::ranges::copy(dispatch.words, words.begin());
  words[0] = first_group;
  for (const auto& [word, place] : dispatch.places) words[word] += static_cast<int64_t>(address_of(place.in(frame)));
  return words;
}

}  // namespace

void Function::Unload::operator()(CUmodule module) const noexcept {
  const BesideCaptures beside;
  cu().cuModuleUnload.unchecked(module);
}

Function::Function(const std::string& cubin, const gpu::Kernel& kernel, const gpu::Traits& traits)
    : lanes_(kernel.lanes), shared_bytes_(static_cast<unsigned>(kernel.shared_bytes)) {
  if (kernel.shared_bytes > traits.most_shared_bytes) {
    fail(KEEL_UNSUPPORTED, "it needs {} bytes of shared memory, and this GPU has {}", kernel.shared_bytes,
         traits.most_shared_bytes);
  }
  const BesideCaptures beside;
  CUmodule module = nullptr;
  cu().cuModuleLoadData(&module, cubin.data());
  module_.reset(module);
  cu().cuModuleGetFunction(&entry_, module, kernel.entry().c_str());
  cu().cuFuncSetAttribute(entry_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, static_cast<int>(shared_bytes_));
  // Kernels that divide fast memory differently between cache and shared memory cannot be resident together.
  constexpr int kAllShared = 100;
  cu().cuFuncSetAttribute(entry_, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, kAllShared);
}

void Function::launch(const gpu::Dispatch& dispatch, const gpu::Frame& frame, int64_t first_group, int64_t groups,
                      CUstream stream, bool overlaps) const {
  auto words = words_of(dispatch, frame, first_group);
  CUlaunchAttribute overlap{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
  overlap.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config{.gridDimX = static_cast<unsigned>(groups),
                              .gridDimY = 1,
                              .gridDimZ = 1,
                              .blockDimX = lanes_,
                              .blockDimY = 1,
                              .blockDimZ = 1,
                              .sharedMemBytes = shared_bytes_,
                              .hStream = stream,
                              .attrs = &overlap,
                              .numAttrs = overlaps ? 1U : 0U};
  void* parameter = words.data();
  cu().cuLaunchKernelEx(&config, entry_, &parameter, nullptr);
}

CUgraphNode Function::add_to(CUgraph graph, const gpu::Dispatch& dispatch, const gpu::Frame& frame, int64_t first_group,
                             int64_t groups) const {
  auto words = words_of(dispatch, frame, first_group);
  void* parameter = words.data();
  const CUDA_KERNEL_NODE_PARAMS kernel{.func = entry_,
                                       .gridDimX = static_cast<unsigned>(groups),
                                       .gridDimY = 1,
                                       .gridDimZ = 1,
                                       .blockDimX = lanes_,
                                       .blockDimY = 1,
                                       .blockDimZ = 1,
                                       .sharedMemBytes = shared_bytes_,
                                       .kernelParams = &parameter};
  CUgraphNode node = nullptr;
  cu().cuGraphAddKernelNode_v2(&node, graph, nullptr, 0, &kernel);
  return node;
}

}  // namespace keel::cuda
