/* Allocating, freeing and mapping, and what outlasts what. */
#include "heap.h"

static int64_t memory_in_use(void) { return int_fact(device_facts(me.device), "memory_bytes"); }

static int blocks_mapped(void) {
  int count = 0;
  for (const char *at = read_file("/proc/self/maps", NULL); (at = strstr(at, "/memfd:keel-tensor")); ++at) ++count;
  return count;
}

RANKS_TEST(each_rank_has_its_own_zeros_and_maps_the_others, 3) {
  keel_tensor *tensor = symmetric(KEEL_F32, SHAPE(2, 3));
  assert_floats(tensor, FLOATS(0, 0, 0, 0, 0, 0));
  assert_int_equal((uintptr_t)address_of(tensor) % sysconf(_SC_PAGESIZE), 0);
  barrier();
  assert_ok(keel_tensor_fill(mapped(next_rank(), slice(tensor, 1, 1, 3, 1)), me.rank + 1, NULL, NULL));
  barrier();
  const float left = (float)previous_rank() + 1;
  assert_floats(tensor, FLOATS(0, left, left, 0, left, left));
  assert_ptr_equal(address_of(mapped(me.rank, tensor)), address_of(tensor));
  barrier();
}

RANKS_TEST(a_tensor_may_be_empty_or_a_scalar, 2) {
  keel_tensor *empty = symmetric(KEEL_F32, SHAPE(3, 0)), *scalar = symmetric(KEEL_I32, NONE);
  keel_tensor *nothing = new_tensor(me.device, KEEL_F32, SHAPE(3, 0));
  assert_ok(keel_heap_put_signal(me.group, next_rank(), empty, nothing, scalar, 0, KEEL_ATOMIC_ADD, 1, NULL, NULL));
  assert_ok(await_count(scalar, 0, 1, PATIENCE));
  assert_ok(keel_heap_free(me.group, empty));
}

RANKS_TEST(allocations_take_no_descriptors, 2) {
  symmetric(KEEL_U8, SHAPE(1));
  const int before = descriptor_count();
  for (int i = 0; i < 20; ++i) symmetric(KEEL_U8, SHAPE(1));
  assert_int_equal(descriptor_count(), before);
  barrier();
}

RANKS_TEST(ranks_that_disagree_on_an_allocation_are_told_the_difference, 3) {
  keel_tensor *tensor = NULL;
  assert_refused(
      keel_heap_allocate(me.group, KEEL_F32, SHAPE(me.rank == 2 ? 3 : 2, me.rank == 2 ? 2 : 3), NONE, &tensor),
      "rank 2 has f32[3,2]");
  assert_contains(keel_last_error(), "has f32[2,3]");
}

RANKS_TEST(ranks_that_free_different_allocations_are_told_so, 2) {
  keel_tensor *tensors[] = {symmetric(KEEL_F32, SHAPE(4)), symmetric(KEEL_F32, SHAPE(4))};
  assert_refused(keel_heap_free(me.group, tensors[me.rank]), "allocation 1");
  assert_contains(keel_last_error(), "allocation 2");
}

RANKS_TEST(one_ranks_lack_of_memory_fails_the_call_on_all_and_nothing_else, 3) {
  keel_tensor *tensor = NULL;
  if (me.rank == 1) assert_ok(keel_device_configure(me.device, ATTRS(int_attr("memory_budget", 5000))));
  assert_fails(keel_heap_allocate(me.group, KEEL_U8, SHAPE(5001), NONE, &tensor), KEEL_OUT_OF_MEMORY, "rank 1");
  assert_contains(keel_last_error(), "memory_budget");
  if (me.rank == 1) assert_ok(keel_device_configure(me.device, ATTRS(int_attr("memory_budget", 0))));
  assert_fails(keel_heap_allocate(me.group, KEEL_U8, SHAPE(INT64_C(1) << 47), NONE, &tensor), KEEL_OUT_OF_MEMORY,
               "rank 0");
  assert_int_equal(memory_in_use(), 0);
  assert_int_equal(blocks_mapped(), 0);

  tensor = symmetric(KEEL_I64, SHAPE(1));
  assert_ok(add_to(next_rank(), tensor, 0, NULL));
  assert_ok(await_count(tensor, 0, 1, PATIENCE));
  barrier();
}

