// A GPU, or any other processor that runs the kernels. The CUDA and OpenCL drivers each derive their own.
#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "drivers/common/plugin.h"
#include "drivers/gpu/kernel.h"
#include "drivers/gpu/makers.h"
#include "drivers/gpu/pool.h"

namespace keel::gpu {

class Stream;

enum class Dialect : uint8_t { opencl, cuda };

struct Traits {
  Dialect dialect;
  bool is_cpu;
  bool has_f64;
  int32_t architecture;  // CUDA's compute capability, as 90; otherwise 0.
  int32_t units;         // Multiprocessors or cores.
  int64_t most_shared_bytes;
  int64_t memory_bytes;
  double bytes_per_ns;  // These two are about what a good kernel reaches.
  double flops_per_ns;
};

// A kernel that is ready to launch.
class Function {
 public:
  virtual ~Function() = default;
  mutable std::atomic<float> pace{1};  // What a new step starts from.
};

// Every virtual method is called between enter() and leave(), on any thread, several at once.
class Device {
 public:
  explicit Device(const Traits& traits);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  // A derived class calls release() first.
  virtual ~Device() = default;

  [[nodiscard]] const Traits& traits() const noexcept { return traits_; }
  [[nodiscard]] Pool& memory() noexcept { return memory_; }
  // Compiles it, unless this device or the cache on disk has it. It lasts as long as the device.
  const Function& function(const Kernel& kernel, const std::string& entry);

  // Puts this thread on the device, and back as it was. Pairs may nest.
  virtual void enter() {}
  virtual void leave() noexcept {}
  // Frees what is only being kept.
  virtual void rest() noexcept { memory_.empty(); }
  // The base adds what it knows itself, so call it too.
  virtual void describe(const Reporter& facts);
  [[nodiscard]] virtual std::unique_ptr<Stream> make_stream(int32_t priority) = 0;
  [[nodiscard]] virtual std::span<const Shortcut> shortcuts() const { return {}; }

  // Whether a trace wants the device's times.
  std::atomic<bool> traced{false};

 protected:
  // Frees the memory and functions, while the derived class still can.
  void release() noexcept;

  [[nodiscard]] virtual void* allocate(int64_t bytes) = 0;
  virtual void free(void* memory) noexcept = 0;

  // All that a binary depends on besides its source: the compiler, its options and the chip.
  [[nodiscard]] virtual std::string compiler_identity() const = 0;
  // Gives a binary. It throws with the compiler's log.
  [[nodiscard]] virtual std::string compile(const std::string& source) = 0;
  // If it throws for a binary from the cache, the source is compiled again.
  [[nodiscard]] virtual std::unique_ptr<Function> load(const std::string& binary, const Kernel& kernel) = 0;
  // For a runtime whose own cache is the better one. If it gives a function, no binary is made or looked for.
  [[nodiscard]] virtual std::unique_ptr<Function> load_source(const std::string& /*source*/, const Kernel& /*kernel*/) {
    return nullptr;
  }

 private:
  struct Slot {
    std::mutex mutex;
    std::unique_ptr<Function> function;
  };

  std::unique_ptr<Function> build(const Kernel& kernel, const std::string& entry);

  Traits traits_;
  Pool memory_;
  std::mutex mutex_;
  std::unordered_map<std::string, Slot> functions_;
  std::atomic<int64_t> compiled_{0};
  std::atomic<int64_t> loaded_from_cache_{0};
};

class OnDevice {
 public:
  explicit OnDevice(Device& device) : device_(device) { device.enter(); }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() { device_.leave(); }

 private:
  Device& device_;
};

}  // namespace keel::gpu
