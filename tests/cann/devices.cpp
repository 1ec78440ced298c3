// Starting up, devices and their numbers, contexts, and peer access.
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <set>
#include <sstream>
#include <vector>

#include "state.h"

namespace cann_double {
namespace {

// As in a container, which is given some of a machine's devices.
constexpr int32_t kFirstPhysicalId = 4;

struct Devices {
  pid_t started_in = 0;
  bool finalized = false;
  std::vector<int32_t> visible;  // Logical ids.
  std::map<aclrtContext, int32_t> contexts;
  std::map<int32_t, std::pair<aclrtContext, int>> defaults;  // With how often each has been set.
  std::set<std::pair<int32_t, int32_t>> access;
};

// As in CANN, nothing takes a default context from a thread but its destruction.
thread_local aclrtContext bound = nullptr;

Devices &started() {
  auto &all = the<Devices>();
  expect(all.started_in != 0 && !all.finalized, ACL_ERROR_RT_INTERNAL_ERROR,
         "aclInit must come first, and aclFinalize last");
  expect(all.started_in == getpid(), ACL_ERROR_RT_DRV_INTERNAL_ERROR, "the process has forked since aclInit");
  return all;
}

Devices &having(int64_t device) {
  Devices &all = started();
  expect(device >= 0 && device < std::ssize(all.visible), ACL_ERROR_RT_INVALID_DEVICEID, "there is no such device");
  return all;
}

aclrtContext add_context(Devices &all, int32_t device) {
  count_live("context", 1);
  return all.contexts.emplace(new_handle(), device).first->first;
}

void destroy_context(aclrtContext context) {
  destroy_streams_of(context);
  const Lock lock;
  the<Devices>().contexts.erase(context);
  count_live("context", -1);
}

}  // namespace

Context current_context() {
  const Lock lock;
  const Devices &all = started();
  expect(all.contexts.contains(bound), ACL_ERROR_RT_CONTEXT_NULL, "the thread has no context");
  return {bound, all.contexts.at(bound)};
}

int32_t current_device() { return current_context().device; }

void become_stream_thread(Context context) { bound = context.handle; }

int32_t logical_id(int32_t device) {
  const Lock lock;
  return having(device).visible[device];
}

bool has_peer_access(int32_t device, int32_t peer) {
  const Lock lock;
  return device == peer || the<Devices>().access.contains({device, peer});
}

std::optional<int64_t> server() {
  const int64_t number = setting("CANN_DOUBLE_SERVER", -1);
  return number < 0 ? std::nullopt : std::optional(number);
}

uint32_t super_pod_device_id(int32_t device) { return (server().value_or(0) << 22) + logical_id(device); }

aclError aclInit(const char * /*config*/) {
  const Lock lock;
  auto &all = the<Devices>();
  if (all.started_in != 0) fail(ACL_ERROR_REPEAT_INITIALIZE, "");
  all.started_in = getpid();
  const int64_t count = setting("CANN_DOUBLE_DEVICES", 2);
  const char *const filter = std::getenv("ASCEND_RT_VISIBLE_DEVICES");
  std::istringstream listed(filter ? filter : "");
  for (std::string id; std::getline(listed, id, ',') && std::stoi(id) < count;) all.visible.push_back(std::stoi(id));
  for (int32_t id = 0; !filter && id < count; ++id) all.visible.push_back(id);
  return ACL_SUCCESS;
}

aclError aclFinalize() {
  const Lock lock;
  expect(!the<Devices>().finalized, ACL_ERROR_REPEAT_FINALIZE, "it has been called before");
  the<Devices>().finalized = true;
  return ACL_SUCCESS;
}

aclError aclrtGetVersion(int32_t *major, int32_t *minor, int32_t *patch) {
  given(major) = 1;
  given(minor) = 12;
  given(patch) = 0;
  return ACL_SUCCESS;
}

const char *aclrtGetSocName() {
  const char *const name = std::getenv("CANN_DOUBLE_SOC");
  return name ? name : (server() ? "Ascend910_9391" : "Ascend910B3");
}

aclError aclrtGetDeviceCount(uint32_t *count) {
  const Lock lock;
  given(count) = started().visible.size();
  if (*count == 0) fail(ACL_ERROR_RT_NO_DEVICE, "there is no device");
  return ACL_SUCCESS;
}

aclError aclrtSetDevice(int32_t device) {
  const Lock lock;
  Devices &all = having(device);
  auto &[context, references] = all.defaults[device];
  if (references++ == 0) context = add_context(all, device);
  bound = context;
  return ACL_SUCCESS;
}

aclError aclrtResetDevice(int32_t device) {
  Lock lock;
  Devices &all = having(device);
  auto &[context, references] = all.defaults[device];
  expect(references > 0, ACL_ERROR_RT_CONTEXT_NULL, "the device has not been set");
  if (--references > 0) return ACL_SUCCESS;
  aclrtContext ending = context;
  std::erase_if(all.access, [&](const auto &pair) { return pair.first == device; });
  lock.unlock();
  destroy_context(ending);
  return ACL_SUCCESS;
}

aclError aclrtGetCurrentContext(aclrtContext *context) {
  const Lock lock;
  if (!the<Devices>().contexts.contains(bound)) fail(ACL_ERROR_RT_CONTEXT_NULL, "");
  given(context) = bound;
  return ACL_SUCCESS;
}

aclError aclrtGetDevice(int32_t *device) {
  aclrtContext context = nullptr;
  aclrtGetCurrentContext(&context);
  given(device) = current_device();
  return ACL_SUCCESS;
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  expect(context != nullptr, ACL_ERROR_INVALID_PARAM, "the context is NULL");
  const Lock lock;
  expect(started().contexts.contains(context), ACL_ERROR_RT_PARAM_INVALID, "the context has been destroyed");
  bound = context;
  return ACL_SUCCESS;
}

aclError aclrtCreateContext(aclrtContext *context, int32_t device) {
  const Lock lock;
  bound = given(context) = add_context(having(device), device);
  return ACL_SUCCESS;
}

aclError aclrtDestroyContext(aclrtContext context) {
  {
    const Lock lock;
    Devices &all = started();
    expect(all.contexts.contains(context) && all.defaults[all.contexts[context]].first != context,
           ACL_ERROR_RT_CONTEXT_NULL, "the context is dead, or is a default one");
  }
  destroy_context(context);
  return ACL_SUCCESS;
}

aclError aclGetDeviceCapability(uint32_t device, aclDeviceInfo what, int64_t *value) {
  logical_id(static_cast<int32_t>(device));
  expect(what >= 0 && what <= ACL_DEVICE_INFO_L2_SIZE, ACL_ERROR_INVALID_PARAM, "there is no such fact");
  given(value) = what == ACL_DEVICE_INFO_L2_SIZE ? 192 << 20 : 20 * (what + 1);
  return ACL_SUCCESS;
}

aclError aclrtGetLogicDevIdByUserDevId(int32_t user, int32_t *logical) {
  given(logical) = logical_id(user);
  return ACL_SUCCESS;
}

rtError_t rtGetLogicDevIdByUserDevId(int32_t user, int32_t *logical) {
  return aclrtGetLogicDevIdByUserDevId(user, logical);
}

aclError aclrtGetPhyDevIdByUserDevId(int32_t user, int32_t *physical) {
  given(physical) = kFirstPhysicalId + logical_id(user);
  return ACL_SUCCESS;
}

aclError aclrtGetPhyDevIdByLogicDevId(int32_t user, int32_t *physical) {
  return aclrtGetPhyDevIdByUserDevId(user, physical);
}

rtError_t rtGetDevicePhyIdByIndex(uint32_t index, uint32_t *physical) {
  return aclrtGetPhyDevIdByUserDevId(static_cast<int32_t>(index), reinterpret_cast<int32_t *>(physical));
}

rtError_t rtGetDeviceInfo(uint32_t device, int32_t part, int32_t what, int64_t *value) {
  const int32_t physical = kFirstPhysicalId + logical_id(static_cast<int32_t>(device));
  const std::map<int32_t, int64_t> facts{{INFO_TYPE_PHY_CHIP_ID, physical / 2},
                                         {INFO_TYPE_PHY_DIE_ID, physical % 2},
                                         {INFO_TYPE_SDID, super_pod_device_id(static_cast<int32_t>(device))},
                                         {INFO_TYPE_SERVER_ID, server().value_or(0x3FF)},
                                         {INFO_TYPE_SUPER_POD_ID, server() ? 7 : UINT32_MAX}};
  expect(part == RT_MODULE_TYPE_SYSTEM && facts.contains(what), ACL_ERROR_RT_PARAM_INVALID, "there is no such fact");
  given(value) = facts.at(what);
  return ACL_SUCCESS;
}

// Devices are wired in fours.
aclError aclrtDeviceCanAccessPeer(int32_t *can, int32_t device, int32_t peer) {
  expect(device != peer, ACL_ERROR_INVALID_PARAM, "a device is not its own peer");
  given(can) = logical_id(device) / 4 == logical_id(peer) / 4 ? 1 : 0;
  return ACL_SUCCESS;
}

aclError aclrtDeviceEnablePeerAccess(int32_t peer, uint32_t flags) {
  expect(flags == 0, ACL_ERROR_FEATURE_UNSUPPORTED, "the flags must be 0");
  const int32_t device = current_device();
  int32_t can = 0;
  aclrtDeviceCanAccessPeer(&can, device, peer);
  if (!can) fail(ACL_ERROR_RT_FEATURE_NOT_SUPPORT, "no wire joins the two devices");
  const Lock lock;
  the<Devices>().access.insert({device, peer});
  return ACL_SUCCESS;
}

}  // namespace cann_double

CANN_RT_CALLS(DOUBLE_EXPORT)
