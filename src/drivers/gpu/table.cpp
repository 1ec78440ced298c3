#include "drivers/gpu/table.h"

#include "drivers/gpu/program.h"

namespace keel::gpu {
namespace {

// For the slots that cannot fail. If the device is lost, what was on it is left as it is.
template <class Body>
void quietly(Device& device, const Body& body) noexcept {
  const auto there = [&] {
    const OnDevice here(device);
    body();
  };
  if (guard(there) != KEEL_OK) services->log(KEEL_LOG_WARNING, last_error());
}

// Keel gives plan_destroy no device.
struct PlanOnDevice {
  Device& device;
  std::unique_ptr<Plan> plan;
};

keel_status make_plan(void* native, const keel_placement* placements, size_t count, void** out_plan,
                      int64_t* out_scratch_bytes) noexcept {
  const Program& program = *static_cast<Program*>(native);
  return on_device(program.device(), [&] {
    std::unique_ptr<Plan> plan = program.plan({placements, count});
    *out_scratch_bytes = plan->scratch_bytes();
    *out_plan = std::make_unique<PlanOnDevice>(program.device(), std::move(plan)).release();
  });
}

void destroy_plan(void* native) noexcept {
  const std::unique_ptr<PlanOnDevice> planned(static_cast<PlanOnDevice*>(native));
  quietly(planned->device, [&] { planned->plan.reset(); });
}

keel_status wait_for_fence(void* device, void* fence, int64_t timeout_ns) noexcept {
  bool reached = false;
  const keel_status status =
      on_device(as_device(device), [&] { reached = Stream::wait(*static_cast<Batch*>(fence), timeout_ns); });
  return status == KEEL_OK && !reached ? KEEL_TIMEOUT : status;
}

}  // namespace

keel_driver common_table() noexcept {
  return {
      .size = sizeof(keel_driver),
      .needs_version = KEEL_MAKE_VERSION(1, 0, 0),
      .device_close = [](void* device) noexcept { delete &as_device(device); },
      .device_rest = [](void* device) noexcept { quietly(as_device(device), [&] { as_device(device).rest(); }); },
      .context_facts =
          [](void* device, keel_fact_fn add, void* sink) noexcept {
            return on_device(as_device(device), [&] { as_device(device).describe({add, sink}); });
          },
      .allocate =
          [](void* device, int64_t bytes, void** out_memory) noexcept {
            return on_device(as_device(device), [&] { *out_memory = as_device(device).memory().take(bytes); });
          },
      .deallocate =
          [](void* device, void* memory, int64_t bytes) noexcept {
            quietly(as_device(device), [&] { as_device(device).memory().give_back(memory, bytes); });
          },
      .stream_create =
          [](void* device, int32_t priority, void** out_stream) noexcept {
            return on_device(as_device(device),
                             [&] { *out_stream = as_device(device).make_stream(priority).release(); });
          },
      .stream_destroy = [](void* device,
                           void* stream) noexcept { quietly(as_device(device), [&] { delete &as_stream(stream); }); },
      .upload =
          [](void* device, void* stream, const keel_buffer* target, const keel_layout* layout,
             const void* source) noexcept {
            return on_device(as_device(device), [&] { as_stream(stream).upload(*target, *layout, source); });
          },
      .download =
          [](void* device, void* stream, void* target, const keel_buffer* source, const keel_layout* layout) noexcept {
            return on_device(as_device(device), [&] { as_stream(stream).download(target, *source, *layout); });
          },
      .fence_record =
          [](void* device, void* stream, void** out_fence) noexcept {
            return on_device(as_device(device), [&] { *out_fence = as_stream(stream).fence(); });
          },
      .fence_wait = wait_for_fence,
      .fence_destroy = [](void* /*device*/, void* fence) noexcept { Stream::destroy(*static_cast<Batch*>(fence)); },
      .supports = [](void* /*device*/,
                     const keel_program_node* node) noexcept { return report([&] { check_supported(*node); }); },
      .prepare =
          [](void* device, const keel_prepare_args* args, void** out_program) noexcept {
            return report([&] { *out_program = std::make_unique<Program>(as_device(device), *args).release(); });
          },
      .program_destroy = [](void* program) noexcept { delete static_cast<Program*>(program); },
      .plan = make_plan,
      .plan_destroy = destroy_plan,
      .launch =
          [](void* device, const keel_launch_args* args, int32_t* out_progress) noexcept {
            const Plan& plan = *static_cast<PlanOnDevice*>(args->plan)->plan;
            return on_device(as_device(device), [&] { *out_progress = as_stream(args->stream).launch(plan, *args); });
          },
      .missing_features = [](keel_fact_fn add,
                             void* sink) noexcept { guard([&] { report_lost_features(add, sink); }); },
  };
}

keel_driver_profiler common_profiler() noexcept {
  return {
      .size = sizeof(keel_driver_profiler),
      .flags = KEEL_PROFILER_NODE_TIMES,
      .fence_times = [](void* /*device*/, void* fence, keel_time_fn report,
                        void* sink) noexcept { Stream::report_times(*static_cast<Batch*>(fence), report, sink); },
      .start = [](void* device) noexcept -> keel_status {
        as_device(device).traced = true;
        return KEEL_OK;
      },
      .stop = [](void* device) noexcept { as_device(device).traced = false; },
  };
}

}  // namespace keel::gpu
