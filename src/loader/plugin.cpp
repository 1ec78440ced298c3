#include "loader/plugin.h"

#include "base/callback.h"
#include "base/log.h"
#include "base/time.h"

namespace keel {
namespace {

std::string version_text(uint64_t version) {
  return format("{}.{}.{}", version / 1'000'000, version / 1000 % 1000, version % 1000);
}

}  // namespace

Plugin::Services Plugin::make_services(Plugin& owner) {
  Services services{};
  services.owner = &owner;
  services.size = sizeof(keel_services);
  services.version = KEEL_VERSION;
  services.fail = fail_callback;
  services.log = [](int32_t level, const char* message) noexcept { keel::log(level, "{}", message ? message : ""); };
  services.now_ns = keel::now_ns;
  services.library_open = [](const keel_services* self, const keel_library_spec* spec, void* functions,
                             keel_library** out_library) noexcept {
    return serve([&] {
      if (!self || !spec || !out_library) refuse("library_open: an argument is NULL");
      *out_library = nullptr;
      const keel_library_spec known = known_part(spec);
      if (!known.name || !known.files || (known.symbol_count > 0 && !known.symbols) ||
          spec->size < KEEL_SIZE_THROUGH(keel_library_spec, symbol_count)) {
        refuse("library_open: spec is incomplete");
      }
      VendorLibrary& library = static_cast<const Services*>(self)->owner->open_library(known, !functions);
      library.bind(functions);
      *out_library = reinterpret_cast<keel_library*>(&library);
    });
  };
  services.library_called = [](keel_library* library, size_t symbol, int64_t started_ns, int32_t failed) noexcept {
    reinterpret_cast<VendorLibrary*>(library)->count_call(symbol, keel::now_ns() - started_ns, failed != 0);
  };
  services.wake = [](const keel_services* self) noexcept { static_cast<const Services*>(self)->owner->wake_(); };
  services.last_error = last_error;
  services.on_own_thread = []() noexcept -> int32_t { return on_keel_thread() ? 1 : 0; };
  return services;
}

Plugin::Plugin(std::string path, std::function<void()> wake)
    : path_(std::move(path)), wake_(std::move(wake)), services_(make_services(*this)) {}

void Plugin::check_version(uint64_t needed) const {
  if (needed <= KEEL_VERSION) return;
  fail(KEEL_UNAVAILABLE, "{} is too new: it needs Keel {}, and this is {}", path_, version_text(needed),
       version_text(KEEL_VERSION));
}

VendorLibrary& Plugin::open_library(const keel_library_spec& spec, bool only_locate) {
  const std::lock_guard lock(libraries_mutex_);
  const auto known = std::ranges::find(libraries_, spec.name, &VendorLibrary::name);
  if (known == libraries_.end()) return libraries_.emplace_back(spec, only_locate);
  if (known->only_located()) *known = VendorLibrary(spec, only_locate);
  return *known;
}

void Plugin::describe_libraries(Facts& facts) {
  Facts& libraries = facts.add_group("libraries");
  const std::lock_guard lock(libraries_mutex_);
  for (const VendorLibrary& library : libraries_) library.describe(libraries.add_group(library.name().c_str()));
}

}  // namespace keel
