// The host driver's table. Its launches do their work before they return, so it has no streams or fences.
#include <keel/driver.h>

#include "base/callback.h"
#include "base/float_mode.h"
#include "base/host_collectives.h"
#include "base/settings.h"
#include "drivers/host/kernels/collectives/collectives.h"
#include "drivers/host/program.h"
#include "drivers/host/threads.h"

namespace keel::host {
namespace {

template <class Body>
keel_status call(Body&& body) noexcept {
  const DefaultFloatMode mode;
  return serve(std::forward<Body>(body));
}

template <class T>
void destroy(void* object) noexcept {
  delete static_cast<T*>(object);
}

const Simd* choose_simd(std::string_view option) {
  const std::string usable = usable_isas();
  std::string name = option.empty() ? choice_setting("KEEL_ISA") : std::string(option);
  if (name.empty()) name = split(usable).front();
  if (const Simd* simd = find_simd(name)) return simd;
  fail(has_word(kKnownIsas, name) ? KEEL_UNSUPPORTED : KEEL_INVALID_ARGUMENT,
       "{}: expected one that this machine can run ({}), got '{}'", option.empty() ? "KEEL_ISA" : "options: 'isa'",
       usable, name);
}

keel_status context_open(void* /*device*/, const keel_attr* options, size_t option_count, void** out_context,
                         int32_t* out_width, int32_t* out_capacity) noexcept {
  return call([&] {
    static constexpr keel_attr_spec kOptions[] = {spec::integer("threads", 0, {0, kMostThreads}, ""),
                                                  spec::text("isa", "", "", "")};
    const Attrs chosen = bind_attrs(kOptions, {options, option_count}, "options", "the host");
    const auto threads = static_cast<int32_t>(chosen.view().integer("threads"));
    const Settings settings{choose_simd(chosen.view().text("isa")), threads > 0 ? threads : default_threads(),
                            may_move_threads()};
    *out_width = settings.lanes;
    *out_capacity = usable_cpus();
    *out_context = std::make_unique<Settings>(settings).release();
  });
}

keel_status context_facts(void* context, keel_fact_fn add, void* sink) noexcept {
  return call([&] {
    const Settings& settings = *static_cast<const Settings*>(context);
    const std::string usable = usable_isas();
    const keel_attr facts[] = {{.name = "threads", .kind = KEEL_ATTR_INT, .integer = settings.lanes},
                               {.name = "isa", .kind = KEEL_ATTR_TEXT, .text = settings.simd->name},
                               {.name = "isas", .kind = KEEL_ATTR_TEXT, .text = usable.c_str()}};
    for (const keel_attr& fact : facts) add(sink, &fact);
    const keel_attr caveat{.name = "caveat",
                           .kind = KEEL_ATTR_TEXT,
                           .text = "avx512-bf16 has been tested only with its instructions modelled, and never timed"};
    if (has_word(usable, "avx512-bf16") || settings.simd->has(kBf16Dots)) add(sink, &caveat);
  });
}

keel_status device_count(int32_t* out_count) noexcept {
  *out_count = 1;
  return KEEL_OK;
}

keel_status device_open(int32_t /*index*/, void** out_device) noexcept {
  return call([&] { *out_device = std::make_unique<Crews>().release(); });
}

void device_rest(void* device) noexcept { static_cast<Crews*>(device)->dismiss_idle(); }

keel_status allocate_memory(void* /*device*/, int64_t bytes, void** out_memory) noexcept {
  return call([&] { *out_memory = allocate_tensor(bytes); });
}

void deallocate_memory(void* /*device*/, void* memory, int64_t bytes) noexcept { free_tensor(memory, bytes); }

keel_status supports(void* /*context*/, const keel_program_node* node) noexcept {
  return call([&] { check_supported(*node); });
}

keel_status prepare(void* context, const keel_prepare_args* args, void** out_program) noexcept {
  return call(
      [&] { *out_program = std::make_unique<Program>(*static_cast<const Settings*>(context), *args).release(); });
}

keel_status plan(void* program, const keel_placement* placements, size_t value_count, void** out_plan,
                 int64_t* out_scratch_bytes) noexcept {
  return call([&] {
    std::unique_ptr<Plan> made = static_cast<const Program*>(program)->plan({placements, value_count});
    *out_scratch_bytes = made->scratch_bytes();
    *out_plan = made.release();
  });
}

keel_status launch(void* device, const keel_launch_args* args, int32_t* out_progress) noexcept {
  return call(
      [&] { *out_progress = static_cast<const Plan*>(args->plan)->launch(*static_cast<Crews*>(device), *args); });
}

const void* find_table(const char* name) noexcept {
  static constexpr HostCollectives kCollectives{
      combine, [](const void* plan) noexcept { return sole_exchange(static_cast<const Plan*>(plan)->kernels()); }};
  return std::string_view(name) == HostCollectives::kName ? &kCollectives : nullptr;
}

constexpr keel_driver kTable{
    .size = sizeof(keel_driver),
    .needs_version = KEEL_VERSION,
#ifdef __x86_64__
    .flags = KEEL_DRIVER_RUN_ON_HARDWARE,
    .description = "This machine's processors",
#else
    .description = "This machine's processors. Arm's kernels have run only under emulation, and have not been timed",
#endif
    .device_count = device_count,
    .device_open = device_open,
    .device_close = destroy<Crews>,
    .device_rest = device_rest,
    .context_open = context_open,
    .context_close = destroy<Settings>,
    .context_facts = context_facts,
    .allocate = allocate_memory,
    .deallocate = deallocate_memory,
    .supports = supports,
    .prepare = prepare,
    .program_destroy = destroy<Program>,
    .plan = plan,
    .plan_destroy = destroy<Plan>,
    .launch = launch,
    .find_table = find_table,
};

}  // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): the core declares it, and includes nothing of this driver.
const keel_driver* driver_entry(const keel_services* /*services*/) { return &kTable; }

}  // namespace keel::host
