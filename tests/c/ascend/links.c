/* Device tensors over links. The suite `links` has the rest, given an address at hccl://. */
#include "ascend.h"

#define WHOLE(whole) ((keel_piece){.tensor = (whole), .bytes = KEEL_WHOLE_TENSOR})
#define ANY_PORT "hccl://127.0.0.1:0"

struct ends {
  keel_link *sender, *receiver;
};

static keel_link *link_of(keel_event *event) {
  keel_link *link = NULL;
  assert_ok(keel_event_link(event, PATIENCE, &link));
  assert_ok(keel_event_release(event));
  return keep_link(link);
}

static struct ends join(const char *any_address) {
  keel_listener *listener = NULL;
  const char *address = NULL;
  keel_event *connecting = NULL, *accepting = NULL;
  assert_ok(keel_listener_create(any_address, NONE, &listener));
  assert_ok(keel_listener_address(keep_listener(listener), &address));
  assert_ok(keel_link_connect(address, NONE, PATIENCE, &connecting));
  assert_ok(keel_listener_accept(listener, &accepting));
  keel_link *sender = link_of(connecting);
  return (struct ends){sender, link_of(accepting)};
}

/* From one device into two tensors of another. Gives how many copies CANN was asked for meanwhile. */
static int64_t send_across(struct ends ends, int64_t count) {
  keel_device *from = open_npu(0), *to = open_npu(1);
  keel_queue *sending = new_queue(from, NONE), *receiving = new_queue(to, NONE);
  keel_tensor *source = counting(from, SHAPE(count)), *head = zeros(to, SHAPE(2)), *rest = zeros(to, SHAPE(count - 2));
  const int64_t before = cann_double_calls("aclrtMemcpyAsync");
  assert_ok(keel_link_send(ends.sender, 1, &WHOLE(source), 1, sending, NULL));
  assert_ok(
      keel_link_receive(ends.receiver, 1, KEEL_TAG_EXACT, LIST(keel_piece, WHOLE(head), WHOLE(rest)), receiving, NULL));
  assert_ok(keel_queue_synchronize(receiving, PATIENCE));
  assert_ok(keel_queue_synchronize(sending, PATIENCE));
  const int64_t copies = cann_double_calls("aclrtMemcpyAsync") - before;
  assert_floats(head, FLOATS(0, 1));
  assert_same_bits(rest, slice(source, 0, 2, count, 1));
  return copies;
}

TEST(hccl_moves_large_device_tensors_with_no_copy_through_the_host) {
  const struct ends ends = join(ANY_PORT);
  const int64_t scatters = cann_double_calls("HcclRawImrecvScatter");
  assert_int_equal(send_across(ends, 100000), 0);
  assert_int_equal(cann_double_calls("HcclRawImrecvScatter"), scatters + 1);
  send_across(ends, 5);
}

TEST(hccl_links_work_without_their_optional_calls) {
  omit("HcclRawImrecvScatter,HcclRawForceClose,HcclRegisterGlobalMemory");
  const struct ends ends = join(ANY_PORT);
  keel_region *region = NULL;
  assert_ok(keel_link_register(ends.sender, &WHOLE(zeros(open_npu(0), SHAPE(8))), &region));
  keep_region(region);
  assert_int_equal(send_across(ends, 100000), 0);
}

TEST(links_share_one_registration_of_device_memory) {
  const struct ends ends = join(ANY_PORT);
  keel_tensor *pool = zeros(open_npu(0), SHAPE(1024));
  keel_region *first = NULL, *second = NULL;
  assert_ok(keel_link_register(ends.sender, &WHOLE(pool), &first));
  assert_ok(keel_link_register(ends.receiver, &WHOLE(pool), &second));
  assert_ok(keel_region_release(first));
  send_across(ends, 5);
  assert_int_equal(cann_double_live("registration"), 1);
  assert_ok(keel_region_release(second));
  assert_soon(cann_double_live("registration") == 0);
}

TEST(an_aborted_link_drops_its_connection_at_once) {
  const struct ends ends = join(ANY_PORT);
  const int64_t before = cann_double_calls("HcclRawForceClose");
  keel_event *event = NULL;
  assert_ok(keel_link_send(ends.sender, 1, &WHOLE(zeros(open_host(1), SHAPE(100000))), 1, NULL, &event));
  assert_status(keel_event_wait(keep_event(event), A_MOMENT), KEEL_TIMEOUT);
  assert_ok(keel_link_abort(ends.sender));
  assert_soon(cann_double_calls("HcclRawForceClose") > before);
}

