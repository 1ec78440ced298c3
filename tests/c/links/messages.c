/* Sizes, tags, order, probing, pieces and flow control. */
#include "links.h"

static const int64_t sizes[] = {
    0,         1,     31,  32,      33,         4 * KIB, 32 * KIB + 1, 64 * KIB - 1, 64 * KIB, 64 * KIB + 1,
    256 * KIB, LARGE, MIB, MIB + 1, 3 * MIB + 7};

TEST(a_message_of_any_size_arrives_whole_whether_or_not_it_is_awaited) {
  for (int64_t single_copy = 0; single_copy < 2; ++single_copy) {
    const bool is_shm = strncmp(any_address, "shm:", 4) == 0;
    const struct pair pair = new_pair((keel_attr[]){int_attr("single_copy", single_copy)}, is_shm ? 1 : 0);
    for (size_t i = 0; i < COUNT(sizes); ++i) {
      unsigned char *early = case_memory(sizes[i]);
      keel_event *awaited = start_receive(pair.b, 100 + i, early, sizes[i]);
      keel_event *sent = send_pattern(pair.a, i, sizes[i]);
      assert_envelope(send_pattern(pair.a, 100 + i, sizes[i]), KEEL_OK, 100 + i, sizes[i]);
      assert_envelope(awaited, KEEL_OK, 100 + i, sizes[i]);
      assert_true(is_pattern(early, sizes[i], 100 + i));
      expect_pattern(pair.b, i, sizes[i]);
      assert_ok(keel_event_wait(sent, PATIENCE));
    }
    assert_int_equal(link_fact(pair.a, "sent_messages"), 2 * COUNT(sizes));
    assert_int_equal(link_fact(pair.a, "sent_bytes"), link_fact(pair.b, "received_bytes"));
  }
}

TEST(the_largest_message_arrives_whole_and_gathered) {
  const int64_t bytes = number_setting("KEEL_TEST_LARGEST_MIB", 9) * MIB + 3, cut = bytes / 3;
  const struct pair pair = new_pair(NONE);
  unsigned char *source = pattern(bytes, 1), *target = case_memory(bytes);
  for (int gathered = 0; gathered < 2; ++gathered) {
    memset(target, 0, bytes);
    const keel_piece parts[] = {MEMORY(source, gathered ? cut : bytes), MEMORY(source + cut, bytes - cut)};
    assert_ok(keel_link_send(pair.a, 1, parts, 1 + gathered, NULL, NULL));
    assert_envelope(start_receive(pair.b, 1, target, bytes), KEEL_OK, 1, bytes);
    assert_true(is_pattern(target, bytes, 1));
  }
}

TEST(messages_keep_their_order_across_sizes) {
  const struct pair pair = new_pair(NONE);
  enum { MESSAGES = 1500 };
  int64_t lengths[MESSAGES];
  unsigned char *source = pattern(2 * LARGE, 0), *target = case_memory(2 * LARGE);
  uint64_t random = 1;
  for (size_t i = 0; i < MESSAGES; ++i) {
    lengths[i] = next_random(&random) % (i % 40 == 0 ? 2 * LARGE : i % 3 == 0 ? 20 * KIB : 64);
    assert_ok(keel_link_send(pair.a, i, PIECES(MEMORY(source, lengths[i])), NULL, NULL));
  }
  for (size_t i = 0; i < MESSAGES; ++i) {
    keel_event *event = NULL;
    memset(target, 0, lengths[i]);
    assert_ok(keel_link_receive(pair.b, 0, KEEL_TAG_ANY, PIECES(MEMORY(target, 2 * LARGE)), NULL, &event));
    assert_envelope(keep_event(event), KEEL_OK, i, lengths[i]);
    assert_int_equal(memcmp(target, source, lengths[i]), 0);
  }
}

