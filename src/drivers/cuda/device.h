// One GPU, in its primary context: the one that CUDA's runtime, and so PyTorch, uses too.
#pragma once

#include "drivers/cuda/events.h"
#include "drivers/gpu/device.h"

namespace keel::cuda {

class Device final : public gpu::Device {
 public:
  explicit Device(CUdevice native);
  ~Device() override;

  [[nodiscard]] CUdevice native() const noexcept { return native_; }
  [[nodiscard]] CUcontext context() const noexcept { return context_; }
  // Host memory that the GPU can reach.
  [[nodiscard]] gpu::Pool& pinned_memory() noexcept { return pinned_memory_; }
  [[nodiscard]] Events& events() noexcept { return events_; }
  [[nodiscard]] bool records_graphs() const noexcept { return records_graphs_; }
  [[nodiscard]] bool overlaps_kernels() const noexcept { return traits().architecture >= 90; }

  // This device's one `State`, such as a library's handle. It is made as State(*this) when first asked for, and is
  // destroyed on the device as that closes.
  template <class State>
  State& state() {
    static constinit char key = 0;
    const std::lock_guard lock(states_mutex_);
    if (const auto found = states_.find(&key); found != states_.end()) return *static_cast<State*>(found->second.get());
    const auto made = std::make_shared<State>(*this);
    states_.emplace(&key, made);
    return *made;
  }

  [[nodiscard]] bool can_access(const Device& peer) const;
  void enable_access(const Device& peer) const;

  void enter() override;
  void leave() noexcept override;
  void rest() noexcept override;
  void describe(const Reporter& facts) override;
  [[nodiscard]] std::unique_ptr<gpu::Stream> make_stream(int32_t priority) override;
  [[nodiscard]] std::span<const gpu::Shortcut> shortcuts() const override;

  // A block of its own, which the pool does not keep.
  [[nodiscard]] void* allocate(int64_t bytes) override;
  void free(void* memory) noexcept override;

 protected:
  [[nodiscard]] std::string compiler_identity() const override;
  [[nodiscard]] std::string compile(const std::string& source) override;
  [[nodiscard]] std::unique_ptr<gpu::Function> load(const std::string& binary, const gpu::Kernel& kernel) override;

 private:
  CUdevice native_;
  CUcontext context_ = nullptr;
  bool records_graphs_;
  gpu::Pool pinned_memory_;
  Events events_;
  std::recursive_mutex states_mutex_;
  std::unordered_map<const void*, std::shared_ptr<void>> states_;
};

inline Device& as_cuda(gpu::Device& device) noexcept { return static_cast<Device&>(device); }

}  // namespace keel::cuda
