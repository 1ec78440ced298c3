/* Listening, connecting, closing, aborting and releasing. */
#include "links.h"

static const char *state_of(keel_link *link) {
  keel_facts *facts = NULL;
  assert_ok(keel_link_facts(link, &facts));
  return text_fact(keep_facts(facts), "state");
}

static const char *vacant_address(void) {
  keel_listener *listener = new_listener(NONE);
  const char *address = address_of(listener);
  drop(listener);
  return address;
}

TEST(a_listener_takes_many_links_and_they_outlive_it) {
  if (is_hccl()) skip_because("HCCL allows a process one link to an address");
  keel_listener *listener = new_listener(NONE), *second = POISON;
  const char *address = address_of(listener);
  assert_string_not_equal(address, address_of(new_listener(NONE)));
  assert_status(keel_listener_create(address, NONE, &second), KEEL_INVALID_STATE);
  drop(start_accept(listener));
  struct pair pairs[3];
  for (size_t i = 0; i < COUNT(pairs); ++i) {
    keel_event *accepted = start_accept(listener);
    pairs[i].a = link_from(start_connect(address, 0));
    pairs[i].b = link_from(accepted);
  }
  keel_event *unanswered = start_accept(listener), *event = POISON;
  assert_ok(keel_listener_close(listener));
  assert_status(keel_event_wait(unanswered, 0), KEEL_CLOSED);
  assert_status(keel_listener_accept(listener, &event), KEEL_CLOSED);
  for (size_t i = 0; i < COUNT(pairs); ++i) send_pattern(pairs[i].b, 0, 10 + i);
  for (size_t i = 0; i < COUNT(pairs); ++i) expect_pattern(pairs[i].a, 0, 10 + i);
  assert_status(keel_event_wait(start_connect(address, 0), PATIENCE), KEEL_NOT_FOUND);
}

TEST(a_link_that_nobody_accepted_is_lost_with_its_listener) {
  keel_listener *listener = new_listener(NONE);
  keel_event *probe = start_probe(link_from(start_connect(address_of(listener), PATIENCE)), 0);
  assert_ok(keel_listener_close(listener));
  assert_status(keel_event_wait(probe, PATIENCE), KEEL_PEER_LOST);
}

TEST(a_full_backlog_holds_callers_back_until_the_listener_accepts) {
  require_shm();
  keel_listener *listener = new_listener(NONE);
  for (int i = 0; i < 128; ++i) link_from(start_connect(address_of(listener), PATIENCE));
  keel_event *last = start_connect(address_of(listener), PATIENCE);
  assert_status(keel_event_wait(last, 5 * A_MOMENT), KEEL_TIMEOUT);
  link_from(start_accept(listener));
  link_from(last);
}

TEST(connecting_keeps_trying_until_its_timeout) {
  const char *address = vacant_address();
  const int64_t start = now_ns();
  assert_fails(keel_event_wait(start_connect(address, 30 * MILLISECOND), PATIENCE), NOBODY_LISTENS, address);
  assert_true(now_ns() - start >= 30 * MILLISECOND);
  keel_event *cancelled = start_connect(address, KEEL_FOREVER);
  assert_ok(keel_event_cancel(cancelled));
  assert_status(keel_event_wait(cancelled, PATIENCE), KEEL_CANCELLED);
  drop(start_connect(address, KEEL_FOREVER));

  keel_event *early = start_connect(address, PATIENCE);
  assert_status(keel_event_wait(early, 3 * A_MOMENT), KEEL_TIMEOUT);
  keel_listener *listener = NULL;
  assert_ok(keel_listener_create(address, NONE, &listener));
  keep_listener(listener);
  send_pattern(link_from(early), 1, 5);
  expect_pattern(link_from(start_accept(listener)), 1, 5);
}

