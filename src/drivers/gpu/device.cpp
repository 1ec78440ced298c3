#include "drivers/gpu/device.h"

#include "base/settings.h"
#include "drivers/gpu/kernel_cache.h"
#include "drivers/gpu/sources.h"

namespace keel::gpu {
namespace {

// Other libraries in the process need the device's memory too, so only a part of it is kept. A memory checker sees most
// when none is.
int64_t most_kept_bytes(const Traits& traits) {
  const std::string choice = choice_setting("KEEL_GPU_POOL");
  if (choice == "off") return 0;
  if (!choice.empty() && choice != "on") refuse("KEEL_GPU_POOL: expected on or off, got '{}'", choice);
  return traits.is_cpu ? 128 << 20 : traits.memory_bytes / 32;
}

}  // namespace

Device::Device(const Traits& traits)
    : traits_(traits),
      memory_({[this](int64_t bytes) { return allocate(bytes); }, [this](void* memory) { free(memory); },
               most_kept_bytes(traits)}) {
  (void)kernel_cache_folder();  // Refuses a bad setting now.
}

void Device::release() noexcept {
  memory_.empty();
  functions_.clear();
}

void Device::describe(const Reporter& facts) {
  facts.integer("total_memory_bytes", traits_.memory_bytes);
  facts.integer("cached_bytes", memory_.kept_bytes());
  facts.integer("compute_units", traits_.units);
  facts.text("kernel_cache", kernel_cache_folder());
  facts.integer("kernels_compiled", compiled_);
  facts.integer("kernels_from_cache", loaded_from_cache_);
}

const Function& Device::function(const Kernel& kernel, const std::string& entry) {
  std::unique_lock all(mutex_);
  Slot& slot =
      functions_[format("{} {} {} {}\n{}", kernel.file, kernel.defines, kernel.lanes, kernel.shared_bytes, entry)];
  all.unlock();
  const std::lock_guard one(slot.mutex);
  if (!slot.function) {
    slot.function = explain([&] { return format("building the kernel {} of {}", kernel.name, kernel.file); },
                            [&] { return build(kernel, entry); });
  }
  return *slot.function;
}

std::unique_ptr<Function> Device::build(const Kernel& kernel, const std::string& entry) {
  const std::string source = whole_source(traits_, kernel, entry);
  const std::string key = format("{}\n{}", compiler_identity(), source);
  std::unique_ptr<Function> function = load_source(source, kernel);
  if (function) {
    ++compiled_;
    return function;
  }
  if (const std::optional<std::string> cached = find_binary(key)) guard([&] { function = load(*cached, kernel); });
  if (function) {
    ++loaded_from_cache_;
    return function;
  }
  const std::string binary = compile(source);
  function = load(binary, kernel);
  ++compiled_;
  store_binary(key, binary);
  return function;
}

}  // namespace keel::gpu
