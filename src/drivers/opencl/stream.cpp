#include "stream.h"

#include <algorithm>
#include <array>

namespace keel::opencl {
namespace {

template <class Value>
Value queue_fact(cl_command_queue queue, cl_command_queue_info name) {
  return info<Value>(cl().clGetCommandQueueInfo, queue, name);
}

bool queue_has(cl_command_queue queue, cl_command_queue_properties property) {
  return (queue_fact<cl_command_queue_properties>(queue, CL_QUEUE_PROPERTIES) & property) != 0;
}

}  // namespace

Stream::Stream(Device& device, Owned<cl_command_queue> queue, bool shared)
    : gpu::Stream(device),
      queue_(std::move(queue)),
      shared_(shared),
      has_times_(queue_has(queue_.get(), CL_QUEUE_PROFILING_ENABLE)) {}

Stream::~Stream() { drain(); }

std::unique_ptr<gpu::Stream> Stream::adopt(Device& device, cl_command_queue queue) {
  if (!queue) refuse("expected a cl_command_queue, got NULL: OpenCL has no default queue");
  if (queue_fact<cl_context>(queue, CL_QUEUE_CONTEXT) != device.context()) {
    refuse("expected a cl_command_queue of the context that the device's fact cl_context gives, got one of another");
  }
  if (queue_has(queue, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)) {
    refuse("expected an in-order cl_command_queue, got one that runs out of order");
  }
  cl().clRetainCommandQueue(queue);
  return std::make_unique<Stream>(device, Owned<cl_command_queue>(queue), true);
}

template <class Enqueue, class... Arguments>
void Stream::enqueue(const Enqueue& call, Arguments... arguments) {
  unmarked_.emplace_back();
  cl_event event = nullptr;
  const cl_int status = call.unchecked(queue_.get(), arguments..., 0, nullptr, &event);
  status == CL_SUCCESS ? unmarked_.back().reset(event) : unmarked_.pop_back();
  call.check(status);
}

void Stream::write(const keel_buffer& target, const void* source, int64_t bytes) {
  if (bytes == 0) return;
  enqueue(cl().clEnqueueWriteBuffer, static_cast<cl_mem>(target.memory), CL_FALSE, target.offset, bytes, source);
}

void Stream::read(void* target, const keel_buffer& source, int64_t bytes) {
  if (bytes == 0) return;
  enqueue(cl().clEnqueueReadBuffer, static_cast<cl_mem>(source.memory), CL_FALSE, source.offset, bytes, target);
}

// The last command's event serves, which saves a command.
std::unique_ptr<gpu::Marker> Stream::mark(bool /*timed*/) {
  if (unmarked_.empty() || shared_) enqueue(cl().clEnqueueMarkerWithWaitList);
  cl().clFlush(queue_.get());
  return std::make_unique<Marker>(std::exchange(unmarked_, {}), has_times_, polling_);
}

void Stream::await_idle() noexcept {
  if (cl().clFinish.unchecked(queue_.get()) != CL_SUCCESS && !unmarked_.empty()) {
    cl_event last = unmarked_.back().get();
    cl().clWaitForEvents.unchecked(1, &last);
  }
  unmarked_.clear();
}

void Stream::dispatch(const gpu::Dispatch& dispatch, const gpu::Frame& frame, int64_t first_group, int64_t groups) {
  const auto& function = static_cast<const Function&>(*dispatch.function);
  cl_kernel kernel = function.kernel.get();
  std::array<int64_t, gpu::Dispatch::kMostWords> words;  // NOLINT(cppcoreguidelines-pro-type-member-init): it is large
  std::ranges::copy(dispatch.words, words.begin());
  words[0] = first_group;

  const std::lock_guard lock(function.mutex);
  for (cl_uint index = 1; const auto& [word, place] : dispatch.places) {
    const keel_buffer buffer = place.in(frame);
    words[word] += buffer.offset;
    cl().clSetKernelArg(kernel, index++, sizeof buffer.memory, static_cast<const void*>(&buffer.memory));
  }
  cl().clSetKernelArg(kernel, 0, dispatch.words.size() * sizeof(int64_t), words.data());
  const size_t items = groups * function.lanes;
  enqueue(cl().clEnqueueNDRangeKernel, kernel, 1, nullptr, &items, &function.lanes);
}

keel_buffer Stream::fault_record(size_t slot) {
  static constexpr gpu::Fault kNone{};
  if (slot >= fault_slots_.size()) fault_slots_.resize(slot + 1);
  FaultSlot& chosen = fault_slots_[slot];
  if (!chosen.memory) chosen.memory = device().memory().lend(sizeof kNone);
  const keel_buffer record{chosen.memory.get(), 0};
  if (chosen.needs_clearing) write(record, &kNone, sizeof kNone);
  chosen.needs_clearing = false;
  return record;
}

// Clearing costs a command, so it is done only after a fault, or a reading that failed.
void Stream::collect_fault(size_t slot, gpu::Fault& into) {
  into = {.claimed = 1};
  keep(std::shared_ptr<const gpu::Fault>(&into, [this, slot](const gpu::Fault* fault) {
    if (fault->claimed != 0) fault_slots_[slot].needs_clearing = true;
  }));
  read(&into, {fault_slots_[slot].memory.get(), 0}, sizeof into);
}

}  // namespace keel::opencl
