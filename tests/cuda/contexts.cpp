// Devices, which are described as an H100 or an A100, and their primary contexts.
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "state.h"

namespace cuda_double {
namespace {

// Plain data, since calls come from threads that are ending too.
constexpr int kMostPushed = 64;
thread_local Context *pushed[kMostPushed];
thread_local int pushed_count = 0;

bool can_reach(const Context &one, const Context &other) { return &one != &other && setting("CUDA_DOUBLE_PEERS", 1); }

int device_attribute(CUdevice_attribute attribute) {
  const bool hopper = architecture() >= 90;
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
      return hopper ? 1'980'000 : 1'410'000;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return static_cast<int>(setting("CUDA_DOUBLE_UNITS", hopper ? 132 : 108));
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE:
      return hopper ? 2'619'000 : 1'593'000;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH:
      return static_cast<int>(5120 * setting("CUDA_DOUBLE_UNITS", 132) / 132);
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE:
      return (hopper ? 50 : 40) << 20;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return architecture() / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return architecture() % 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return most_shared_bytes();
    default:
      throw Failure{CUDA_ERROR_INVALID_VALUE, "the double does not know this attribute"};
  }
}

CUresult about_device(const char *name, CUdevice device, const std::function<void()> &body) {
  return call(name, Needs::init, [&] {
    context_of(device);
    body();
  });
}

}  // namespace

Context *current_or_null() { return pushed_count > 0 ? pushed[pushed_count - 1] : nullptr; }

Context &current() {
  Context *const context = current_or_null();
  if (!context) throw Failure{CUDA_ERROR_INVALID_CONTEXT, "this thread has no context"};
  require(context->references > 0, kContextIsDestroyed, "this thread's context has been released");
  return *context;
}

Context &context_of(CUdevice device) {
  require(static_cast<size_t>(device) < state().contexts.size(), CUDA_ERROR_INVALID_DEVICE, "there is no such device");
  return state().contexts[device];
}

Context &context_of(CUcontext handle) {
  for (Context &context : state().contexts) {
    if (&context == reinterpret_cast<Context *>(handle)) return context;
  }
  throw Failure{CUDA_ERROR_INVALID_CONTEXT, "there is no such context"};
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuInit(unsigned flags) {
  return call(__func__, Needs::nothing, [&] {
    require(flags == 0, CUDA_ERROR_INVALID_VALUE, "the flags are not 0");
    if (state().initialised_by == getpid()) return;
    require(state().initialised_by == 0, CUDA_ERROR_NOT_INITIALIZED, "");  // In a forked child.
    for (int device = 0; device < setting("CUDA_DOUBLE_DEVICES", 2); ++device) state().contexts.push_back({device});
    require(!state().contexts.empty(), CUDA_ERROR_NO_DEVICE, "");
    state().initialised_by = getpid();
  });
}

CUresult cuDriverGetVersion(int *version) {
  return call(__func__, Needs::nothing, [&] { *version = static_cast<int>(setting("CUDA_DOUBLE_VERSION", 13000)); });
}

CUresult cuGetErrorString(CUresult error, const char **text) {
  *text = nullptr;
  return call(__func__, Needs::nothing, [&] {
    require(error >= 0 && error <= CUDA_ERROR_UNKNOWN, CUDA_ERROR_INVALID_VALUE, "");
    static auto &texts = *new std::map<CUresult, std::string>{
        {CUDA_ERROR_OUT_OF_MEMORY, "out of memory"},
        {CUDA_ERROR_NO_DEVICE, "no CUDA-capable device is detected"},
        {CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access was encountered"},
        {CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"},
        {CUDA_ERROR_LAUNCH_FAILED, "unspecified launch failure"},
    };
    *text = texts.try_emplace(error, "the double's error " + std::to_string(error)).first->second.c_str();
  });
}

CUresult cuDeviceGetCount(int *count) {
  return call(__func__, Needs::init, [&] { *count = static_cast<int>(state().contexts.size()); });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return about_device(__func__, ordinal, [&] { *device = ordinal; });
}

CUresult cuDeviceGetName(char *name, int room, CUdevice device) {
  return about_device(__func__, device, [&] { snprintf(name, room, "Test double of sm_%d", architecture()); });
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) {
  return about_device(__func__, device, [&] { snprintf(uuid->bytes, sizeof uuid->bytes, "double %08x", device); });
}

CUresult cuDeviceGetPCIBusId(char *id, int room, CUdevice device) {
  return about_device(__func__, device, [&] { snprintf(id, room, "0000:%02X:00.0", 0xD0 + device); });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  return about_device(__func__, device, [&] { *value = device_attribute(attribute); });
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
  return about_device(__func__, device, [&] { *bytes = memory_bytes(); });
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
  return call(__func__, Needs::init, [&] { *can = can_reach(context_of(device), context_of(peer)); });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return call(__func__, Needs::init, [&] {
    Context &primary = context_of(device);
    require(!primary.lost, primary.lost, "");
    ++primary.references;
    *context = reinterpret_cast<CUcontext>(&primary);
  });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return call(__func__, Needs::init, [&] {
    Context &primary = context_of(device);
    require(primary.references > 0, CUDA_ERROR_INVALID_CONTEXT, "it has not been retained");
    if (--primary.references > 0) return;
    primary = {.device = device, .generation = primary.generation + 1, .lost = primary.lost};
    for (Context &other : state().contexts) std::erase(other.peers, &primary);
  });
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  return call(__func__, Needs::init, [&] { *context = reinterpret_cast<CUcontext>(current_or_null()); });
}

// For the double of NCCL.
extern "C" [[gnu::visibility("default")]] CUresult cuCtxGetDevice(CUdevice *device) {
  return call(__func__, Needs::context, [&] { *device = current().device; });
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  return call(__func__, Needs::init, [&] {
    require(pushed_count < kMostPushed, CUDA_ERROR_OUT_OF_MEMORY, "contexts are pushed and not popped");
    Context &found = context_of(context);
    pushed[pushed_count++] = &found;
  });
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
  return call(__func__, Needs::init, [&] {
    require(pushed_count > 0, CUDA_ERROR_INVALID_CONTEXT, "this thread has no context");
    if (context) *context = reinterpret_cast<CUcontext>(current_or_null());
    --pushed_count;
  });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return call(__func__, Needs::context, [&] {
    const Context &other = context_of(peer);
    require(flags == 0, CUDA_ERROR_INVALID_VALUE, "the flags are not 0");
    require(&other != &current() && other.references > 0, CUDA_ERROR_INVALID_CONTEXT,
            "the peer is itself, or released");
    require(can_reach(current(), other), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "");
    require(std::ranges::count(current().peers, &other) == 0, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "");
    current().peers.push_back(&other);
  });
}
