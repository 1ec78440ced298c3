#include "identity.h"

namespace keel::ascend {
namespace {

// Only the Atlas A3 chips make super pods, and one that is in none has this as its server's number.
constexpr std::string_view kSuperPodChips = "Ascend910_93";
constexpr int64_t kNoServer = 0x3FF;

// For a call whose last parameter is its result.
template <class Value, class Call, class... Arguments>
std::optional<Value> ask(const Call& call, Arguments... arguments) {
  Value value{};
  return call && call.unchecked(arguments..., &value) == 0 ? std::optional(value) : std::nullopt;
}

std::optional<int64_t> system_fact(const Device& device, int32_t what) {
  return ask<int64_t>(acl().rtGetDeviceInfo, device.index(), RT_MODULE_TYPE_SYSTEM, what);
}

std::optional<int32_t> logical_id(int32_t user_id) {
  const auto id = ask<int32_t>(acl().aclrtGetLogicDevIdByUserDevId, user_id);
  return id ? id : ask<int32_t>(acl().rtGetLogicDevIdByUserDevId, user_id);
}

void describe_memory(const Reporter& facts) {
  if (!acl().aclrtGetMemInfo) return;
  for (const aclrtMemAttr kind : {ACL_HBM_MEM, ACL_DDR_MEM}) {  // The inference chips have only the second.
    size_t available = 0;
    size_t total = 0;
    if (acl().aclrtGetMemInfo.unchecked(kind, &available, &total) != ACL_SUCCESS || total == 0) continue;
    facts.integer("total_memory_bytes", static_cast<int64_t>(total));
    return facts.integer("free_memory_bytes", static_cast<int64_t>(available));
  }
}

}  // namespace

void check_identity_calls() {
  if (!acl().aclrtGetLogicDevIdByUserDevId && !acl().rtGetLogicDevIdByUserDevId) {
    lose_feature("logical_id", "this CANN lacks both aclrtGetLogicDevIdByUserDevId and rtGetLogicDevIdByUserDevId");
  }
  if (!acl().aclrtGetPhyDevIdByUserDevId && !acl().aclrtGetPhyDevIdByLogicDevId && !acl().rtGetDevicePhyIdByIndex) {
    lose_feature(
        "physical_id",
        "this CANN lacks aclrtGetPhyDevIdByUserDevId, aclrtGetPhyDevIdByLogicDevId and rtGetDevicePhyIdByIndex");
  }
}

// Whatever their names say, all three take the user's id.
std::optional<int32_t> physical_id(int32_t user_id) {
  if (const auto id = ask<int32_t>(acl().aclrtGetPhyDevIdByUserDevId, user_id)) return id;
  if (const auto id = ask<int32_t>(acl().aclrtGetPhyDevIdByLogicDevId, user_id)) return id;
  return ask<uint32_t>(acl().rtGetDevicePhyIdByIndex, user_id);
}

std::optional<uint32_t> super_pod_device_id(const Device& device) {
  if (!device.soc().starts_with(kSuperPodChips)) return std::nullopt;
  if (system_fact(device, INFO_TYPE_SERVER_ID).value_or(kNoServer) == kNoServer) return std::nullopt;
  return system_fact(device, INFO_TYPE_SDID);
}

void describe(const Device& device, const Reporter& facts) {
  const auto add = [&](const char* name, std::optional<int64_t> value) {
    if (value) facts.integer(name, *value);
  };
  facts.text("soc", device.soc());
  int32_t major = 0;
  int32_t minor = 0;
  if (const auto patch = ask<int32_t>(acl().aclrtGetVersion, &major, &minor)) {
    facts.text("acl_version", format("{}.{}.{}", major, minor, *patch));
  }
  add("user_id", device.index());
  add("logical_id", logical_id(device.index()));
  add("physical_id", physical_id(device.index()));
  add("chip_id", system_fact(device, INFO_TYPE_PHY_CHIP_ID));
  add("die_id", system_fact(device, INFO_TYPE_PHY_DIE_ID));
  if (const auto id = super_pod_device_id(device)) {
    add("super_pod_id", system_fact(device, INFO_TYPE_SUPER_POD_ID));
    add("super_pod_device_id", *id);
    add("server_id", system_fact(device, INFO_TYPE_SERVER_ID));
  }
  add("ai_cores", ask<int64_t>(acl().aclGetDeviceCapability, device.index(), ACL_DEVICE_INFO_AI_CORE_NUM));
  add("vector_cores", ask<int64_t>(acl().aclGetDeviceCapability, device.index(), ACL_DEVICE_INFO_VECTOR_CORE_NUM));
  add("l2_bytes", ask<int64_t>(acl().aclGetDeviceCapability, device.index(), ACL_DEVICE_INFO_L2_SIZE));
  describe_memory(facts);
}

}  // namespace keel::ascend
