/* Scenarios of sharing, links and groups. Both sides are in one process, so either may meet the fault. */
#include <unistd.h>

#include "scenario.h"

static void share_from(keel_device *device, keel_device *importer) {
  MAKE(tensor, tensor, keel_tensor_create(device, KEEL_F32, SHAPE(16), ATTRS(int_attr("shareable", 1)), &tensor));
  MUST(keel_tensor_fill(tensor, 5, NULL, NULL));
  MAKE(share, share, keel_tensor_export(tensor, ATTRS(ints_attr("pids", INTS(getpid()))), &share));
  const char *token = NULL;
  MUST(keel_share_token(share, &token));
  MAKE(tensor, imported, keel_tensor_import(importer, token, PATIENCE, &imported));
  expect_progression(imported, 5, 0);
  MAKE(facts, facts, keel_share_facts(share, &facts));
  MUST(keel_share_revoke(share));
}

SCENARIO(sharing_on_the_host) {
  keel_device *host = some_device("host", ATTRS(int_attr("threads", 1)));
  share_from(host, host);
  MAKE(queue, queue, keel_queue_create(host, NONE, &queue));
  MUST(keel_queue_suspend(queue, PATIENCE));
  MAKE(event, event, keel_queue_record(queue, &event));
  MAKE(share, share, keel_event_export(event, NONE, &share));
  const char *token = NULL;
  MUST(keel_share_token(share, &token));
  MAKE(event, imported, keel_event_import(token, PATIENCE, &imported));
  MUST(keel_queue_resume(queue));
  TRY(keel_event_wait(imported, PATIENCE));
}

SCENARIO(sharing_on_a_device) { share_from(some_device("failing:0", NONE), some_device("failing:1", NONE)); }

static keel_status abort_link(void *link) { return keel_link_abort(link); }
static keel_status close_listener(void *listener) { return keel_listener_close(listener); }

static keel_link *link_of(keel_event *event) {
  TRY_TO_MAKE(link, link, keel_event_link(event, PATIENCE, &link));
  at_end_of_stage(abort_link, link);
  return link;
}

#define WHOLE(of) (&(keel_piece){.tensor = (of), .bytes = KEEL_WHOLE_TENSOR}), 1

static void pass_messages(keel_link *sender, keel_link *receiver, keel_device *host) {
  keel_tensor *small = some_tensor(host, 1, SHAPE(8)), *large = some_tensor(host, 2, SHAPE(65536));
  keel_tensor *got_small = some_tensor(host, 0, SHAPE(8)), *got_large = some_tensor(host, 0, SHAPE(65536));
  TRY_TO_MAKE(region, region,
              keel_link_register(sender, &(keel_piece){.tensor = large, .bytes = KEEL_WHOLE_TENSOR}, &region));

  /* The first is expected, and the others have to wait. */
  TRY_TO_MAKE(event, received, keel_link_receive(receiver, 1, KEEL_TAG_EXACT, WHOLE(got_small), NULL, &received));
  TRY(keel_link_send(sender, 3, WHOLE(small), NULL, NULL));
  TRY_TO_MAKE(event, sent, keel_link_send(sender, 2, WHOLE(large), NULL, &sent));
  TRY(keel_link_send(sender, 1, WHOLE(small), NULL, NULL));
  int64_t bytes = 0;
  TRY(keel_event_envelope(received, PATIENCE, NULL, &bytes));
  EXPECT(bytes == 32);
  expect_progression(got_small, 1, 1);

  TRY_TO_MAKE(event, probed, keel_link_probe(receiver, 2, KEEL_TAG_EXACT, &probed));
  TRY_TO_MAKE(message, message, keel_event_message(probed, PATIENCE, &message));
  TRY_TO_MAKE(event, taken, keel_message_receive(message, WHOLE(got_large), NULL, &taken));
  TRY(keel_event_wait(taken, PATIENCE));
  TRY(keel_event_wait(sent, PATIENCE));
  expect_progression(got_large, 2, 1);

  MAKE(queue, queue, keel_queue_create(host, NONE, &queue));
  MAKE(tensor, strided, keel_tensor_slice(got_large, 0, 0, 16, 2, &strided));
  TRY(keel_link_receive(receiver, 3, KEEL_TAG_EXACT, WHOLE(strided), queue, NULL));
  TRY(keel_queue_synchronize(queue, PATIENCE));
  expect_progression(strided, 1, 1);
  MAKE(facts, facts, keel_link_facts(sender, &facts));
  TRY(keel_link_close(sender, PATIENCE));
}