RANKS_TEST(a_freed_tensor_is_an_ordinary_one_whose_memory_goes_with_it, 2) {
  keel_tensor *tensor = symmetric(KEEL_F32, SHAPE(2)), *part = slice(tensor, 0, 1, 2, 1);
  keel_tensor *theirs = mapped(next_rank(), tensor);
  assert_int_equal(memory_in_use(), 8);
  assert_ok(keel_tensor_fill(theirs, 7, NULL, NULL));
  assert_ok(keel_heap_free(me.group, part));
  assert_refused(keel_heap_get(me.group, next_rank(), part, part, NULL, NULL), "freed");
  assert_refused(keel_heap_free(me.group, tensor), "freed");
  assert_floats(tensor, FLOATS(7, 7));
  const int64_t before = memory_in_use();
  drop(tensor);
  assert_int_equal(memory_in_use(), before);
  drop(part);
  assert_int_equal(memory_in_use(), before - 8);
  assert_floats(theirs, FLOATS(7, 7));
  drop(theirs);
  assert_int_equal(blocks_mapped(), 0);
}

RANKS_TEST(what_every_rank_has_released_goes_at_the_next_allocation, 2) {
  assert_ok(keel_device_configure(me.device, ATTRS(int_attr("memory_budget", 2500))));
  keel_tensor *kept_by_one = symmetric(KEEL_I64, SHAPE(125));
  if (me.rank == 1) drop(kept_by_one);
  for (int i = 0; i < 4; ++i) drop(symmetric(KEEL_U8, SHAPE(1000)));
  assert_int_equal(memory_in_use(), 2000);
  assert_int_equal(blocks_mapped(), 4);
  if (me.rank == 0) assert_ok(add_to(1, kept_by_one, 124, NULL));
  barrier();
}

RANKS_TEST(tensors_outlast_their_group_and_peers, 2) {
  keel_tensor *tensor = symmetric(KEEL_F32, SHAPE(2)), *theirs = mapped(next_rank(), tensor);
  assert_ok(keel_tensor_fill(tensor, me.rank + 1, NULL, NULL));
  barrier();
  await_stage(0, me.rank);
  if (me.rank == 1) die();
  reach_stage(1);
  assert_fails(keel_group_barrier(me.group, NULL, NULL), KEEL_PEER_LOST, "rank 1");
  drop(me.group);
  assert_floats(tensor, FLOATS(1, 1));
  assert_floats(theirs, FLOATS(2, 2));
  me.group = join_group(me.device, me.name, 0, 1, NONE);
  assert_refused(keel_heap_put(me.group, 0, tensor, theirs, NULL, NULL), "whose group has gone");
}

static int32_t victim;
static useconds_t victims_life_us;

static void *die_later(void *unused) {
  (void)unused;
  usleep(victims_life_us);
  die();
}

static void allocate_until_a_death(void) {
  pthread_t killer;
  reach_stage(1);
  for (int32_t rank = 0; rank < me.size; ++rank) await_stage(rank, 1);
  if (me.rank == victim) assert_int_equal(pthread_create(&killer, NULL, die_later, NULL), 0);
  keel_status status = KEEL_OK;
  while (status == KEEL_OK) {
    keel_tensor *tensor = NULL;
    status = keel_heap_allocate(me.group, KEEL_U8, SHAPE(5000), NONE, &tensor);
    if (status == KEEL_OK) status = keel_heap_free(me.group, tensor);
    keel_tensor_release(tensor);
  }
  assert_fails(status, KEEL_PEER_LOST, case_text("rank %d died", victim));
  drop(me.group);
  assert_int_equal(memory_in_use(), 0);
  assert_int_equal(blocks_mapped(), 0);

  me.rank -= me.rank > victim;
  me.group = join_group(me.device, me.name, me.rank, --me.size, NONE);
  keel_tensor *signals = symmetric(KEEL_I64, SHAPE(1));
  assert_ok(add_to(next_rank(), signals, 0, NULL));
  assert_ok(await_count(signals, 0, 1, PATIENCE));
  barrier();
}

TEST(a_death_at_any_step_of_an_allocation_leaves_nothing_and_the_others_start_again) {
  for (int round = 0; round < 9; ++round) {
    victim = round % 3;
    victims_life_us = 1000 + (round * 170);
    run_ranks(3, allocate_until_a_death);
  }
}

