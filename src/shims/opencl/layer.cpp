// The OpenCL loader's layer: which calls are scheduled, and which are only noted.
#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <tuple>

#include "shims/opencl/queues.h"

namespace keel::shim::opencl {
namespace {

// An enqueuing call's wait list and event, and the call itself with others in their place.
struct Waits {
  cl_uint count;
  const cl_event* events;
  cl_event* out_event;
};
using Enqueue = std::function<cl_int(const Waits&)>;

cl_int enqueue_behind_gate(const Queue& queue, Command& command, Waits waits, const Enqueue& enqueue) {
  std::vector<cl_event> events(waits.events, waits.events + waits.count);
  events.reserve(events.size() + 1);
  command.gate = Event::adopt(next.clCreateUserEvent(queue.context, nullptr));
  if (!command.gate.get()) return enqueue(waits);
  events.push_back(command.gate.get());
  return enqueue({waits.count + 1, events.data(), waits.out_event});
}

cl_int schedule(cl_command_queue native, uint64_t kind, Waits waits, const Enqueue& enqueue) noexcept {
  const std::shared_ptr<Queue> queue = find_queue(native);
  // Adding a gate to a malformed list would mend it.
  if (!queue || (waits.count == 0) != (waits.events == nullptr)) return enqueue(waits);
  cl_int error = CL_OUT_OF_HOST_MEMORY;
  try {
    const std::lock_guard lock(queue->enqueuing);
    auto command = std::make_unique<Command>(*queue);
    command->kind = kind;
    queue->wait_behind(nullptr, 0);
    for (const Event& barrier : queue->barriers) command->awaited.push_back(Event::share(barrier.get()));
    queue->note(waits.events, waits.count, command->awaited);

    const Lane::Entry entry = queue->lane.admit(*queue, *command);
    cl_event event = nullptr;
    const Waits own{waits.count, waits.events, &event};
    error = entry == Lane::Entry::held ? enqueue_behind_gate(*queue, *command, own, enqueue) : enqueue(own);
    if (error != CL_SUCCESS) {
      queue->lane.withdraw(entry);
      return error;
    }
    command->event = waits.out_event ? Event::share(*waits.out_event = event) : Event::adopt(event);
    if (queue->in_order()) queue->barriers.clear();
    command->rides = entry == Lane::Entry::riding;
    if (entry == Lane::Entry::now) {
      queue->lane.launched(queue, std::move(command));
    } else {
      queue->lane.hold(queue, std::move(command));
    }
  } catch (const std::bad_alloc&) {
    return error;  // If it was enqueued, its gate has been opened.
  }
  return error;
}

// The commands after it in its queue wait for these events too, and must not hold the device meanwhile.
void wait_behind(cl_command_queue native, const cl_event* events, cl_uint count, bool is_barrier) noexcept {
  const std::shared_ptr<Queue> queue = count > 0 ? find_queue(native) : nullptr;
  if (!queue || !(queue->in_order() || is_barrier)) return;
  try {
    const std::lock_guard lock(queue->enqueuing);
    queue->wait_behind(events, count);
  } catch (const std::bad_alloc&) {
    return;  // The lane's patience covers it.
  }
}

template <class... Arguments>
constexpr size_t wait_list_position() {
  constexpr std::array kIsList = {std::is_same_v<Arguments, const cl_event*>...};
  return std::ranges::find(kIsList, true) - kIsList.begin();
}

// A copy or fill of one range gives its length last.
template <class... Arguments>
size_t last_size(Arguments... arguments) {
  size_t last = 0;
  const auto look_at = [&]<class Argument>([[maybe_unused]] Argument argument) {
    if constexpr (std::is_same_v<Argument, size_t>) last = argument;
  };
  (look_at(arguments), ...);
  return last;
}

uint64_t with_sizes(uint64_t kind, const size_t* sizes, size_t count) {
  constexpr size_t kMostDimensions = 3;
  for (const size_t size : std::span(sizes, sizes && count <= kMostDimensions ? count : 0)) kind = mixed(kind, size);
  return kind;
}

// Programs often make a kernel anew for each launch, and its handle then goes to another.
uint64_t kind_of_kernel(cl_kernel kernel) {
  std::array<char, 256> name{};
  cl_program program = nullptr;
  if (!kernel) return 0;
  next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, name.size() - 1, name.data(), nullptr);
  next.clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, nullptr);
  return mixed(std::hash<std::string_view>()(name.data()), reinterpret_cast<uintptr_t>(program));
}