/* If the first to end has failed, the other may have nothing to end it. */
static void await_either(keel_event *one, keel_event *other) {
  size_t ended[2], count = 0;
  MUST(keel_event_wait_some(LIST(keel_event *const, one, other), PATIENCE, ended, &count));
  TRY(keel_event_wait(ended[0] == 0 ? one : other, 0));
}

static void use_a_link(int64_t single_copy) {
  keel_device *host = some_device("host", ATTRS(int_attr("threads", 1)));
  const keel_attr option = int_attr("single_copy", single_copy);
  MAKE(listener, listener, keel_listener_create("shm:", &option, 1, &listener));
  at_end_of_stage(close_listener, listener);
  const char *address = NULL;
  MUST(keel_listener_address(listener, &address));
  /* Like a link, a listener ends if its thread runs out of memory. */
  TRY_TO_MAKE(event, accepted, keel_listener_accept(listener, &accepted));
  MAKE(event, connected, keel_link_connect(address, &option, 1, 0, &connected));
  await_either(accepted, connected);
  keel_link *sender = link_of(connected);
  /* A listener drops a connection that it has no memory for, and only the other side hears of that. */
  TRY_TO_MAKE(event, dropped, keel_link_probe(sender, 0, KEEL_TAG_ANY, &dropped));
  await_either(accepted, dropped);
  pass_messages(sender, link_of(accepted), host);
  MUST(keel_listener_close(listener));
  MUST(keel_link_abort(sender));
}

SCENARIO(a_link) { use_a_link(1); }

SCENARIO(a_link_without_single_copies) { use_a_link(0); }

struct rank {
  int32_t number;
  keel_device *host;
  void (*work)(keel_group *group, keel_device *host, int32_t rank);
};

static atomic_bool a_rank_gave_up;

static keel_status join_unless_alone(keel_device *host, int32_t rank, keel_group **out_group) {
  char name[64];
  snprintf(name, sizeof name, "faults-%d", getpid());
  note_reached("keel_group_join(");
  for (;;) {
    const keel_status status = keel_group_join(host, name, rank, 2, NONE, 5 * A_MOMENT, out_group);
    if (status != KEEL_TIMEOUT) return status;
    if (a_rank_gave_up) give_up();
  }
}