TEST(an_address_works_as_people_paste_it_or_says_what_is_wrong) {
  const char *address = address_of(new_listener(NONE));
  char *pasted = case_text(" \t%s\r\n", address);
  for (char *letter = pasted + 2; *letter != ':'; ++letter) *letter += 'A' - 'a';
  link_from(start_connect(pasted, 0));

  keel_event *event = NULL;
  const char *const malformed[] = {"", "name", ":name", "localhost:80", "127.0.0.1:80", "shm:", "shm:two words"};
  for (size_t i = 0; i < COUNT(malformed); ++i)
    assert_refused(keel_link_connect(malformed[i], NONE, 0, &event), "address");
  assert_fails(keel_link_connect("pigeon://roof", NONE, 0, &event), KEEL_NOT_FOUND, "pigeon");
  assert_fails(keel_link_connect(case_text("shm:%081d", 0), NONE, 0, &event), KEEL_LIMIT_EXCEEDED, "80");
  assert_refused(keel_link_connect(address, ATTRS(int_attr("window_bytes", 5)), 0, &event), "window_bytes");
  assert_refused(keel_link_connect(address, ATTRS(int_attr("windows", 5)), 0, &event), "windows");
}

TEST(closing_delivers_what_was_sent_and_then_tells_the_peer) {
  const struct pair pair = new_pair(NONE);
  keel_event *own = start_probe(pair.a, 0), *unanswered = start_probe(pair.b, 99), *event = POISON;
  send_pattern(pair.a, 1, 100);
  keel_event *large = send_pattern(pair.a, 2, LARGE);
  send_pattern(pair.a, 3, 0);
  assert_status(keel_link_close(pair.a, A_MOMENT), KEEL_TIMEOUT);
  assert_string_equal(state_of(pair.a), "closing");
  assert_status(keel_event_wait(own, 0), KEEL_CLOSED);
  assert_status(keel_link_send(pair.a, 0, NONE, NULL, &event), KEEL_CLOSED);

  expect_pattern(pair.b, 2, LARGE);
  assert_ok(keel_link_close(pair.a, PATIENCE));
  assert_ok(keel_event_wait(large, 0));
  assert_ok(keel_link_close(pair.a, 0));
  assert_string_equal(state_of(pair.a), "closed");
  assert_status(keel_event_wait(unanswered, PATIENCE), KEEL_PEER_CLOSED);
  assert_string_equal(state_of(pair.b), "peer_closed");
  expect_pattern(pair.b, 1, 100);
  expect_pattern(pair.b, 3, 0);
  assert_status(keel_link_receive(pair.b, 0, KEEL_TAG_ANY, NONE, NULL, &event), KEEL_PEER_CLOSED);
  assert_status(keel_link_send(pair.b, 0, NONE, NULL, &event), KEEL_PEER_CLOSED);
  assert_ok(keel_link_close(pair.b, PATIENCE));
}

TEST(both_sides_may_close_at_once) {
  for (int round = 0; round < 12; ++round) {
    const struct pair pair = new_pair(NONE);
    const bool unreceived = round % 2;
    keel_event *sent[] = {send_pattern(pair.a, 0, unreceived ? LARGE : 8),
                          send_pattern(pair.b, 0, unreceived ? LARGE : 8)};
    if (!unreceived) assert_true(!keel_event_wait(sent[0], PATIENCE) && !keel_event_wait(sent[1], PATIENCE));
    keel_link_close(pair.a, 0);
    assert_status(keel_link_close(pair.b, PATIENCE), unreceived ? KEEL_PEER_CLOSED : KEEL_OK);
    assert_status(keel_link_close(pair.a, PATIENCE), unreceived ? KEEL_PEER_CLOSED : KEEL_OK);
    for (size_t i = 0; unreceived && i < COUNT(sent); ++i)
      assert_status(keel_event_wait(sent[i], PATIENCE), KEEL_PEER_CLOSED);
  }
}