TEST(a_second_link_to_one_address_and_a_bad_address_are_refused) {
  keel_listener *listener = NULL;
  const char *address = NULL;
  keel_event *event = NULL;
  assert_refused(keel_listener_create("hccl://localhost:0", NONE, &listener), "expected hccl://IPV4:PORT");
  assert_ok(keel_listener_create(ANY_PORT, NONE, &listener));
  assert_ok(keel_listener_address(keep_listener(listener), &address));
  assert_ok(keel_link_connect(address, ATTRS(text_attr("local_address", "127.0.0.1")), PATIENCE, &event));
  link_of(event);
  assert_ok(keel_link_connect(address, NONE, PATIENCE, &event));
  assert_fails(keel_event_wait(keep_event(event), PATIENCE), KEEL_INVALID_STATE, "one link to an address");
}

TEST(without_hccls_raw_calls_device_tensors_are_staged_through_other_links) {
  omit("HcclRaw*");
  keel_listener *listener = NULL;
  assert_fails(keel_listener_create(ANY_PORT, NONE, &listener), KEEL_UNAVAILABLE, "HcclRawOpen");
  assert_true(send_across(join("shm:"), 100000) > 0);
}

/* A listener never hears of a link that failed while it was greeted, but the caller's probe does. */
static keel_status await_accept(keel_event *accepting, keel_event *probing, keel_link **out_link) {
  keel_status status = KEEL_TIMEOUT;
  for (const int64_t until = now_ns() + PATIENCE; status == KEEL_TIMEOUT && now_ns() < until;) {
    status = keel_event_link(accepting, A_MOMENT, out_link);
    if (status == KEEL_TIMEOUT) status = keel_event_wait(probing, 0);
  }
  return status;
}

/* Gives the first failure. Success means that the message came whole. */
static keel_status send_once(void) {
  enum { kBytes = 40000 };
  keel_listener *listener = NULL;
  const char *address = NULL;
  keel_event *connecting = NULL, *accepting = NULL, *probing = NULL, *sent = NULL, *received = NULL;
  keel_link *sender = NULL, *receiver = NULL;
  keel_region *region = NULL;
  char *source = memset(case_memory(kBytes), 7, kBytes), *target = case_memory(kBytes);
  const keel_piece whole = {.data = source, .bytes = kBytes};
  const keel_piece halves[] = {{.data = target, .bytes = 1}, {.data = target + 1, .bytes = kBytes - 1}};
  keel_status status = keel_listener_create(ANY_PORT, NONE, &listener);
  TRY(keel_listener_address(keep_listener(listener), &address));
  TRY(keel_link_connect(address, NONE, PATIENCE, &connecting));
  TRY(keel_event_link(keep_event(connecting), PATIENCE, &sender));
  TRY(keel_listener_accept(listener, &accepting));
  TRY(keel_link_probe(sender, 0, 0, &probing));
  TRY(await_accept(keep_event(accepting), keep_event(probing), &receiver));
  if (sender) keep_link(sender);
  if (receiver) keep_link(receiver);
  TRY(keel_link_register(sender, &whole, &region));
  TRY(keel_link_send(sender, 0, &whole, 1, NULL, &sent));
  TRY(keel_link_receive(receiver, 0, 0, halves, 2, NULL, &received));
  TRY(keel_event_wait(received, PATIENCE));
  TRY(keel_event_wait(sent, PATIENCE));
  if (!status) assert_memory_equal(source, target, kBytes);
  keel_event_release(sent);
  keel_event_release(received);
  keel_region_release(region);
  return status;
}

TEST(a_raw_call_that_fails_ends_its_link_and_one_that_says_again_is_repeated) {
#define NAME(Result, name, parameters, need) #name,
  const char *const names[] = {CANN_HCCL_RAW_CALLS(NAME)};
  const char *const repeated =
      "HcclRawBind HcclRawListen HcclRawAccept HcclRawConnect HcclRawIsend HcclRawImrecvScatter";
  int reported = 0;
  for (size_t i = 0; i < COUNT(names); ++i) {
    for (int turn = 0; turn < failing_turns() && !strstr(names[i], "Close") && !strstr(names[i], "Unregister");
         ++turn) {
      printf("%s at its call %d\n", names[i], turn);
      void *scope = open_scope();
      cann_double_fail(names[i], HCCL_E_INTERNAL, turn, 1);
      const keel_status status = send_once();
      assert_int_not_equal(status, KEEL_TIMEOUT);
      reported += status != KEEL_OK;
      cann_double_fail(names[i], HCCL_E_AGAIN, turn, strstr(repeated, names[i]) ? 2 : 0);
      assert_ok(send_once());
      cann_double_fail(names[i], 0, 0, 0);
      close_scope(scope);
    }
  }
  assert_true(reported >= 10);
}
