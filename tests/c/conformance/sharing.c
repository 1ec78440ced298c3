/* Tensors and events shared with a second process, which has the same device. */
#include "../sharing/peer.h"
#include "conformance.h"

static struct peer *start_twin(void) { return start_peer(text_fact(device_facts(device), "name")); }

static keel_tensor *shareable_or_skip(const int64_t *shape, size_t rank) {
  keel_tensor *trial = NULL;
  if (keel_tensor_create(device, KEEL_U8, SHAPE(1), ATTRS(int_attr("shareable", 1)), &trial) == KEEL_UNSUPPORTED) {
    skip_because("unsupported: %s", keel_last_error());
  }
  assert_ok(keel_tensor_release(trial));
  return shareable(device, shape, rank);
}

static int64_t memory_bytes(keel_device *context) { return int_fact(device_facts(context), "memory_bytes"); }

TEST(two_processes_see_each_others_writes) {
  keel_tensor *tensor = shareable_or_skip(SHAPE(2, 2));
  keel_share *share = export_tensor(tensor, NONE);
  struct peer *peer = start_twin();
  demand(peer, "import %s", token_of(share));
  assert_string_equal(demand(peer, "read"), "0 1 2 3");
  demand(peer, "fill 7");
  assert_floats(tensor, FLOATS(7, 7, 7, 7));
  assert_ok(keel_tensor_fill(slice(tensor, 0, 1, 2, 1), 9, NULL, NULL));
  assert_string_equal(demand(peer, "read"), "7 7 9 9");
  assert_int_equal(share_fact(share, "imports"), 1);
  finish_peer(peer);
}

TEST(a_view_keeps_its_layout_and_exposes_all_of_its_storage) {
  keel_tensor *part = transposed(slice(slice(shareable_or_skip(SHAPE(3, 4)), 0, 1, 3, 1), 1, 3, 0, -2));
  keel_share *share = export_tensor(part, NONE);
  struct peer *peer = start_twin();
  demand(peer, "import %s", token_of(share));
  assert_string_equal(demand(peer, "read"), "7 11 5 9");
  assert_int_equal(share_fact(share, "exposed_bytes"), 48);
  assert_floats(view(import_tensor(device, token_of(share)), SHAPE(3), INTS(1), -7), FLOATS(0, 1, 2));
}

TEST(tensors_without_axes_or_elements_can_be_shared) {
  struct peer *peer = start_twin();
  demand(peer, "import %s", token_of(export_tensor(shareable_or_skip(NONE), NONE)));
  assert_string_equal(demand(peer, "read"), "0");
  demand(peer, "release");
  demand(peer, "import %s", token_of(export_tensor(shareable_or_skip(SHAPE(3, 0)), NONE)));
  assert_string_equal(demand(peer, "read"), "");
}

TEST(only_shareable_storage_is_exported) {
  keel_share *share = POISON;
  assert_refused(keel_tensor_export(zeros(device, SHAPE(4)), NONE, &share), "'shareable'");
  assert_null(share);
}

TEST(a_read_only_export_cannot_be_written_and_shows_the_owners_writes) {
  keel_tensor *tensor = shareable_or_skip(SHAPE(2));
  struct peer *peer = start_twin();
  demand(peer, "import %s", token_of(export_tensor(tensor, ATTRS(int_attr("read_only", 1)))));
  assert_peer_fails(peer, KEEL_INVALID_ARGUMENT, "read-only", "fill 7");
  assert_ok(keel_tensor_fill(tensor, 5, NULL, NULL));
  assert_string_equal(demand(peer, "read"), "5 5");
}

TEST(only_listed_processes_import) {
  struct peer *listed = start_twin(), *unlisted = start_twin();
  const keel_attr pids = ints_attr("pids", INTS(1, listed->pid));
  keel_share *share = export_tensor(shareable_or_skip(SHAPE(2)), &pids, 1);
  const char *event_token = token_of(export_event(record(queue), &pids, 1));
  assert_peer_fails(unlisted, KEEL_PERMISSION_DENIED, case_text("process %d", unlisted->pid), "import %s",
                    token_of(share));
  assert_peer_fails(unlisted, KEEL_PERMISSION_DENIED, "'pids'", "import_event %s", event_token);
  demand(listed, "import %s", token_of(share));
  demand(listed, "import_event %s", event_token);
  assert_string_equal(demand(listed, "read"), "0 1");
  assert_int_equal(share_fact(share, "imports"), 1);
  assert_int_equal(share_fact(share, "refusals"), 1);
}

