// libmsprofiler.so. It writes a line for each step and mark to msprof.txt, in the folder that it was given.
#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "state.h"
#include "vendor/cann/profiler.h"

CANN_PROFILER_CALLS(DOUBLE_DECLARE)

namespace cann_double {
namespace {

struct Config {
  std::set<uint32_t> devices;
  std::string text;
  bool marks;
  bool running = false;
};

struct Profiler {
  std::mutex mutex;
  std::ofstream file;
  std::map<const aclprofConfig *, Config> configs;

  void note(const std::string &line) { file << line << '\n' << std::flush; }
  void need_init() const { expect(file.is_open(), ACL_ERROR_PROF_NOT_RUN, "aclprofInit must come first"); }
  [[nodiscard]] bool running() const {
    return std::ranges::any_of(configs, [](const auto &entry) { return entry.second.running; });
  }
  Config &find(const aclprofConfig *config) {
    expect(configs.contains(config), ACL_ERROR_INVALID_PARAM, "the configuration is not a live one");
    return configs.at(config);
  }
};

struct Locked {
  Profiler *operator->() const { return &the<Profiler>(); }
  std::lock_guard<std::mutex> lock{the<Profiler>().mutex};
};

// Declared as CANN does, so that the compiler, and not vendor/cann, decides where the fields lie.
struct Info {
  virtual ~Info() = default;
  std::array<char, 4 * 16 + 128> fields{"1"};
};
struct Feature {
  explicit Feature(std::string_view given) { given.copy(name.data(), name.size() - 1); }
  virtual ~Feature() = default;
  std::array<char, 64> name{};
  Info info;
};
struct Features {
  std::array<Feature, 3> all{Feature("ATTR"), Feature("AICORE_SHAPE"), Feature("MemoryAccess")};
};

int32_t give_features(size_t how_many, size_t *count, void **records) {
  expect(given(records) == nullptr, ACL_ERROR_INVALID_PARAM, "the pointer to the records must start as NULL");
  given(count) = how_many;
  *records = the<Features>().all.data();
  return ACL_SUCCESS;
}

}  // namespace

aclError aclprofInit(const char *folder, size_t length) {
  expect(folder && length == std::strlen(folder), ACL_ERROR_INVALID_PARAM, "the length is not the folder's");
  const Locked profiler;
  if (profiler->file.is_open()) fail(ACL_ERROR_PROF_ALREADY_RUN, "the profiler is in use");
  std::error_code ignored;
  std::filesystem::create_directories(folder, ignored);
  profiler->file.open(std::string(folder) + "/msprof.txt", std::ios::app);
  if (!profiler->file.is_open()) fail(ACL_ERROR_INVALID_PARAM, "the folder cannot be written");
  profiler->note("init");
  return ACL_SUCCESS;
}

aclError aclprofFinalize() {
  const Locked profiler;
  profiler->need_init();
  expect(!profiler->running(), ACL_ERROR_PROF_ALREADY_RUN, "aclprofStop must come first");
  profiler->note("finalize");
  profiler->file.close();
  return ACL_SUCCESS;
}

aclError aclprofSetConfig(aclprofConfigType type, const char *value, size_t length) {
  if (!value || length != std::strlen(value)) reject(ACL_ERROR_INVALID_PARAM, "the length is not the value's");
  const Locked profiler;
  profiler->need_init();
  expect(!profiler->running(), ACL_ERROR_PROF_ALREADY_RUN, "it must come before aclprofStart");
  if (length > 256 || (type == ACL_PROF_STORAGE_LIMIT && !std::string_view(value).ends_with("MB"))) {
    fail(ACL_ERROR_INVALID_PARAM, "the value is invalid");
  }
  profiler->note("set " + std::to_string(type) + " " + value);
  return ACL_SUCCESS;
}

aclprofConfig *aclprofCreateConfig(uint32_t *devices, uint32_t count, aclprofAicoreMetrics metrics,
                                   const aclprofAicoreEvents *events, uint64_t kinds) {
  if (!devices || count == 0 || events) reject(ACL_ERROR_INVALID_PARAM, "there are no devices, or there are events");
  logical_id(static_cast<int32_t>(devices[0]));
  auto *const handle = static_cast<aclprofConfig *>(new_handle());
  const bool measures = (kinds & ACL_PROF_AICORE_METRICS) != 0;
  Locked()->configs[handle] = {
      {devices, devices + count},
      "device " + std::to_string(devices[0]) + (measures ? " metrics " + std::to_string(metrics) : ""),
      (kinds & ACL_PROF_MSPROFTX) != 0};
  count_live("aclprofConfig", 1);
  return handle;
}

aclError aclprofDestroyConfig(const aclprofConfig *config) {
  const Locked profiler;
  expect(!profiler->find(config).running, ACL_ERROR_PROF_ALREADY_RUN, "aclprofStop must come first");
  profiler->configs.erase(config);
  count_live("aclprofConfig", -1);
  return ACL_SUCCESS;
}

int aclprofWarmup(const aclprofConfig *config) {
  const Locked profiler;
  profiler->need_init();
  expect(!profiler->running(), ACL_ERROR_PROF_ALREADY_RUN, "it must come before aclprofStart");
  profiler->note("warm up " + profiler->find(config).text);
  return ACL_SUCCESS;
}

aclError aclprofStart(const aclprofConfig *config) {
  const Locked profiler;
  profiler->need_init();
  expect(!profiler->find(config).running, ACL_ERROR_PROF_ALREADY_RUN, "it is running already");
  profiler->find(config).running = true;
  profiler->note("start " + profiler->find(config).text);
  return ACL_SUCCESS;
}

aclError aclprofStop(const aclprofConfig *config) {
  const Locked profiler;
  expect(profiler->find(config).running, ACL_ERROR_PROF_NOT_RUN, "it is not running");
  profiler->find(config).running = false;
  profiler->note("stop " + profiler->find(config).text);
  return ACL_SUCCESS;
}

int aclprofRegisterDeviceCallback() {
  const Locked profiler;
  profiler->need_init();
  profiler->note("device callback");
  return ACL_SUCCESS;
}

aclError aclprofMarkEx(const char *text, size_t length, aclrtStream stream) {
  if (!text || !stream || length == 0 || length > 127 || length != std::strlen(text)) {
    reject(ACL_ERROR_INVALID_PARAM, "a mark needs a stream, and 1 to 127 characters");
  }
  enqueue(stream, [line = "mark " + std::string(text)] {
    const uint32_t device = current_device();
    const Locked profiler;
    for (const auto &[handle, config] : profiler->configs) {
      if (config.running && config.marks && config.devices.contains(device)) profiler->note(line);
    }
  });
  return ACL_SUCCESS;
}

int32_t aclprofGetSupportedFeatures(size_t *count, void **records) { return give_features(2, count, records); }
int32_t aclprofGetSupportedFeaturesV2(size_t *count, void **records) { return give_features(3, count, records); }

}  // namespace cann_double

CANN_PROFILER_CALLS(DOUBLE_EXPORT)
