#include "shims/opencl/queues.h"

#include <algorithm>
#include <unordered_map>

#include "vendor/opencl/own_context.h"

namespace keel::shim::opencl {
namespace {

constexpr int64_t kMostThreads = 1024;

struct Queues {
  std::mutex mutex;
  std::unordered_map<cl_command_queue, std::shared_ptr<Queue>> by_handle;
  std::vector<cl_context> keels_own;
};

// It is never destroyed, since the program's own destructors release queues.
Queues& queues() {
  static auto* const all = new Queues;
  return *all;
}

template <class Value>
Value device_fact(cl_device_id device, cl_device_info name) {
  Value value{};
  next.clGetDeviceInfo(device, name, sizeof value, &value, nullptr);  // NOLINT(bugprone-sizeof-expression): handles
  return value;
}

template <class Item, class List>
std::vector<Item> listed(const List& list) {
  cl_uint count = 0;
  list(0, nullptr, &count);
  std::vector<Item> items(count);
  if (count > 0) list(count, items.data(), nullptr);
  return items;
}

// As Keel's driver numbers it. Platforms after the device's own are not started.
std::string accelerator_name(cl_device_id device) {
  while (auto* const parent = device_fact<cl_device_id>(device, CL_DEVICE_PARENT_DEVICE)) device = parent;
  size_t index = 0;
  for (cl_platform_id platform : listed<cl_platform_id>(next.clGetPlatformIDs)) {
    const auto devices = listed<cl_device_id>([&](cl_uint room, cl_device_id* into, cl_uint* count) {
      return next.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, into, count);
    });
    const auto found = std::ranges::find(devices, device);
    index += found - devices.begin();
    if (found != devices.end()) break;
  }
  return "foreign:opencl:" + std::to_string(index);
}

// A CPU device is the cores that Keel's own host queues use.
Lane* lane_of(cl_device_id device) {
  if (!(device_fact<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU)) {
    return Lane::find(accelerator_name(device), "OpenCL", Lane::Holding::gates);
  }
  const int64_t cores = device_fact<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS);
  return Lane::find("host", "OpenCL", Lane::Holding::gates, std::min(cores, kMostThreads));
}

void add(cl_command_queue queue, cl_context context, cl_device_id device) {
  if (const std::lock_guard lock(queues().mutex); std::ranges::count(queues().keels_own, context) > 0) return;
  cl_command_queue_properties properties = 0;
  next.clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, nullptr);
  Lane* const lane = properties & CL_QUEUE_ON_DEVICE ? nullptr : lane_of(device);
  if (!lane) return;
  auto made = std::make_shared<Queue>(queue, context, *lane, !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE));
  const std::lock_guard lock(queues().mutex);
  std::swap(queues().by_handle[queue], made);
}

template <auto kSlot, class Properties>
cl_command_queue create(cl_context context, cl_device_id device, Properties properties, cl_int* out_error) noexcept {
  cl_command_queue queue = (next.*kSlot)(context, device, properties, out_error);
  try {
    if (queue) add(queue, context, device);
  } catch (const std::bad_alloc&) {
    return queue;  // It works, unscheduled.
  }
  return queue;
}

cl_int retain(cl_command_queue queue) noexcept {
  if (const std::shared_ptr<Queue> known = find_queue(queue)) {
    const std::lock_guard lock(queues().mutex);
    ++known->references;
  }
  return next.clRetainCommandQueue(queue);
}

cl_int release(cl_command_queue queue) noexcept {
  if (const std::shared_ptr<Queue> known = find_queue(queue)) {
    std::unique_lock lock(queues().mutex);
    if (--known->references == 0) {
      queues().by_handle.erase(queue);
      lock.unlock();
      const std::scoped_lock both(known->enqueuing, known->flushing);
      known->native = nullptr;
      known->barriers.clear();
    }
  }
  return next.clReleaseCommandQueue(queue);
}

void note_own_context(cl_context context, cl_bool is_keels) {
  const std::lock_guard lock(queues().mutex);
  std::erase(queues().keels_own, context);
  if (is_keels) queues().keels_own.push_back(context);
}

void* find_extension(cl_platform_id platform, const char* name) noexcept {
  if (!name || std::string_view(name) != kOpenclOwnContextCall) {
    return next.clGetExtensionFunctionAddressForPlatform(platform, name);
  }
  return reinterpret_cast<void*>(OpenclOwnContext{note_own_context});
}

}  // namespace

std::shared_ptr<Queue> find_queue(cl_command_queue queue) noexcept {
  const std::lock_guard lock(queues().mutex);
  const auto found = queues().by_handle.find(queue);
  return found == queues().by_handle.end() ? nullptr : found->second;
}

void follow_queues(cl_icd_dispatch& table) noexcept {
  table.clCreateCommandQueue = create<&cl_icd_dispatch::clCreateCommandQueue>;
  table.clCreateCommandQueueWithProperties = create<&cl_icd_dispatch::clCreateCommandQueueWithProperties>;
  table.clGetExtensionFunctionAddressForPlatform = find_extension;
  table.clRetainCommandQueue = retain;
  table.clReleaseCommandQueue = release;
}

}  // namespace keel::shim::opencl
