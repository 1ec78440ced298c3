// keel-driver-ascend: the table through which Keel reaches Huawei's NPUs.
#include <keel/driver_interop.h>

#include "collectives.h"
#include "copies.h"
#include "identity.h"
#include "operators/operators.h"
#include "tables.h"

namespace keel::ascend {
namespace {

// Keel gives some slots no device.
template <class Thing>
struct OnDevice {
  Device& device;
  std::unique_ptr<Thing> thing;

  static OnDevice& from(void* native) noexcept { return *static_cast<OnDevice*>(native); }
  static void destroy(void* native) noexcept {
    const std::unique_ptr<OnDevice> self(&from(native));
    self->device.run_quietly([&] { self->thing.reset(); });
  }
};

Stream& as_stream(void* stream) noexcept { return *static_cast<Stream*>(stream); }

keel_status device_count(int32_t* out_count) noexcept {
  return report([&] {
    forget_lost_features();
    *out_count = start_runtime();
    check_identity_calls();
    check_sharing_calls();
    load_profiler();
    load_operators();
    load_collectives();
  });
}

keel_status allocate(void* device, int64_t bytes, void** out_memory) noexcept {
  Pool& pool = as_device(device).memory();
  *out_memory = pool.take_kept(bytes);
  return *out_memory ? KEEL_OK : on_device(as_device(device), [&] { *out_memory = pool.take(bytes); });
}

void deallocate(void* device, void* memory, int64_t bytes) noexcept {
  Pool& pool = as_device(device).memory();
  if (!pool.keep(memory, bytes)) as_device(device).run_quietly([&] { pool.give_back(memory, bytes); });
}

keel_status prepare(void* native, const keel_prepare_args* args, void** out_program) noexcept {
  Device& device = as_device(native);
  return on_device(device, [&] {
    *out_program = std::make_unique<OnDevice<Program>>(device, prepare_program(device, *args)).release();
  });
}

keel_status plan(void* native, const keel_placement* placements, size_t count, void** out_plan,
                 int64_t* out_scratch_bytes) noexcept {
  const auto& program = OnDevice<Program>::from(native);
  return on_device(program.device, [&] {
    std::unique_ptr<Plan> made = program.thing->plan({placements, count});
    *out_scratch_bytes = made->scratch_bytes();
    *out_plan = std::make_unique<OnDevice<Plan>>(program.device, std::move(made)).release();
  });
}

keel_status launch(void* device, const keel_launch_args* args, int32_t* out_progress) noexcept {
  const Plan& planned = *OnDevice<Plan>::from(args->plan).thing;
  return on_device(as_device(device), [&] { *out_progress = planned.launch(as_stream(args->stream), *args); });
}

keel_status fence_wait(void* /*device*/, void* fence, int64_t timeout_ns) noexcept {
  bool reached = false;
  const keel_status status = report([&] { reached = Stream::wait(*static_cast<Batch*>(fence), timeout_ns); });
  return status == KEEL_OK && !reached ? KEEL_TIMEOUT : status;
}

constexpr keel_driver_interop kInterop{
    .size = sizeof(keel_driver_interop),
    .stream_adopt =
        [](void* device, void* native, void** out_stream) noexcept {
          return on_device(as_device(device),
                           [&] { *out_stream = std::make_unique<Stream>(as_device(device), native).release(); });
        },
    .peer_query =
        [](void* device, void* peer, int32_t* out_can) noexcept {
          return on_device(as_device(device),
                           [&] { *out_can = as_device(device).can_access(as_device(peer).index()) ? 1 : 0; });
        },
    .peer_enable =
        [](void* device, void* peer) noexcept {
          return on_device(as_device(device), [&] { as_device(device).enable_access(as_device(peer).index()); });
        },
};

const void* find_table(const char* given) noexcept {
  const std::string_view name = given;
  if (name == KEEL_INTEROP_TABLE) return &kInterop;
  if (name == KEEL_PROFILER_TABLE) return &kProfiler;
  if (name == KEEL_SHARING_TABLE) return &kSharing;
  return nullptr;
}

// Without KEEL_DRIVER_RUN_ON_HARDWARE, "auto" never chooses it.
constexpr keel_driver kTable{
    .size = sizeof(keel_driver),
    .needs_version = KEEL_MAKE_VERSION(1, 0, 0),
    .flags = KEEL_DRIVER_ADDRESSES | KEEL_DRIVER_UPLOADS_AT_ONCE,
    .description = "Huawei Ascend, through CANN. It has not run on an NPU, only against a test double",
    .device_count = device_count,
    .device_open =
        [](int32_t index, void** out_device) noexcept {
          return report([&] { *out_device = std::make_unique<Device>(index).release(); });
        },
    .device_close =
        [](void* device) noexcept {
          forget_profiled(as_device(device));
          delete &as_device(device);
        },
    .device_rest = [](void* device) noexcept { as_device(device).rest(); },
    .context_facts =
        [](void* device, keel_fact_fn add, void* sink) noexcept {
          return on_device(as_device(device), [&] { describe(as_device(device), {add, sink}); });
        },
    .allocate = allocate,
    .deallocate = deallocate,
    .stream_create =
        [](void* device, int32_t /*priority*/, void** out_stream) noexcept {
          return report([&] { *out_stream = std::make_unique<Stream>(as_device(device)).release(); });
        },
    .stream_destroy = [](void* device,
                         void* stream) noexcept { as_device(device).run_quietly([&] { delete &as_stream(stream); }); },
    .upload =
        [](void* device, void* stream, const keel_buffer* target, const keel_layout* layout,
           const void* source) noexcept {
          return on_device(as_device(device), [&] {
            upload(as_stream(stream), address_of(*target), *layout, static_cast<const std::byte*>(source));
          });
        },
    .download =
        [](void* device, void* stream, void* target, const keel_buffer* source, const keel_layout* layout) noexcept {
          return on_device(as_device(device), [&] {
            download(as_stream(stream), static_cast<std::byte*>(target), address_of(*source), *layout);
          });
        },
    .fence_record = [](void* /*device*/, void* stream,
                       void** out_fence) noexcept { return report([&] { *out_fence = as_stream(stream).fence(); }); },
    .fence_wait = fence_wait,
    .fence_destroy = [](void* /*device*/, void* fence) noexcept { Stream::destroy(*static_cast<Batch*>(fence)); },
    .supports =
        [](void* device, const keel_program_node* node) noexcept {
          return on_device(as_device(device), [&] { check_supported(as_device(device), *node); });
        },
    .prepare = prepare,
    .program_destroy = OnDevice<Program>::destroy,
    .plan = plan,
    .plan_destroy = OnDevice<Plan>::destroy,
    .launch = launch,
    .find_table = find_table,
    .missing_features = [](keel_fact_fn add, void* sink) noexcept { guard([&] { report_lost_features(add, sink); }); },
};

}  // namespace
}  // namespace keel::ascend

const keel_driver* keel_driver_entry(const keel_services* services) {
  keel::services = services;
  return &keel::ascend::kTable;
}