TEST(a_receive_takes_the_first_message_that_matches_its_mask) {
  const struct pair pair = new_pair(NONE);
  const uint64_t top = UINT64_C(1) << 63, tags[] = {0x11, top | 0x21, 0x22, UINT64_MAX, 0x12};
  for (size_t i = 0; i < COUNT(tags); ++i) send_pattern(pair.a, tags[i], i % 2 ? LARGE : 8);
  const uint64_t asked[][3] = {{0x02, 0x0F, 0x22},
                               {UINT64_MAX, KEEL_TAG_EXACT, UINT64_MAX},
                               {top, top, top | 0x21},
                               {7, KEEL_TAG_ANY, 0x11},
                               {0x10, 0xF0, 0x12}};
  unsigned char *target = case_memory(LARGE);
  for (size_t i = 0; i < COUNT(asked); ++i) {
    keel_event *event = NULL;
    assert_ok(keel_link_receive(pair.b, asked[i][0], asked[i][1], PIECES(MEMORY(target, LARGE)), NULL, &event));
    assert_envelope(keep_event(event), KEEL_OK, asked[i][2], asked[i][2] & top ? LARGE : 8);
    assert_true(is_pattern(target, 8, asked[i][2]));
  }
}

TEST(a_receive_that_is_too_small_fails_and_loses_nothing) {
  const struct pair pair = new_pair(NONE);
  for (int64_t bytes = 9; bytes < 4 * LARGE; bytes *= 200) {
    unsigned char *small = case_memory(bytes - 1), *zeros = case_memory(bytes - 1);
    keel_event *before = start_receive(pair.b, 5, small, bytes - 1);
    send_pattern(pair.a, 5, bytes);
    send_pattern(pair.a, 5, 3);
    assert_envelope(before, KEEL_TOO_SMALL, 5, bytes);
    assert_contains(keel_last_error(), case_text("%ld bytes, got %ld", bytes, bytes - 1));
    assert_envelope(start_receive(pair.b, 5, small, bytes - 1), KEEL_TOO_SMALL, 5, bytes);
    assert_int_equal(memcmp(small, zeros, bytes - 1), 0);
    expect_pattern(pair.b, 5, bytes);
    expect_pattern(pair.b, 5, 3);
  }
}

TEST(a_probed_message_is_received_by_its_handle_alone) {
  const struct pair pair = new_pair(NONE);
  for (int64_t bytes = 9; bytes < 4 * LARGE; bytes *= 200) {
    keel_event *probe = start_probe(pair.b, 4), *event = NULL;
    assert_status(keel_event_wait(probe, 0), KEEL_TIMEOUT);
    send_pattern(pair.a, 4, bytes);
    send_pattern(pair.a, 4, 2);
    assert_envelope(probe, KEEL_OK, 4, bytes);
    expect_pattern(pair.b, 4, 2);

    keel_message *message = NULL;
    assert_ok(keel_event_message(probe, 0, &message));
    keep_message(message);
    unsigned char *target = case_memory(bytes);
    assert_fails(keel_message_receive(message, PIECES(MEMORY(target, bytes - 1)), NULL, &event), KEEL_TOO_SMALL,
                 "pieces");
    assert_ok(keel_message_receive(message, PIECES(MEMORY(target, bytes)), NULL, &event));
    assert_envelope(keep_event(event), KEEL_OK, 4, bytes);
    assert_true(is_pattern(target, bytes, 4));
    assert_fails(keel_message_receive(message, PIECES(MEMORY(target, bytes)), NULL, NULL), KEEL_INVALID_STATE,
                 "already");
  }
}

TEST(a_released_probe_leaves_its_message_in_its_place) {
  const struct pair pair = new_pair(NONE);
  drop(start_probe(pair.b, 1));
  send_pattern(pair.a, 1, LARGE);
  send_pattern(pair.a, 1, 5);
  keel_event *probe = start_probe(pair.b, 1);
  assert_envelope(probe, KEEL_OK, 1, LARGE);
  await_link_fact(pair.b, "waiting_messages", 2);
  drop(probe);
  expect_pattern(pair.b, 1, LARGE);

  probe = start_probe(pair.b, 1);
  assert_envelope(probe, KEEL_OK, 1, 5);
  keel_event *waiting = start_receive(pair.b, 1, case_memory(5), 5);
  assert_status(keel_event_wait(waiting, A_MOMENT), KEEL_TIMEOUT);
  drop(probe);
  assert_envelope(waiting, KEEL_OK, 1, 5);
}

