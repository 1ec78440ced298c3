/* IPC handles. The conformance suite has the rest of sharing. */
#include "cuda_suite.h"

TEST(an_importer_may_be_on_either_device) {
  set_setting("CUDA_DOUBLE_ABORT", "1");
  struct peer *const peers[] = {start_peer("cuda:0"), start_peer("cuda:1")};
  keel_tensor *tensor = shareable(open_gpu(0), SHAPE(3));
  keel_share *share = export_tensor(tensor, NONE);
  for (size_t i = 0; i < COUNT(peers); ++i) {
    demand(peers[i], "import %s", token_of(share));
    assert_string_equal(demand(peers[i], "read"), i == 0 ? "0 1 2" : "4 4 4");
    demand(peers[i], "fill %d", 4 + (int)i);
    finish_peer(peers[i]);
  }
  assert_floats(tensor, FLOATS(5, 5, 5));
}

TEST(a_shareable_tensor_has_its_page_to_itself) {
  use_device(0);
  size_t bytes = 0;
  assert_cuda(cuMemGetAddressRange_v2(NULL, &bytes, address_of(shareable(open_gpu(0), SHAPE(3)))));
  assert_int_equal(bytes, 2 << 20);
}

TEST(an_import_that_cuda_fails_on_either_side_can_be_repeated) {
  set_setting("CUDA_DOUBLE_FAIL", "cuIpcOpenMemHandle_v2:999:0:1,cuMemGetAddressRange_v2:999:0:1");
  struct peer *peer = start_peer("cuda:0");
  keel_share *share = export_tensor(shareable(open_gpu(0), SHAPE(3)), NONE);
  fail_call("cuIpcGetMemHandle", CUDA_ERROR_UNKNOWN, 0, 1);
  const char *const steps[] = {"cuIpcGetMemHandle", "cuIpcOpenMemHandle", "cuMemGetAddressRange"};
  for (size_t i = 0; i < COUNT(steps); ++i)
    assert_peer_fails(peer, KEEL_DEVICE_ERROR, steps[i], "import %s", token_of(share));
  demand(peer, "import %s", token_of(share));
  assert_string_equal(demand(peer, "read"), "0 1 2");
  finish_peer(peer);
}

TEST(importing_its_own_memory_on_another_gpu_points_to_peer_access) {
  keel_share *share = export_tensor(shareable(open_gpu(0), SHAPE(3)), NONE);
  assert_floats(import_tensor(open_gpu(0), token_of(share)), FLOATS(0, 1, 2));
  assert_fails(keel_tensor_import(open_gpu(1), token_of(share), PATIENCE, &(keel_tensor *){NULL}), KEEL_UNSUPPORTED,
               "peer access");
}