TEST(revoking_stops_new_imports_of_that_token_alone) {
  keel_tensor *tensor = shareable_or_skip(SHAPE(2)), *late = POISON;
  keel_share *share = export_tensor(tensor, NONE), *other = export_tensor(tensor, NONE);
  struct peer *peer = start_twin();
  demand(peer, "import %s", token_of(share));
  assert_ok(keel_share_revoke(share));
  assert_ok(keel_share_revoke(share));
  assert_int_equal(share_fact(share, "revoked"), 1);
  assert_fails(keel_tensor_import(device, token_of(share), PATIENCE, &late), KEEL_PERMISSION_DENIED, "revoked");
  demand(peer, "fill 3");
  assert_floats(import_tensor(device, token_of(other)), FLOATS(3, 3));
}

TEST(an_import_outlasts_all_that_the_exporter_releases) {
  keel_tensor *tensor = shareable_or_skip(SHAPE(3));
  keel_share *share = export_tensor(tensor, NONE);
  const char *token = token_of(share);
  const int64_t with_it = memory_bytes(device);
  drop(tensor);
  assert_int_equal(memory_bytes(device), with_it);
  struct peer *peer = start_twin();
  demand(peer, "import %s", token);
  drop(share);
  assert_string_equal(demand(peer, "read"), "0 1 2");
  demand(peer, "release");
  assert_soon(memory_bytes(device) == with_it - 12);
  assert_peer_fails(peer, KEEL_NOT_FOUND, "released", "import %s", token);
}

TEST(memory_comes_back_when_its_importer_is_killed) {
  keel_tensor *tensor = shareable_or_skip(SHAPE(3));
  keel_share *share = export_tensor(tensor, NONE);
  struct peer *peer = start_twin();
  demand(peer, "import %s", token_of(share));
  const int64_t with_it = memory_bytes(device);
  drop(share);
  drop(tensor);
  kill_peer(peer);
  assert_soon(memory_bytes(device) == with_it - 12);
}

TEST(imports_of_one_storage_are_known_to_overlap) {
  keel_tensor *own = shareable_or_skip(SHAPE(4));
  struct peer *peer = start_twin();
  demand(peer, "create 4");
  const char *token = demand(peer, "export");
  const int64_t before = memory_bytes(device);
  keel_tensor *pairs[][2] = {{import_tensor(device, token), import_tensor(open_context(), token)},
                             {own, import_tensor(device, token_of(export_tensor(own, NONE)))}};
  assert_int_equal(memory_bytes(device), before); /* The peer's tensor is in the peer's budget. */
  for (size_t i = 0; i < COUNT(pairs); ++i) {
    assert_refused(keel_tensor_copy(slice(pairs[i][0], 0, 1, 4, 1), slice(pairs[i][1], 0, 0, 3, 1), NULL, NULL),
                   "overlap");
  }
}

TEST(a_queue_waits_for_the_queue_of_another_process) {
  shareable_or_skip(NONE);
  struct peer *peer = start_twin();
  demand(peer, "create 2");
  demand(peer, "fill 1");
  keel_tensor *theirs = import_tensor(device, demand(peer, "export")), *copy = zeros(device, SHAPE(2));
  assert_ok(keel_queue_wait_event(queue, import_event(demand(peer, "promise 7"))));
  assert_ok(keel_tensor_copy(copy, theirs, queue, NULL));
  assert_status(keel_queue_synchronize(queue, A_MOMENT), KEEL_TIMEOUT);
  assert_floats(theirs, FLOATS(1, 1)); /* The device serves others meanwhile. */
  demand(peer, "resume");
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_floats(copy, FLOATS(7, 7));
}

TEST(a_shared_event_carries_its_failure_after_its_share_is_gone) {
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  keel_share *share = export_event(submit_failure(queue, device), NONE);
  struct peer *peer = start_twin();
  demand(peer, "import_event %s", token_of(share));
  drop(share);
  assert_ok(keel_queue_resume(queue));
  assert_peer_fails(peer, KEEL_OUT_OF_RANGE, case_text("in process %d: ", getpid()), "await");
  finish_peer(peer);
}

TEST(a_queue_fails_when_the_process_that_it_waits_for_dies) {
  shareable_or_skip(NONE);
  struct peer *peer = start_twin();
  demand(peer, "create 2");
  assert_ok(keel_queue_wait_event(queue, import_event(demand(peer, "promise 7"))));
  const char *message = case_text("process %d has died", peer->pid);
  kill_peer(peer);
  assert_fails(keel_queue_synchronize(queue, PATIENCE), KEEL_PEER_LOST, message);
}
