/* Named memory: its two families of calls, other devices, and super pods. The conformance suite has the rest. */
#include "ascend.h"

/* Gives how often `call` was made here. */
static int64_t share_with(const char *peer_device, const char *peer_server, const char *call) {
  void *scope = open_scope();
  const int64_t before = cann_double_calls(call);
  /* Settings change before Keel has a thread that could be reading them. */
  const char *own_server = peer_server ? case_text("%s", getenv("CANN_DOUBLE_SERVER")) : NULL;
  set_setting("CANN_DOUBLE_ABORT", "1");
  set_setting("CANN_DOUBLE_SERVER", peer_server);
  struct peer *peer = start_peer(peer_device);
  set_setting("CANN_DOUBLE_SERVER", own_server);
  void *objects = open_scope();
  keel_tensor *tensor = shareable(open_npu(0), SHAPE(3));
  keel_share *share = export_tensor(tensor, NONE);
  demand(peer, "import %s", token_of(share));
  assert_string_equal(demand(peer, "read"), "0 1 2");
  demand(peer, "fill 4");
  demand(peer, "release");
  demand(peer, "import %s", token_of(share));
  finish_peer(peer);
  assert_floats(tensor, FLOATS(4, 4, 4));
  close_scope(objects);
  assert_soon(cann_double_live("ipc") == 0 && cann_double_live("context") == 0);
  close_scope(scope);
  return cann_double_calls(call) - before;
}

TEST(an_importer_is_listed_once_on_any_device) {
  assert_int_equal(share_with("ascend:0", NULL, "aclrtIpcMemSetImportPid"), 1);
  assert_int_equal(share_with("ascend:1", NULL, "aclrtIpcMemGetExportKey"), 1);
}

TEST(the_internal_calls_serve_where_the_public_ones_are_missing) {
  omit("aclrtIpc*,aclrtDeviceGetBareTgid");
  assert_int_equal(share_with("ascend:0", NULL, "rtSetIpcMemPid"), 1);
  assert_int_equal(share_with("ascend:1", NULL, "rtIpcSetMemoryName"), 1);
}

TEST(in_a_super_pod_an_importer_is_listed_with_its_device) {
  set_setting("CANN_DOUBLE_SERVER", "1");
  keel_device *device = open_npu(1);
  assert_int_equal(int_fact(device_facts(device), "server_id"), 1);
  assert_int_equal(int_fact(device_facts(device), "super_pod_device_id"), (1 << 22) + 2);
  drop(device);
  assert_int_equal(share_with("ascend:1", "2", "aclrtIpcMemImportPidInterServer"), 1);
}

TEST(the_super_pods_list_has_an_internal_call_too) {
  set_setting("CANN_DOUBLE_SERVER", "1");
  omit("aclrtIpc*");
  assert_int_equal(share_with("ascend:1", "1", "rtSetIpcMemorySuperPodPid"), 1);
}

TEST(a_process_that_keel_turns_away_never_gets_on_the_list) {
  struct peer *peer = start_peer("ascend:0");
  keel_share *share = export_tensor(shareable(open_npu(0), SHAPE(3)), ATTRS(ints_attr("pids", INTS(getpid()))));
  const int64_t before = cann_double_calls("aclrtIpcMemSetImportPid");
  assert_peer_fails(peer, KEEL_PERMISSION_DENIED, "", "import %s", token_of(share));
  assert_int_equal(cann_double_calls("aclrtIpcMemSetImportPid"), before);
}

TEST(an_import_that_cann_fails_on_either_side_can_be_repeated) {
  set_setting("CANN_DOUBLE_FAIL", "aclrtDeviceGetBareTgid:507899:0:1,aclrtIpcMemImportByKey:507899:0:1");
  struct peer *peer = start_peer("ascend:1");
  keel_share *share = export_tensor(shareable(open_npu(0), SHAPE(3)), NONE);
  cann_double_fail("aclrtIpcMemGetExportKey", ACL_ERROR_RT_DRV_INTERNAL_ERROR, 0, 1);
  cann_double_fail("aclrtIpcMemSetImportPid", ACL_ERROR_RT_DRV_INTERNAL_ERROR, 0, 1);
  const char *const steps[] = {"aclrtDeviceGetBareTgid", "aclrtIpcMemGetExportKey", "aclrtIpcMemSetImportPid",
                               "aclrtIpcMemImportByKey"};
  for (size_t i = 0; i < COUNT(steps); ++i)
    assert_peer_fails(peer, KEEL_DEVICE_ERROR, steps[i], "import %s", token_of(share));
  demand(peer, "import %s", token_of(share));
  assert_string_equal(demand(peer, "read"), "0 1 2");
  finish_peer(peer);
}

TEST(an_operator_reads_indices_that_another_device_exported) {
  keel_tensor *exported = NULL;
  assert_ok(keel_tensor_create(open_npu(0), KEEL_I32, SHAPE(3), ATTRS(int_attr("shareable", 1)), &exported));
  const int32_t indices[] = {3, 0, 2};
  assert_ok(keel_tensor_write(keep_tensor(exported), indices, sizeof indices));
  keel_device *device = open_npu(1);
  keel_tensor *imported = import_tensor(device, token_of(export_tensor(exported, NONE)));
  keel_tensor *picked = zeros(device, SHAPE(3));
  run(new_op(device, "gather", NONE), TENSORS(counting(device, SHAPE(4)), imported), TENSORS(picked));
  assert_floats(picked, FLOATS(3, 0, 2));
}