/* Cuts `bytes` of a tensor into pieces, some empty, that run backwards through it. Gives their count. */
static size_t cut_backwards(keel_piece *pieces, keel_tensor *tensor, int64_t bytes, int64_t longest, uint64_t random) {
  size_t count = 0;
  for (int64_t end = bytes; end > 0; end -= pieces[count++].bytes) {
    const int64_t length = (int64_t)(next_random(&random) % longest);
    pieces[count] = (keel_piece){tensor, NULL, length < end ? end - length : 0, length < end ? length : end};
  }
  return count;
}

static unsigned char *joined(const keel_piece *pieces, size_t count, int64_t bytes) {
  unsigned char *all = case_memory(bytes), *next = all;
  for (size_t i = 0; i < count; next += pieces[i++].bytes) {
    memcpy(next, (char *)describe(pieces[i].tensor).memory + pieces[i].offset, pieces[i].bytes);
  }
  return all;
}

static keel_tensor *byte_tensor(keel_device *host, int64_t bytes, bool shareable) {
  keel_tensor *tensor = NULL;
  assert_ok(
      keel_tensor_create(host, KEEL_U8, SHAPE(bytes), (keel_attr[]){int_attr("shareable", 1)}, shareable, &tensor));
  write_pattern(describe(keep_tensor(tensor)).memory, bytes, bytes);
  return tensor;
}

TEST(pieces_are_gathered_and_scattered_however_they_are_cut) {
  const struct pair pair = new_pair(NONE);
  keel_device *host = open_host(1);
  const int64_t cases[][3] = {{30, 5, 9},       {9000, 300, 40},           {MIB, 600, 9000},
                              {MIB, 9000, 700}, {3 * MIB, 50 * MIB, 3000}, {5 * MIB, 3 * MIB, MIB}};
  keel_piece *from = case_memory(KEEL_MAX_PIECES * sizeof *from), *to = case_memory(KEEL_MAX_PIECES * sizeof *to);
  for (size_t i = 0; i < 2 * COUNT(cases); ++i) {
    const int64_t bytes = cases[i / 2][0];
    const size_t from_count = cut_backwards(from, byte_tensor(host, bytes, i % 2), bytes, cases[i / 2][1], i);
    const size_t to_count = cut_backwards(to, byte_tensor(host, bytes + 1, false), bytes, cases[i / 2][2], ~i);
    keel_event *event = NULL;
    assert_ok(keel_link_send(pair.a, i, from, from_count, NULL, NULL));
    assert_ok(keel_link_receive(pair.b, i, KEEL_TAG_EXACT, to, to_count, NULL, &event));
    assert_envelope(keep_event(event), KEEL_OK, i, bytes);
    assert_int_equal(memcmp(joined(from, from_count, bytes), joined(to, to_count, bytes), bytes), 0);
  }
}

TEST(a_strided_tensor_counts_as_its_elements_in_order) {
  const struct pair pair = new_pair(NONE);
  keel_device *host = open_host(1);
  keel_tensor *dense = zeros(host, SHAPE(6)), *target = counting(host, SHAPE(3, 3));
  keel_event *event = NULL;
  assert_ok(keel_link_send(pair.a, 0, PIECES(WHOLE(transposed(counting(host, SHAPE(2, 3))))), NULL, NULL));
  assert_ok(keel_link_receive(pair.b, 0, KEEL_TAG_ANY, PIECES(WHOLE(dense)), NULL, &event));
  assert_ok(keel_event_wait(keep_event(event), PATIENCE));
  assert_floats(dense, FLOATS(0, 3, 1, 4, 2, 5));

  start_send(pair.a, 0, memcpy(case_memory(16), (float[]){-1, -2, -3, -4}, 16), 16);
  assert_ok(keel_link_receive(pair.b, 0, KEEL_TAG_ANY, PIECES(WHOLE(transposed(target))), NULL, &event));
  assert_ok(keel_event_wait(keep_event(event), PATIENCE));
  assert_floats(target, FLOATS(-1, -4, 2, -2, 4, 5, -3, 7, 8));
}