TEST(aborting_fails_what_is_pending_on_both_sides) {
  const struct pair pair = new_pair(NONE);
  send_pattern(pair.a, 1, 8);
  keel_event *own[] = {send_pattern(pair.a, 2, LARGE), start_receive(pair.a, 9, NULL, 0), start_probe(pair.a, 9)};
  send_pattern(pair.a, 3, 8);
  keel_event *peers[] = {send_pattern(pair.b, 2, LARGE), start_receive(pair.b, 9, NULL, 0)};
  keel_message *message = NULL;
  assert_ok(keel_event_message(start_probe(pair.b, 2), PATIENCE, &message));
  keep_message(message);
  await_link_fact(pair.b, "waiting_messages", 3);

  assert_ok(keel_link_abort(pair.a));
  for (size_t i = 0; i < COUNT(own); ++i) assert_fails(keel_event_wait(own[i], 0), KEEL_CLOSED, "aborted");
  for (size_t i = 0; i < COUNT(peers); ++i) assert_status(keel_event_wait(peers[i], PATIENCE), KEEL_PEER_LOST);
  assert_string_equal(state_of(pair.b), "failed");
  assert_status(keel_message_receive(message, PIECES(MEMORY(case_memory(LARGE), LARGE)), NULL, NULL), KEEL_PEER_LOST);
  expect_pattern(pair.b, 1, 8);
  /* The message after the lost one had arrived, and receiving it would hide the gap. */
  assert_status(keel_link_receive(pair.b, 0, KEEL_TAG_ANY, NONE, NULL, NULL), KEEL_PEER_LOST);
  assert_status(keel_link_close(pair.a, 0), KEEL_CLOSED);
  assert_status(keel_link_close(pair.b, 0), KEEL_PEER_LOST);
}

TEST(a_send_that_was_aborted_never_arrives_with_later_contents) {
  for (int round = 0; round < 10; ++round) {
    void *scope = open_scope();
    const struct pair pair = new_pair(NONE);
    unsigned char *source = pattern(2 * MIB, 1), *target = case_memory(2 * MIB);
    start_send(pair.a, 1, source, 2 * MIB);
    keel_event *received = start_receive(pair.b, 1, target, 2 * MIB);
    for (int poll = 0; poll < round / 2; ++poll) keel_event_wait(received, 0);
    assert_ok(keel_link_abort(pair.a));
    memset(source, 0, 2 * MIB);
    const keel_status status = keel_event_wait(received, PATIENCE);
    assert_true(status == KEEL_PEER_LOST || (status == KEEL_OK && is_pattern(target, 2 * MIB, 1)));
    close_scope(scope);
  }
}

TEST(a_released_link_finishes_its_requests_and_then_closes) {
  keel_listener *listener = new_listener(NONE);
  keel_link *released = connect_as_peer(address_of(listener)), *link = link_from(start_accept(listener));
  keel_event *sent = send_pattern(released, 1, LARGE), *unanswered = start_probe(link, 2);
  assert_ok(keel_link_release(released));
  expect_pattern(link, 1, LARGE);
  assert_ok(keel_event_wait(sent, PATIENCE));
  assert_status(keel_event_wait(unanswered, PATIENCE), KEEL_PEER_CLOSED);
}

TEST(keel_can_be_unloaded_after_its_links) {
  for (int round = 0; round < 5; ++round) {
    void *scope = open_scope();
    const struct pair pair = new_pair(NONE);
    send_pattern(pair.a, 1, LARGE);
    expect_pattern(pair.b, 1, LARGE);
    close_scope(scope);
    unload_library();
    assert_false(is_mapped("libkeel.so"));
    load_library();
  }
}

static int use_inherited_link(void *link) {
  return keel_link_send(link, 0, NONE, NULL, NULL) + keel_link_release(link);
}

TEST(a_forked_child_leaves_its_parents_link_alone) {
  const struct pair pair = new_pair(NONE);
  assert_int_equal(in_child(use_inherited_link, pair.a), KEEL_CLOSED);
  send_pattern(pair.a, 1, LARGE);
  expect_pattern(pair.b, 1, LARGE);
  assert_int_equal(link_fact(pair.b, "waiting_messages"), 0);
}

PEER(send_and_leave) {
  keel_link *link = connect_as_peer(argument);
  static unsigned char data[2000];
  write_pattern(data, sizeof data, 5);
  for (int i = 0; link && i < 700; ++i) keel_link_send(link, 5, PIECES(MEMORY(data, sizeof data)), NULL, NULL);
  return keel_link_close(link, PATIENCE);
}

TEST(what_a_closed_link_sent_outlives_its_process) {
  keel_listener *listener = new_listener(NONE);
  assert_int_equal(exit_status(spawn_peer("send_and_leave", address_of(listener))), KEEL_OK);
  keel_link *link = link_from(start_accept(listener));
  for (int i = 0; i < 700; ++i) expect_pattern(link, 5, 2000);
  assert_status(keel_link_receive(link, 0, KEEL_TAG_ANY, NONE, NULL, NULL), KEEL_PEER_CLOSED);
}
