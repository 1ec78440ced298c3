/* Requests as events: waiting for many, cancelling, queues, and progress that nobody drives. */
#include <poll.h>
#include <sys/resource.h>

#include "links.h"

TEST(waiting_for_some_gives_those_that_have_ended_of_any_kinds) {
  const struct pair pair = new_pair(NONE), other = new_pair(NONE);
  keel_listener *listener = new_listener(NONE);
  keel_queue *queue = new_queue(open_host(1), NONE);
  struct gate *gate = hold_queue(queue);
  keel_event *events[] = {start_receive(pair.b, 1, NULL, 0), NULL, gate->event, start_probe(other.b, 2),
                          start_accept(listener)};
  size_t indices[COUNT(events)], count = 99;
  assert_status(keel_event_wait_some(events, COUNT(events), 0, indices, &count), KEEL_TIMEOUT);
  assert_status(keel_event_wait_some(events, COUNT(events), A_MOMENT, indices, &count), KEEL_TIMEOUT);

  const size_t order[] = {3, 2, 4, 0};
  for (size_t i = 0; i < COUNT(order); ++i) {
    if (order[i] == 3) send_pattern(other.a, 2, 10);
    if (order[i] == 2) open_gate(gate);
    if (order[i] == 4) start_connect(address_of(listener), PATIENCE);
    if (order[i] == 0) assert_ok(keel_link_abort(pair.a));
    assert_ok(keel_event_wait_some(events, COUNT(events), PATIENCE, indices, &count));
    assert_int_equal(count, 1);
    assert_int_equal(indices[0], order[i]);
    events[order[i]] = NULL;
  }
  assert_ok(keel_event_wait_some(events, COUNT(events), KEEL_FOREVER, indices, &count));
  assert_int_equal(count, 0);
  keel_event *ended[] = {gate->event, start_probe(other.b, 9), gate->event};
  assert_ok(keel_event_wait_some(ended, COUNT(ended), 0, indices, &count));
  assert_int_equal(count, 2);
  assert_true(indices[0] == 0 && indices[1] == 2);
}

static keel_watch *new_watch(void) {
  keel_watch *watch = NULL;
  assert_ok(keel_watch_create(&watch));
  return keep_watch(watch);
}

static bool is_readable(keel_watch *watch, int64_t timeout_ns) {
  struct pollfd entry = {.events = POLLIN};
  assert_ok(keel_watch_descriptor(watch, &entry.fd));
  return poll(&entry, 1, (int)(timeout_ns / MILLISECOND)) == 1;
}

static void assert_next_key(keel_watch *watch, uint64_t expected) {
  uint64_t key = 0;
  size_t count = 0;
  assert_true(is_readable(watch, PATIENCE));
  assert_ok(keel_watch_take(watch, &key, 1, &count));
  assert_int_equal(count, 1);
  assert_int_equal(key, expected);
}

TEST(a_watch_is_readable_exactly_while_it_has_ended_events) {
  const struct pair pair = new_pair(NONE);
  keel_watch *watch = new_watch();
  keel_event *done = record(new_queue(open_host(1), NONE)), *received = start_receive(pair.b, 1, case_memory(MIB), MIB);
  assert_ok(keel_watch_add(watch, received, 10));
  drop(received);
  assert_ok(keel_watch_add(watch, start_probe(pair.b, 7), 13));
  assert_false(is_readable(watch, A_MOMENT));
  assert_ok(keel_event_wait(done, PATIENCE));
  assert_ok(keel_watch_add(watch, done, 11));
  assert_ok(keel_watch_add(watch, done, 12));
  assert_next_key(watch, 11);
  assert_next_key(watch, 12);
  assert_false(is_readable(watch, 0));
  send_pattern(pair.a, 1, MIB);
  assert_next_key(watch, 10);
  assert_false(is_readable(watch, 0));
}

TEST(messages_move_while_nobody_calls_keel) {
  const struct pair pair = new_pair(NONE);
  keel_device *host = open_host(1);
  keel_tensor *source = counting(host, SHAPE(MIB)), *target = zeros(host, SHAPE(MIB));
  struct owner *sender = new_owner(), *receiver = new_owner();
  keel_tensor *from = lend(host, source, 0, sender), *to = lend(host, target, 0, receiver);
  assert_ok(keel_link_send(pair.a, 0, PIECES(WHOLE(from)), NULL, NULL));
  drop(from);
  assert_int_equal(sender->releases, 0);
  assert_ok(keel_link_receive(pair.b, 0, KEEL_TAG_ANY, PIECES(WHOLE(to)), NULL, NULL));
  drop(to);
  assert_true(await_post(&receiver->released) && await_post(&sender->released));
  assert_same_bits(source, target);
}

