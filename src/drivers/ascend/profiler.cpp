// Traces: the device's own times always, and msprof too if KEEL_ASCEND_PROFILE names a folder for its files.
#include "vendor/cann/profiler.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "base/fixed_text.h"
#include "base/settings.h"
#include "stream.h"
#include "tables.h"

namespace keel::ascend {
namespace {

constexpr size_t kLongestMark = 127;

struct Msprof : Library {
  Msprof() : Library("msprofiler", "libmsprofiler.so", "profiler", KEEL_LIBRARY_LAZY | KEEL_LIBRARY_GLOBAL) {}
  CANN_PROFILER_CALLS(KEEL_VENDOR_CALL)
};

Msprof& msprof() {
  static auto* const library = new Msprof;
  return *library;
}

aclprofAicoreMetrics chosen_metrics() {
  const std::string name = choice_setting("KEEL_ASCEND_PROFILE_METRICS");
  if (name.empty() || name == "none") return ACL_AICORE_NONE;
  if (name == "arithmetic") return ACL_AICORE_ARITHMETIC_UTILIZATION;
  if (name == "pipes") return ACL_AICORE_PIPE_UTILIZATION;
  if (name == "bandwidth") return ACL_AICORE_MEMORY_BANDWIDTH;
  refuse("KEEL_ASCEND_PROFILE_METRICS: expected none, arithmetic, pipes or bandwidth, got '{}'", name);
}

void pass_on_settings() {
  constexpr std::array<std::pair<const char*, aclprofConfigType>, 3> kSettings{
      {{"KEEL_ASCEND_PROFILE_STORAGE", ACL_PROF_STORAGE_LIMIT},
       {"KEEL_ASCEND_PROFILE_MEMORY_HZ", ACL_PROF_SYS_HARDWARE_MEM_FREQ},
       {"KEEL_ASCEND_PROFILE_HOST", ACL_PROF_HOST_SYS}}};
  for (const auto& [name, type] : kSettings) {
    const std::string value = setting(name);
    if (value.empty()) continue;
    const auto pass_on = [&] { msprof().aclprofSetConfig(type, value.c_str(), value.size()); };
    if (msprof().aclprofSetConfig) {
      explain([&] { return format("{}='{}'", name, value); }, pass_on);
    } else {
      services->log(KEEL_LOG_WARNING, format("{} is ignored: this CANN lacks aclprofSetConfig", name).c_str());
    }
  }
}

// msprof is the whole process's. It is initialized for as long as any device has a configuration.
class Session {
 public:
  void warm_up(Device& device) {
    const std::lock_guard lock(mutex_);
    const Part* const part = join(device);
    if (part && msprof().aclprofWarmup && running_ == 0) msprof().aclprofWarmup(part->config);
  }

  void start(Device& device) {
    const std::lock_guard lock(mutex_);
    Part* const part = join(device);
    if (!part) return;
    try {
      part->marks = device.lanes().take();
      msprof().aclprofStart(part->config);
    } catch (...) {
      leave(device);
      throw;
    }
    part->running = true;
    ++running_;
    // This has msprof follow devices that are set from now on. The recording does not depend on it.
    if (msprof().aclprofRegisterDeviceCallback) msprof().aclprofRegisterDeviceCallback.unchecked();
  }

  void stop(Device& device) noexcept {
    const std::lock_guard lock(mutex_);
    leave(device);
  }

  [[nodiscard]] bool running() const noexcept { return running_.load(std::memory_order_relaxed) > 0; }

  void mark(Device& device, const std::string& text) {
    const std::lock_guard lock(mutex_);
    const auto part = parts_.find(&device);
    if (part == parts_.end() || !part->second.running) return;
    msprof().aclprofMarkEx(text.c_str(), text.size(), part->second.marks);
  }

 private:
  struct Part {
    aclprofConfig* config = nullptr;
    aclrtStream marks = nullptr;  // A mark is a task, and a queue's comes when all of its own lanes are idle.
    bool running = false;
  };

  // Null if msprof is not wanted.
  Part* join(Device& device) {
    if (const auto known = parts_.find(&device); known != parts_.end()) return &known->second;
    const std::string folder = setting("KEEL_ASCEND_PROFILE");
    if (folder.empty()) return nullptr;
    const aclprofAicoreMetrics metrics = chosen_metrics();
    const bool first = parts_.empty();
    if (first) {
      explain([&] { return format("KEEL_ASCEND_PROFILE='{}'", folder); },
              [&] { msprof().aclprofInit(folder.c_str(), folder.size()); });
    }
    Part& part = parts_[&device];
    try {
      if (first) pass_on_settings();
      auto id = static_cast<uint32_t>(device.index());
      const uint64_t kinds = ACL_PROF_ACL_API | ACL_PROF_TASK_TIME | ACL_PROF_AICPU | ACL_PROF_HCCL_TRACE |
                             ACL_PROF_MSPROFTX | ACL_PROF_RUNTIME_API |
                             (metrics == ACL_AICORE_NONE ? 0 : ACL_PROF_AICORE_METRICS);
      part.config = msprof().aclprofCreateConfig(&id, 1, metrics, nullptr, kinds);
      if (!part.config) fail(KEEL_DEVICE_ERROR, "CANN's aclprofCreateConfig gave no configuration");
    } catch (...) {
      leave(device);
      throw;
    }
    return &part;
  }