TEST(a_bad_piece_is_refused_by_its_index) {
  const struct pair pair = new_pair(NONE);
  keel_device *host = open_host(1);
  keel_tensor *matrix = counting(host, SHAPE(2, 3));
  const struct {
    keel_piece piece;
    const char *text;
  } cases[] = {
      {{matrix, matrix, 0, 4}, "both"},
      {{NULL, NULL, 0, 4}, "neither"},
      {{NULL, matrix, 0, KEEL_WHOLE_TENSOR}, "bytes"},
      {{matrix, NULL, 4, 21}, "24 bytes"},
      {{matrix, NULL, 25, KEEL_WHOLE_TENSOR}, "24 bytes"},
      {{transposed(matrix), NULL, 0, 4}, "strided"},
      {WHOLE(lend(host, matrix, KEEL_TENSOR_READ_ONLY, new_owner())), "read-only"},
      {WHOLE(view(matrix, SHAPE(4), INTS(0), 0)), "overlap"},
      {WHOLE(new_tensor(open_device("mock", NONE), KEEL_F32, SHAPE(2))), "`queue` must be on mock:0"},
  };
  for (size_t i = 0; i < COUNT(cases); ++i) {
    assert_refused(keel_link_receive(pair.b, 0, 0, PIECES(WHOLE(matrix), cases[i].piece), NULL, NULL), cases[i].text);
    assert_contains(keel_last_error(), "pieces[1]");
  }
  const keel_piece huge = MEMORY(matrix, KEEL_MAX_MESSAGE_BYTES);
  assert_fails(keel_link_send(pair.a, 0, PIECES(huge, huge), NULL, NULL), KEEL_LIMIT_EXCEEDED, "2^48");
  assert_int_equal(link_fact(pair.b, "requests"), 0);
}

TEST(a_slow_receiver_slows_the_sender_and_keeps_within_its_window) {
  const struct pair pair = new_pair(ATTRS(int_attr("window_bytes", MIB)));
  enum { MESSAGES = 400, BYTES = 8000 };
  keel_event *last = NULL;
  for (uint64_t i = 0; i < MESSAGES; ++i) last = send_pattern(pair.a, i, BYTES);
  /* The sender cannot know that the receiver has stopped short of the window, so that is where it settles. */
  await_link_fact(pair.b, "waiting_messages", MIB / (BYTES + 256));
  assert_status(keel_event_wait(last, 10 * A_MOMENT), KEEL_TIMEOUT);
  for (uint64_t i = 0; i < MESSAGES; ++i) {
    assert_in_range(link_fact(pair.b, "waiting_bytes"), 0, MIB);
    expect_pattern(pair.b, i, BYTES);
  }
  assert_ok(keel_event_wait(last, PATIENCE));
}

TEST(a_link_takes_a_bounded_number_of_requests) {
  const struct pair pair = new_pair(NONE);
  for (int i = 0; i < KEEL_MAX_REQUESTS; ++i) assert_ok(keel_link_receive(pair.b, 0, KEEL_TAG_ANY, NONE, NULL, NULL));
  assert_fails(keel_link_receive(pair.b, 0, KEEL_TAG_ANY, NONE, NULL, NULL), KEEL_WOULD_BLOCK, "65536");
  assert_ok(keel_link_send(pair.a, 0, NONE, NULL, NULL));
  await_link_fact(pair.b, "requests", KEEL_MAX_REQUESTS - 1);
  assert_ok(keel_link_receive(pair.b, 0, KEEL_TAG_ANY, NONE, NULL, NULL));
}

TEST(registered_memory_carries_messages_and_may_be_unregistered_while_in_use) {
  const struct pair pair = new_pair(NONE);
  unsigned char *source = pattern(MIB, 3), *target = case_memory(MIB);
  keel_region *from = NULL, *to = NULL;
  assert_ok(keel_link_register(pair.a, &MEMORY(source, MIB), &from));
  assert_ok(keel_link_register(pair.b, &MEMORY(target, MIB), &to));
  keep_region(to);
  assert_int_equal(link_fact(pair.a, "regions"), 1);
  keel_event *sent = start_send(pair.a, 3, source, MIB);
  assert_ok(keel_region_release(from));
  assert_envelope(start_receive(pair.b, 3, target, MIB), KEEL_OK, 3, MIB);
  assert_true(is_pattern(target, MIB, 3));
  assert_ok(keel_event_wait(sent, PATIENCE));
  assert_int_equal(link_fact(pair.a, "regions"), 0);
}