static struct rusage usage(void) {
  struct rusage used;
  getrusage(RUSAGE_SELF, &used);
  return used;
}

TEST(idle_links_wake_no_thread) {
  if (is_hccl()) skip_because("HCCL has to be polled");
  const struct pair pair = new_pair(NONE);
  start_accept(new_listener(NONE));
  send_pattern(pair.a, 1, 8);
  expect_pattern(pair.b, 1, 8);
  keel_event *never = start_receive(pair.b, 2, NULL, 0);
  assert_status(keel_event_wait(never, 30 * MILLISECOND), KEEL_TIMEOUT);
  const struct rusage before = usage();
  const clock_t start = clock();
  assert_status(keel_event_wait(never, 200 * MILLISECOND), KEEL_TIMEOUT);
  assert_in_range(usage().ru_nvcsw - before.ru_nvcsw, 0, 12); /* Looking in every millisecond would make 200. */
  assert_in_range(clock() - start, 0, CLOCKS_PER_SEC / 20);
}

TEST(cancelling_a_request_takes_no_message_and_sends_none) {
  const struct pair pair = new_pair(ATTRS(int_attr("window_bytes", MIB)));
  keel_event *requests[] = {start_receive(pair.b, 1, NULL, 0), start_probe(pair.b, 1), send_pattern(pair.a, 2, LARGE),
                            NULL};
  for (int i = 0; i < 150; ++i) send_pattern(pair.a, 3, 8000);
  requests[3] = send_pattern(pair.a, 2, 8); /* The window is full, so this is still here. */
  for (size_t i = 0; i < COUNT(requests); ++i) {
    assert_ok(keel_event_cancel(requests[i]));
    assert_status(keel_event_wait(requests[i], PATIENCE), KEEL_CANCELLED);
  }
  for (int i = 0; i < 150; ++i) expect_pattern(pair.b, 3, 8000);
  for (uint64_t tag = 1; tag <= 2; ++tag) {
    send_pattern(pair.a, tag, 77);
    expect_pattern(pair.b, tag, 77);
  }
}

TEST(a_send_that_has_been_probed_is_past_cancelling) {
  const struct pair pair = new_pair(NONE);
  keel_event *sent = send_pattern(pair.a, 1, LARGE), *probe = start_probe(pair.b, 1);
  assert_ok(keel_event_wait(probe, PATIENCE));
  assert_ok(keel_event_cancel(sent));
  send_pattern(pair.a, 2, 1);
  expect_pattern(pair.b, 2, 1);
  drop(probe);
  expect_pattern(pair.b, 1, LARGE);
  assert_ok(keel_event_wait(sent, PATIENCE));
}

TEST(an_event_gives_only_the_result_of_its_own_kind) {
  const struct pair pair = new_pair(NONE);
  keel_link *link = POISON;
  keel_message *message = POISON;
  assert_refused(keel_event_link(start_probe(pair.a, 0), 0, &link), "an accept or a connect");
  assert_refused(keel_event_message(send_pattern(pair.a, 0, 0), 0, &message), "a probe");
  assert_refused(keel_event_envelope(record(new_queue(open_host(1), NONE)), 0, NULL, NULL), "a send, receive or probe");
  assert_true(!link && !message);
}

static keel_event *queue_receive(keel_link *link, keel_tensor *tensor, keel_queue *queue) {
  keel_event *event = NULL;
  assert_ok(keel_link_receive(link, 0, KEEL_TAG_ANY, PIECES(WHOLE(tensor)), queue, &event));
  return keep_event(event);
}