  void leave(Device& device) noexcept {
    const auto node = parts_.extract(&device);
    if (!node) return;
    const Part& part = node.mapped();
    if (part.marks) {
      constexpr int64_t kMarksPatienceNs = 1'000'000'000;
      bool drained = false;
      guard([&] { drained = synchronize_lane(part.marks, Deadline::after(kMarksPatienceNs)); });
      device.lanes().give_back(part.marks, !drained);
    }
    if (part.running) {
      if (guard([&] { msprof().aclprofStop(part.config); }) != KEEL_OK) services->log(KEEL_LOG_WARNING, last_error());
      --running_;
    }
    if (part.config) msprof().aclprofDestroyConfig.unchecked(part.config);
    if (parts_.empty()) msprof().aclprofFinalize.unchecked();
  }

  std::mutex mutex_;
  std::map<Device*, Part> parts_;
  std::atomic<int32_t> running_{0};
};

Session& session() {
  static auto* const only = new Session;
  return *only;
}

// The second version adds those of the chip. It may be missing, or may fail on a chip that it does not know.
void describe_features(const Reporter& facts) {
  for (const auto& [version, call] :
       {std::pair(2, &msprof().aclprofGetSupportedFeaturesV2), std::pair(1, &msprof().aclprofGetSupportedFeatures)}) {
    size_t count = 0;
    void* records = nullptr;
    if (!*call || call->unchecked(&count, &records) != 0) continue;
    std::string names;
    for (const FeatureRecord& record : std::span(static_cast<const FeatureRecord*>(records), records ? count : 0)) {
      append_item(names, {record.featureName, strnlen(record.featureName, sizeof record.featureName)}, " ");
    }
    facts.integer("msprof_features_version", version);
    return facts.text("msprof_features", names);
  }
}

keel_status features(void* device, keel_fact_fn add, void* sink) noexcept {
  return on_device(as_device(device), [&] {
    const Reporter facts{add, sink};
    facts.integer("msprof", msprof().loaded() ? 1 : 0);
    describe_features(facts);
  });
}

void fence_times(void* /*device*/, void* fence, keel_time_fn report, void* sink) noexcept {
  Stream::report_time(*static_cast<Batch*>(fence), report, sink);
}

// msprof's marks are instants, so a range is two of them.
std::string mark_text(int32_t kind, std::string_view text) {
  const std::string whole =
      kind == KEEL_MARK_END ? "end" : format("{}{}", kind == KEEL_MARK_BEGIN ? "begin " : "", text);
  const std::string_view kept = shortened(whole, kLongestMark);
  return std::string(kept.empty() ? "mark" : kept);
}

void mark(void* device, void* /*stream*/, int32_t kind, const char* text) noexcept {
  if (!session().running() || !msprof().aclprofMarkEx) return;
  as_device(device).run_quietly([&] { session().mark(as_device(device), mark_text(kind, text)); });
}

keel_status warm_up(void* device) noexcept {
  return on_device(as_device(device), [&] { session().warm_up(as_device(device)); });
}

// A failure of msprof's is no reason to go without the device's times.
keel_status start(void* native) noexcept {
  Device& device = as_device(native);
  device.timed = has_feature("device_times");
  device.run_quietly([&] { explain([] { return "msprof did not start"; }, [&] { session().start(device); }); });
  return KEEL_OK;
}

void stop(void* device) noexcept {
  as_device(device).timed = false;
  forget_profiled(as_device(device));
}

}  // namespace

void load_profiler() {
  msprof().load();
  if (msprof().loaded() && !msprof().aclprofGetSupportedFeaturesV2 && !msprof().aclprofGetSupportedFeatures) {
    lose_feature("profiler_features",
                 "this CANN lacks both aclprofGetSupportedFeaturesV2 and aclprofGetSupportedFeatures");
  }
}

void forget_profiled(Device& device) noexcept {
  device.run_quietly([&] { session().stop(device); });
}

constinit const keel_driver_profiler kProfiler{.size = sizeof(keel_driver_profiler),
                                               .flags = KEEL_PROFILER_VENDOR,
                                               .features = features,
                                               .fence_times = fence_times,
                                               .mark = mark,
                                               .warm_up = warm_up,
                                               .start = start,
                                               .stop = stop};

}  // namespace keel::ascend