RANKS_TEST(commands_hold_what_they_use, 2) {
  keel_tensor *inbox = symmetric(KEEL_F32, SHAPE(2)), *signals = symmetric(KEEL_I64, SHAPE(1));
  keel_tensor *source = f32_vector(me.device, FLOATS(1, 2)), *result = zeros(me.device, SHAPE(2));
  keel_queue *queue = new_queue(me.device, NONE);
  assert_ok(keel_queue_suspend(queue, PATIENCE));
  assert_ok(keel_heap_put_signal(me.group, next_rank(), inbox, source, signals, 0, KEEL_ATOMIC_SET, 1, queue, NULL));
  submit_wait(queue, signals, 0, 1, PATIENCE);
  assert_ok(keel_heap_get(me.group, me.rank, result, inbox, queue, NULL));
  assert_ok(keel_group_barrier(me.group, queue, NULL));
  keel_event *end = record(queue);
  void *const handles[] = {me.group, inbox, signals, source, queue};
  for (size_t i = 0; i < COUNT(handles); ++i) drop(handles[i]);
  assert_ok(keel_event_wait(end, PATIENCE));
  assert_floats(result, FLOATS(1, 2));
}

RANKS_TEST(each_group_has_a_heap_of_its_own, 4) {
  keel_group *whole = me.group, *half = NULL;
  keel_tensor *of_whole = symmetric(KEEL_I64, SHAPE(1));
  assert_ok(keel_group_split(whole, me.rank % 2, -me.rank, &half));
  me.group = keep_group(half);
  keel_tensor *of_half = symmetric(KEEL_I64, SHAPE(1));
  assert_refused(add_to(0, of_whole, 0, NULL), "another group's");
  assert_ok(add_to(0, of_half, 0, NULL));
  barrier();
  assert_int_equal(*(int64_t *)address_of(of_half), me.rank >= 2 ? 2 : 0);
}

RANKS_TEST(memory_that_is_wrapped_again_is_still_symmetric, 2) {
  keel_tensor *tensor = symmetric(KEEL_F32, SHAPE(4)), *wrapped = NULL, *too_long = NULL;
  keel_tensor_desc desc = {.size = sizeof desc,
                           .dtype = KEEL_F32,
                           .rank = 1,
                           .shape = (int64_t[]){2},
                           .strides = (int64_t[]){-2},
                           .memory = (float *)address_of(tensor) + 3};
  assert_ok(keel_tensor_wrap(me.device, &desc, NULL, NULL, &wrapped));
  keel_tensor *source = f32_vector(me.device, FLOATS(1, 2));
  assert_ok(keel_heap_put(me.group, next_rank(), keep_tensor(wrapped), source, NULL, NULL));
  barrier();
  assert_floats(tensor, FLOATS(0, 2, 0, 1));

  desc.strides = NULL;
  assert_ok(keel_tensor_wrap(me.device, &desc, NULL, NULL, &too_long));
  assert_refused(keel_heap_put(me.group, next_rank(), keep_tensor(too_long), source, NULL, NULL), "elsewhere");
  assert_refused(keel_heap_put(me.group, 0, mapped(next_rank(), wrapped), source, NULL, NULL), "a peer's");
  barrier();
}

static int read_last(void *floats) { return (int)((float *)floats)[1]; }

RANKS_TEST(a_forked_child_can_read_a_peers_tensor, 2) {
  keel_tensor *tensor = symmetric(KEEL_F32, SHAPE(2));
  assert_ok(keel_tensor_fill(tensor, 5, NULL, NULL));
  barrier();
  assert_int_equal(in_child(read_last, address_of(mapped(next_rank(), tensor))), 5);
  barrier();
}

RANKS_TEST(other_devices_have_no_heap, 1) {
  keel_device *mock = open_device("mock:0", NONE);
  keel_tensor *tensor = symmetric(KEEL_F32, SHAPE(2)), *none = NULL;
  assert_fails(keel_heap_put(me.group, 0, tensor, zeros(mock, SHAPE(2)), NULL, NULL), KEEL_UNSUPPORTED, "source");
  assert_refused(keel_heap_put(me.group, 0, tensor, tensor, new_queue(mock, NONE), NULL), "queue");
  assert_fails(keel_heap_allocate(join_group(mock, me.name, 0, 1, NONE), KEEL_F32, SHAPE(2), NONE, &none),
               KEEL_UNSUPPORTED, "mock:0");
}