constexpr int kNoRegion = -1;

// `kRegion` is the position, after the queue, of the call's three sizes, if it has them.
template <auto kSlot, int kRegion, class... Arguments>
cl_int scheduled(cl_command_queue queue, Arguments... given) noexcept {
  constexpr size_t kList = wait_list_position<Arguments...>();
  std::tuple arguments(given...);
  auto kind = reinterpret_cast<uintptr_t>(&(next.*kSlot));
  if constexpr (std::is_same_v<std::tuple_element_t<0, decltype(arguments)>, cl_kernel>) {
    kind = kind_of_kernel(std::get<0>(arguments));
    if constexpr (kRegion != kNoRegion) kind = with_sizes(kind, std::get<kRegion>(arguments), std::get<1>(arguments));
  } else if constexpr (kRegion != kNoRegion) {
    kind = with_sizes(kind, std::get<kRegion>(arguments), 3);
  } else {
    kind = mixed(kind, last_size(given...));
  }
  auto waits = std::tie(std::get<kList - 1>(arguments), std::get<kList>(arguments), std::get<kList + 1>(arguments));
  const auto enqueue = [&](const Waits& other) {
    waits = std::tie(other.count, other.events, other.out_event);
    return std::apply([&](Arguments... changed) { return (next.*kSlot)(queue, changed...); }, arguments);
  };
  // A copy of it would be too large for std::function to keep without allocating.
  return schedule(queue, kind, std::make_from_tuple<Waits>(waits), std::cref(enqueue));
}

template <auto kSlot, class Result, class... Arguments>
Result noted(cl_command_queue queue, Arguments... given) noexcept {
  constexpr size_t kList = wait_list_position<Arguments...>();
  const std::tuple arguments(given...);
  const Result result = (next.*kSlot)(queue, given...);
  // A call gives an error code, or the memory that it has mapped.
  const bool succeeded = std::is_pointer_v<Result> == (result != Result{});
  if (succeeded) wait_behind(queue, std::get<kList>(arguments), std::get<kList - 1>(arguments), false);
  return result;
}

cl_int barrier_with_wait_list(cl_command_queue queue, cl_uint count, const cl_event* events,
                              cl_event* out_event) noexcept {
  cl_event event = nullptr;
  const cl_int error = next.clEnqueueBarrierWithWaitList(queue, count, events, &event);
  if (error != CL_SUCCESS) return error;
  const Event own = out_event ? Event::share(*out_event = event) : Event::adopt(event);
  wait_behind(queue, events, count, false);
  wait_behind(queue, &event, 1, true);
  return error;
}

cl_int barrier(cl_command_queue queue) noexcept {
  const cl_int error = next.clEnqueueBarrier(queue);
  const std::shared_ptr<Queue> known = error == CL_SUCCESS ? find_queue(queue) : nullptr;
  cl_event event = nullptr;
  if (!known || known->in_order() || next.clEnqueueMarker(queue, &event) != CL_SUCCESS) return error;
  const Event own = Event::adopt(event);
  wait_behind(queue, &event, 1, true);
  return error;
}

cl_int wait_for_events(cl_command_queue queue, cl_uint count, const cl_event* events) noexcept {
  const cl_int error = next.clEnqueueWaitForEvents(queue, count, events);
  if (error == CL_SUCCESS) wait_behind(queue, events, count, true);
  return error;
}

template <auto kSlot, class Result, class... Arguments>
void replace_with_noted(Result (*&slot)(cl_command_queue, Arguments...)) {
  slot = noted<kSlot, Result, Arguments...>;
}

