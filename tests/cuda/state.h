// What the parts of the double for CUDA share. One mutex guards it all, and one thread does every stream's work.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "control.h"
#include "device/machine.h"
#include "vendor/cuda/driver.h"
#include "vendor/cuda/nvrtc.h"
#include "vendor/cuda/nvtx.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarators.
#define DECLARE_CALL(Result, name, parameters, need) extern "C" [[gnu::visibility("default")]] Result name parameters;
CUDA_DRIVER_CALLS(DECLARE_CALL)
CUDA_NVRTC_CALLS(DECLARE_CALL)
CUDA_NVTX_CALLS(DECLARE_CALL)

namespace cuda_double {

// Statuses that Keel has no name for.
constexpr CUresult kContextIsDestroyed = 709, kCapturedEvent = 907, kCaptureWrongThread = 908;

// Thrown to end a call or a stream's work. It has a reason if a rule was broken.
struct Failure {
  int status;
  std::string why;
};

inline void require(bool condition, int status, const char *why) {
  if (!condition) throw Failure{status, why};
}

struct Context {
  CUdevice device = 0;
  int references = 0;
  int generation = 0;  // The last release resets the context, and all that was made in it is gone.
  CUresult lost = CUDA_SUCCESS;
  size_t used_bytes = 0;
  std::vector<const Context *> peers;
};

struct Object {
  virtual ~Object() = default;
  [[nodiscard]] bool was_reset() const { return context && generation != context->generation; }
  const char *kind = "";
  Context *context = nullptr;
  int generation = 0;
};

struct Allocation : Object {
  ~Allocation() override;
  [[nodiscard]] bool holds(uintptr_t address, size_t count) const {
    return address - start < bytes && count <= bytes - (address - start);
  }
  uintptr_t start = 0;
  size_t bytes = 0;
  bool pinned = false;
  bool poisoned = false;
  bool open = false;            // Device memory can be touched only while the streams' thread is at work.
  uint32_t *writers = nullptr;  // For each 16 bytes, the number of the last kernel that wrote there.
  int file = -1;                // Once it is shared between processes.
  uint64_t ipc_name = 0;
  int ipc_references = 0;
};

struct State {
  std::mutex mutex;
  std::condition_variable_any changed;
  int initialised_by = 0;  // A process.
  std::deque<Context> contexts;
  std::map<uintptr_t, std::shared_ptr<Object>> objects;  // By handle. None is used twice.
  uintptr_t last_handle = 0x1000;
  std::map<uintptr_t, std::shared_ptr<Allocation>> allocations;
  int64_t ranges = 0;
};
State &state();

int64_t setting(const char *name, int64_t otherwise);
inline int architecture() { return static_cast<int>(setting("CUDA_DOUBLE_ARCH", 90)); }
inline size_t memory_bytes() { return setting("CUDA_DOUBLE_MEMORY", int64_t{16} << 30); }
inline bool kernels_do_nothing() { return getenv("CUDA_DOUBLE_SOURCES") != nullptr; }
// A multiprocessor's largest carve-out in the toolkit's cuda_occupancy.h, less the 1 KiB that CUDA keeps of each block.
inline int most_shared_bytes() {
  const int chip = architecture();
  return (chip == 86 || chip == 89 || chip >= 120 ? 99 : chip >= 90 ? 227 : 163) << 10;
}

// What a call needs, each with all before it. `cleanup` does its work on a lost device too, so that leaks still show.
enum class Needs { nothing, init, cleanup, context };
// Counts the call, injects its failures, and runs `body` with the mutex held.
int call(const char *name, Needs needs, const std::function<void()> &body);
// The mutex is held for all that follow, unless they say otherwise.
int injected_status(const char *name);
void note_rejection(const char *name, const Failure &failure);

Context *current_or_null();
Context &current();
Context &context_of(CUdevice device);
Context &context_of(CUcontext handle);
// What CUDA forbids while a capture is under way, unless the thread's mode is relaxed.
void require_no_capture();

template <class T>
std::shared_ptr<T> make_object(const char *kind, Context *context) {
  auto object = std::make_shared<T>();
  object->kind = kind;
  object->context = context;
  object->generation = context ? context->generation : 0;
  return object;
}

template <class Handle>
void publish(Handle *handle, std::shared_ptr<Object> object) {
  require(handle, CUDA_ERROR_INVALID_VALUE, "the result's pointer is null");
  state().objects[state().last_handle += 16] = std::move(object);
  *handle = reinterpret_cast<Handle>(state().last_handle);
}

template <class T>
std::shared_ptr<T> find(const void *handle) {
  const auto found = state().objects.find(reinterpret_cast<uintptr_t>(handle));
  auto object = found == state().objects.end() ? nullptr : std::dynamic_pointer_cast<T>(found->second);
  require(object != nullptr, CUDA_ERROR_INVALID_HANDLE, "the handle is of another kind, destroyed or made up");
  require(!object->was_reset(), kContextIsDestroyed, "the handle's context has been released");
  return object;
}

template <class T>
void destroy(const void *handle) {
  find<T>(handle);
  state().objects.erase(reinterpret_cast<uintptr_t>(handle));
}

// For a stream's work, which does not hold the mutex. It gives null unless one allocation holds it all, and the work's
// context may touch that. What it gives can be touched until close_memory().
std::shared_ptr<Allocation> reach(uintptr_t address, size_t bytes);
void close_memory();

struct Task {
  std::function<void()> run;  // Without the mutex.
  bool is_kernel = false;
  bool starts_early = false;
};
Task kernel_task(const CUlaunchConfig &config, CUfunction function, void **parameters, void **extra);
void enqueue(CUstream handle, Task task);
bool is_capturing(CUstream handle);
void synchronize(CUstream handle);
// Until no task is running.
void await_pause();

// Of the task that is running. Kernels are numbered from 1, and those from `first_unfinished` on may overlap with it.
struct Running {
  Context *context;
  uint32_t kernel;
  uint32_t first_unfinished;
  bool starts_early;
};
const Running &running();

// What stands for a cubin: this, and then a shared object, which is empty if kernels are to do nothing.
struct ImageHeader {
  char magic[16] = "a CUDA double's";
  int64_t architecture = 0;
  size_t bytes = 0;
};

struct Launch {
  const KernelImage *image;
  int file;  // The shared object.
  Index3 grid, block;
  size_t shared_bytes;
  std::vector<char> parameter;
};
// For a stream's work.
void run_kernel(const Launch &launch);

}  // namespace cuda_double