/* A collective that fails has either failed the group, so that no rank waits in vain, or can be made again. */
#define TOGETHER(call)                                                                                      \
  for (bool again = false; needs_repeating(unless_failed(group, call), again, #call, HERE); again = true) { \
  }

static keel_status unless_failed(keel_group *group, keel_status status) {
  if (!status) return status;
  keel_facts *facts = NULL;
  const keel_attr *failed = NULL;
  spare_this_thread(1);
  EXPECT(keel_group_facts(group, &facts) == KEEL_OK && keel_facts_find(facts, "failed", &failed) == KEEL_OK);
  spare_this_thread(-1);
  const bool has_failed = failed->integer;
  keel_facts_release(facts);
  if (has_failed) TRY(status);
  return status;
}

static void be_a_rank(void *argument) {
  const struct rank *rank = argument;
  TRY_TO_MAKE(group, group, join_unless_alone(rank->host, rank->number, &group));
  rank->work(group, rank->host, rank->number);
}

static void *attempt_rank(void *rank) {
  if (!attempt(be_a_rank, rank)) a_rank_gave_up = true;
  return NULL;
}

static void on_two_ranks(void (*work)(keel_group *group, keel_device *host, int32_t rank)) {
  keel_device *host = some_device("host", ATTRS(int_attr("threads", 2)));
  struct rank ranks[] = {{0, host, work}, {1, host, work}};
  a_rank_gave_up = false;
  pthread_t other;
  spare_this_thread(1);
  EXPECT(pthread_create(&other, NULL, attempt_rank, &ranks[1]) == 0);
  spare_this_thread(-1);
  attempt_rank(&ranks[0]);
  pthread_join(other, NULL);
  if (a_rank_gave_up) give_up();
}

static void run_collectives(keel_group *group, keel_device *host, int32_t rank) {
  int32_t number = -1, size = 0;
  MUST(keel_group_rank(group, &number));
  MUST(keel_group_size(group, &size));
  EXPECT(number == rank && size == 2);
  MAKE(facts, facts, keel_group_facts(group, &facts));
  const keel_attr in_group = KEEL_HANDLE_ATTR("group", group);
  MAKE(op, sum, keel_op_create(host, "all_reduce", &in_group, 1, &sum));
  MAKE(queue, queue, keel_queue_create(host, NONE, &queue));
  keel_tensor *x = some_tensor(host, (float)rank, SHAPE(16));
  TOGETHER(keel_op_run(sum, TENSORS(x), TENSORS(x), NULL, NULL));
  TRY(keel_op_run(sum, TENSORS(x), TENSORS(x), queue, NULL));
  TRY(keel_queue_synchronize(queue, PATIENCE));
  expect_progression(x, 2, 4);
  MAKE_WITH(TOGETHER, group, part, keel_group_split(group, 0, -rank, &part));
  TRY_TO_MAKE(group, neighbours, keel_group_split_by_machine(part, &neighbours));
  TRY(keel_group_barrier(neighbours, NULL, NULL));
}

SCENARIO(collectives) { on_two_ranks(run_collectives); }

static void use_the_heap(keel_group *group, keel_device *host, int32_t rank) {
  const int32_t peer = 1 - rank;
  MAKE_WITH(TOGETHER, tensor, data, keel_heap_allocate(group, KEEL_F32, SHAPE(16), NONE, &data));
  MAKE_WITH(TOGETHER, tensor, signals, keel_heap_allocate(group, KEEL_I64, SHAPE(2), NONE, &signals));
  keel_tensor *own = some_tensor(host, (float)rank, SHAPE(16)), *fetched = some_tensor(host, 9, SHAPE(16));
  MAKE(queue, queue, keel_queue_create(host, NONE, &queue));
  TRY(keel_heap_put(group, peer, data, fetched, NULL, NULL));
  TRY(keel_heap_fence(group));
  TRY(keel_heap_put_signal(group, peer, data, own, signals, 0, KEEL_ATOMIC_ADD, 1, queue, NULL));
  TRY(keel_heap_wait_until(group, signals, 0, KEEL_COMPARE_EQ, 1, PATIENCE, NULL, queue, NULL));
  TRY(keel_heap_quiet(group, queue, PATIENCE));
  expect_progression(data, (float)peer, 1);
  TRY(keel_heap_get(group, peer, fetched, data, NULL, NULL));
  expect_progression(fetched, (float)rank, 1);
  TOGETHER(keel_group_barrier(group, NULL, NULL));
  TRY(keel_heap_atomic(group, peer, signals, 1, KEEL_ATOMIC_SET, 1, 0, NULL));
  TRY(keel_heap_atomic_each(group, peer, data, KEEL_ATOMIC_ADD, own, NULL, NULL, NULL, NULL));
  TRY_TO_MAKE(tensor, theirs, keel_heap_map(group, peer, data, &theirs));
  expect_progression(theirs, 2 * (float)rank, 2);
  TOGETHER(keel_heap_free(group, data));
}

SCENARIO(the_heap) { on_two_ranks(use_the_heap); }

SCENARIO(a_world_of_one) {
  keel_device *host = some_device("host", ATTRS(int_attr("threads", 1)));
  MAKE(group, world, keel_group_world(host, NONE, PATIENCE, &world));
  TRY(keel_group_barrier(world, NULL, NULL));
  MUST(keel_group_abort(world, "a reason that is too long to be inline"));
}