// The loader fills the empty slots from the table below.
cl_icd_dispatch make_table() {
  using Table = cl_icd_dispatch;
  Table table{};
  follow_queues(table);
#define KEEL_SCHEDULE(call, region) table.call = scheduled<&Table::call, region>
  KEEL_SCHEDULE(clEnqueueNDRangeKernel, 3);
  KEEL_SCHEDULE(clEnqueueTask, kNoRegion);
  KEEL_SCHEDULE(clEnqueueCopyBuffer, kNoRegion);
  KEEL_SCHEDULE(clEnqueueCopyBufferRect, 4);
  KEEL_SCHEDULE(clEnqueueCopyBufferToImage, 4);
  KEEL_SCHEDULE(clEnqueueCopyImage, 4);
  KEEL_SCHEDULE(clEnqueueCopyImageToBuffer, 3);
  KEEL_SCHEDULE(clEnqueueFillBuffer, kNoRegion);
  KEEL_SCHEDULE(clEnqueueFillImage, 3);
  KEEL_SCHEDULE(clEnqueueSVMMemFill, kNoRegion);
#undef KEEL_SCHEDULE
#define KEEL_NOTE(call) replace_with_noted<&Table::call>(table.call)
  KEEL_NOTE(clEnqueueReadBuffer);
  KEEL_NOTE(clEnqueueReadBufferRect);
  KEEL_NOTE(clEnqueueReadImage);
  KEEL_NOTE(clEnqueueWriteBuffer);
  KEEL_NOTE(clEnqueueWriteBufferRect);
  KEEL_NOTE(clEnqueueWriteImage);
  KEEL_NOTE(clEnqueueMapBuffer);
  KEEL_NOTE(clEnqueueMapImage);
  KEEL_NOTE(clEnqueueUnmapMemObject);
  KEEL_NOTE(clEnqueueMigrateMemObjects);
  KEEL_NOTE(clEnqueueNativeKernel);
  KEEL_NOTE(clEnqueueMarkerWithWaitList);
  KEEL_NOTE(clEnqueueAcquireGLObjects);
  KEEL_NOTE(clEnqueueReleaseGLObjects);
  KEEL_NOTE(clEnqueueAcquireEGLObjectsKHR);
  KEEL_NOTE(clEnqueueReleaseEGLObjectsKHR);
  KEEL_NOTE(clEnqueueSVMFree);
  KEEL_NOTE(clEnqueueSVMMemcpy);
  KEEL_NOTE(clEnqueueSVMMap);
  KEEL_NOTE(clEnqueueSVMUnmap);
  KEEL_NOTE(clEnqueueSVMMigrateMem);
#undef KEEL_NOTE
  table.clEnqueueBarrierWithWaitList = barrier_with_wait_list;
  table.clEnqueueBarrier = barrier;
  table.clEnqueueWaitForEvents = wait_for_events;
  return table;
}

}  // namespace
}  // namespace keel::shim::opencl

[[gnu::visibility("default")]] cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size,
                                                     void* param_value, size_t* param_value_size_ret) {
  constexpr cl_layer_api_version kVersion = CL_LAYER_API_VERSION_100;
  constexpr char kName[] = "Keel";
  if (param_name != CL_LAYER_API_VERSION && param_name != CL_LAYER_NAME) return CL_INVALID_VALUE;
  const bool is_name = param_name == CL_LAYER_NAME;
  const size_t size = is_name ? sizeof kName : sizeof kVersion;
  if (param_value && param_value_size < size) return CL_INVALID_VALUE;
  if (param_value) std::memcpy(param_value, is_name ? static_cast<const void*>(kName) : &kVersion, size);
  if (param_value_size_ret) *param_value_size_ret = size;
  return CL_SUCCESS;
}

[[gnu::visibility("default")]] cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch* target_dispatch,
                                                  cl_uint* num_entries_ret,
                                                  const cl_icd_dispatch** layer_dispatch_ret) {
  using keel::shim::opencl::next;
  constexpr cl_uint kEntries = sizeof next / sizeof(void*);
  if (!target_dispatch || !num_entries_ret || !layer_dispatch_ret) return CL_INVALID_VALUE;
  if (next.clFlush) return CL_INVALID_OPERATION;  // A second loader in the process, whose table is another.
  *num_entries_ret = std::min(num_entries, kEntries);
  std::memcpy(&next, target_dispatch, *num_entries_ret * sizeof(void*));
  static const cl_icd_dispatch table = keel::shim::opencl::make_table();
  *layer_dispatch_ret = &table;
  return CL_SUCCESS;
}

// Newer loaders, such as ocl-icd 2.3.5, want these two in place of clInitLayer(). Older headers do not declare them.
extern "C" [[gnu::visibility("default")]] cl_int clInitLayerWithProperties(cl_uint num_entries,
                                                                           const cl_icd_dispatch* target_dispatch,
                                                                           cl_uint* num_entries_ret,
                                                                           const cl_icd_dispatch** layer_dispatch_ret,
                                                                           const cl_properties* properties) {
  if (properties && *properties != 0) return CL_INVALID_PROPERTY;
  return clInitLayer(num_entries, target_dispatch, num_entries_ret, layer_dispatch_ret);
}

extern "C" [[gnu::visibility("default")]] cl_int clDeinitLayer() {
  keel::shim::Lane::stop_all();
  return CL_SUCCESS;
}