TEST(sends_and_receives_take_their_turn_in_a_queue_on_any_device) {
  const struct pair pair = new_pair(NONE);
  const char *const names[] = {"host", "mock"};
  for (size_t i = 0; i < 2 * COUNT(names); ++i) {
    keel_device *device = open_device(names[i / 2], NONE);
    keel_queue *sender = new_queue(device, NONE), *receiver = new_queue(device, NONE);
    const int64_t count = i % 2 ? LARGE : 3;
    keel_tensor *source = zeros(device, SHAPE(count)), *target = zeros(device, SHAPE(count));
    keel_tensor *copy = zeros(device, SHAPE(count));
    keel_event *received = queue_receive(pair.b, target, receiver);
    assert_ok(keel_tensor_copy(copy, target, receiver, NULL));

    struct gate *gate = hold_queue(sender);
    submit_fill(sender, source, 7);
    assert_ok(keel_link_send(pair.a, i, PIECES(WHOLE(source)), sender, NULL));
    submit_fill(sender, source, 8);
    assert_status(keel_event_wait(received, A_MOMENT), KEEL_TIMEOUT);
    assert_ok(keel_event_wait(submit_fill(new_queue(device, NONE), copy, 1), PATIENCE));
    open_gate(gate);
    assert_ok(keel_device_synchronize(device, PATIENCE));
    assert_envelope(received, KEEL_OK, i, 4 * count);
    assert_floats(slice(copy, 0, -2, INT64_MAX, 1), FLOATS(7, 7));
  }
}

TEST(ranges_and_strided_views_of_a_device_tensor_are_staged) {
  const struct pair pair = new_pair(NONE);
  keel_device *mock = open_device("mock", NONE);
  keel_queue *queue = new_queue(mock, NONE);
  keel_tensor *source = counting(mock, SHAPE(2, 3)), *target = zeros(mock, SHAPE(2, 2)),
              *rest = counting(mock, SHAPE(6));
  keel_tensor *untouched = counting(mock, SHAPE(2));
  assert_ok(keel_link_send(pair.a, 0, PIECES(WHOLE(transposed(source)), {source, NULL, 8, 8}), queue, NULL));
  assert_ok(keel_link_receive(pair.b, 0, 0, PIECES(WHOLE(transposed(target)), {rest, NULL, 4, 16}, WHOLE(untouched)),
                              queue, NULL));
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  assert_floats(target, FLOATS(0, 1, 3, 4));
  assert_floats(rest, FLOATS(0, 2, 5, 2, 3, 5));
  assert_floats(untouched, FLOATS(0, 1));
}

TEST(a_queued_request_is_cancelled_alone_and_fails_its_queue) {
  const char *const names[] = {"host", "mock"};
  for (size_t i = 0; i < COUNT(names); ++i) {
    const struct pair pair = new_pair(NONE);
    keel_device *device = open_device(names[i], NONE);
    keel_queue *queue = new_queue(device, NONE);
    keel_tensor *target = zeros(device, SHAPE(2));
    keel_event *started = queue_receive(pair.b, target, queue), *waiting = queue_receive(pair.b, target, queue);
    keel_event *too_small = queue_receive(pair.b, target, queue), *skipped = queue_receive(pair.b, target, queue);
    await_link_fact(pair.b, "requests", 1);
    assert_ok(keel_event_cancel(waiting));
    assert_ok(keel_event_cancel(started));
    assert_status(keel_event_wait(started, PATIENCE), KEEL_CANCELLED);
    assert_status(keel_event_wait(waiting, PATIENCE), KEEL_CANCELLED);

    send_pattern(pair.a, 6, 9);
    assert_envelope(too_small, KEEL_TOO_SMALL, 6, 9);
    assert_status(keel_event_wait(skipped, PATIENCE), KEEL_TOO_SMALL);
    assert_ok(keel_queue_reset(queue));
    expect_pattern(pair.b, 6, 9);

    keel_event *orphan = queue_receive(pair.b, target, queue);
    assert_ok(keel_link_abort(pair.a));
    assert_status(keel_event_wait(orphan, PATIENCE), KEEL_PEER_LOST);
    assert_status(keel_queue_synchronize(queue, PATIENCE), KEEL_PEER_LOST);
  }
}

TEST(a_queue_waits_for_a_request_and_closing_its_device_ends_its_own) {
  const struct pair pair = new_pair(NONE);
  keel_device *host = open_host(1);
  keel_queue *queue = new_queue(host, NONE);
  assert_ok(keel_queue_wait_event(queue, start_receive(pair.b, 1, NULL, 0)));
  assert_status(keel_queue_synchronize(queue, A_MOMENT), KEEL_TIMEOUT);
  send_pattern(pair.a, 1, 0);
  assert_ok(keel_queue_synchronize(queue, PATIENCE));

  assert_ok(keel_link_send(pair.a, 2, PIECES(WHOLE(zeros(host, SHAPE(LARGE)))), queue, NULL));
  await_link_fact(pair.b, "waiting_messages", 1);
  assert_ok(keel_device_close(host, PATIENCE));
  assert_int_equal(link_fact(pair.b, "waiting_messages"), 0);
}