TEST(a_shareable_tensor_is_mapped_once_copied_once_and_unmapped_when_freed) {
  require_shm();
  const struct pair pair = new_pair(NONE);
  keel_tensor *tensor = byte_tensor(open_host(1), MIB, true);
  for (int64_t round = 1; round <= 2; ++round) {
    keel_event *sent = NULL;
    assert_ok(keel_link_send(pair.a, MIB, PIECES(WHOLE(tensor)), NULL, &sent));
    expect_pattern(pair.b, MIB, MIB);
    assert_ok(keel_event_wait(keep_event(sent), PATIENCE));
    assert_int_equal(link_fact(pair.b, "mapped_copy_bytes"), round * MIB);
    assert_int_equal(link_fact(pair.b, "mapped_tensors"), 1);
  }
  keel_event *sent = NULL;
  const struct pair discreet = new_pair(ATTRS(int_attr("single_copy", 0)));
  assert_ok(keel_link_send(discreet.b, MIB, PIECES(WHOLE(tensor)), NULL, &sent));
  expect_pattern(discreet.a, MIB, MIB);
  assert_ok(keel_event_wait(keep_event(sent), PATIENCE));
  assert_int_equal(link_fact(discreet.a, "mapped_tensors") + link_fact(discreet.a, "kernel_copy_bytes"), 0);
  drop(tensor);
  await_link_fact(pair.b, "mapped_tensors", 0);
}

struct caller {
  pthread_t thread;
  struct pair pair;
  uint64_t tag;
  bool passed;
};

static void *exchange_many(void *argument) {
  struct caller *caller = argument;
  unsigned char *source = malloc(LARGE), *target = malloc(LARGE);
  caller->passed = true;
  for (int i = 0; i < 150 && caller->passed; ++i) {
    const int64_t bytes = i % 30 == 0 ? LARGE : i;
    keel_link *from = i % 2 ? caller->pair.a : caller->pair.b, *to = i % 2 ? caller->pair.b : caller->pair.a;
    keel_event *sent = NULL, *received = NULL;
    write_pattern(source, bytes, caller->tag + i);
    const keel_status sending = keel_link_send(from, caller->tag, PIECES(MEMORY(source, bytes)), NULL, &sent);
    const keel_status status =
        keel_link_receive(to, caller->tag, KEEL_TAG_EXACT, PIECES(MEMORY(target, bytes)), NULL, &received);
    caller->passed =
        !finish(status, &received) && !finish(sending, &sent) && is_pattern(target, bytes, caller->tag + i);
  }
  free(source);
  free(target);
  return NULL;
}

TEST(many_threads_use_one_link_at_once) {
  const struct pair pair = new_pair(NONE);
  struct caller callers[4];
  for (size_t i = 0; i < COUNT(callers); ++i) {
    callers[i] = (struct caller){.pair = pair, .tag = i << 32};
    assert_int_equal(pthread_create(&callers[i].thread, NULL, exchange_many, &callers[i]), 0);
  }
  for (size_t i = 0; i < COUNT(callers); ++i) pthread_join(callers[i].thread, NULL);
  for (size_t i = 0; i < COUNT(callers); ++i) assert_true(callers[i].passed);
}

TEST(every_call_is_counted_even_once_small_ones_are_only_sampled) {
  enum { MESSAGES = 1234 };
  const struct pair pair = new_pair(NONE);
  assert_ok(keel_statistics_reset());
  for (int i = 0; i < MESSAGES; ++i) {
    void *scope = open_scope();
    keel_event *sent = send_pattern(pair.a, 1, 8);
    expect_pattern(pair.b, 1, 8);
    assert_ok(keel_event_wait(sent, PATIENCE));
    close_scope(scope);
  }
  send_pattern(pair.a, 1, 8);
  assert_status(keel_event_wait(start_receive(pair.b, 1, case_memory(4), 4), PATIENCE), KEEL_TOO_SMALL);
  keel_facts *facts = NULL;
  assert_ok(keel_statistics(&facts));
  keel_facts *links = nested_facts(keep_facts(facts), "links"), *receives = nested_facts(links, "receive");
  assert_in_range(int_fact(nested_facts(links, "send"), "count"), MESSAGES,
                  MESSAGES + 1); /* The last may be under way. */
  assert_int_equal(int_fact(receives, "count"), MESSAGES + 1);
  assert_int_equal(int_fact(receives, "failures"), 1);
  assert_in_range(int_fact(receives, "p50_ns"), int_fact(receives, "min_ns"), int_fact(receives, "max_ns"));
}
