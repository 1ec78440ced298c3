/* Scenarios of devices, tensors, queues and events. */
#include <unistd.h>

#include "scenario.h"

static void ignore_message(void *user, int32_t level, const char *message) { (void)user, (void)level, (void)message; }

static void count_contexts(void *user, const char *name, int32_t opened) {
  (void)user, (void)name;
  callbacks_due += opened ? 1 : -1;
}

static int32_t carry_on(void *user) {
  (void)user;
  return 0;
}

static void expect_the_usual_memory_in_use(keel_device *device) {
  MAKE(facts, facts, keel_device_facts(device, &facts));
  const keel_attr *entry = NULL;
  size_t count = 0;
  MUST(keel_facts_entries(facts, &entry, &count));
  EXPECT_AS_EVER(&count, sizeof count);
  MUST(keel_facts_find(facts, "memory_bytes", &entry));
  EXPECT_AS_EVER(&entry->integer, sizeof entry->integer); /* Its workspace. */
}

static void use_tensors(void *device) {
  keel_tensor *matrix = some_tensor(device, 0, SHAPE(4, 6));
  MAKE(device, owner, keel_tensor_device(matrix, &owner));
  MAKE(tensor, flat, keel_tensor_reshape(matrix, SHAPE(-1), &flat));
  MAKE(tensor, odd, keel_tensor_slice(flat, 0, 1, INT64_MAX, 2, &odd));
  expect_progression(odd, 1, 2);
  MAKE(tensor, turned, keel_tensor_permute(matrix, INTS(1, 0), &turned));
  MAKE(tensor, column, keel_tensor_view(turned, (const int64_t[]){4}, INTS(6), 2, &column));
  keel_tensor *copy = some_tensor(device, 0, SHAPE(4));
  MUST(keel_tensor_copy(copy, column, NULL, NULL));
  expect_progression(copy, 2, 6);
  keel_tensor *large = some_tensor(device, 0, SHAPE(8192));
  MUST(keel_tensor_fill(large, 7, NULL, NULL));
  expect_progression(large, 7, 0);
}

static void use_a_device(const char *name) {
  MAKE(subscription, log, keel_log_subscribe(KEEL_LOG_DEBUG, ignore_message, NULL, &log));
  MAKE(subscription, news, keel_device_subscribe(count_contexts, NULL, &news));
  keel_device *device = some_device(name, ATTRS(int_attr("memory_budget", 1 << 20)));
  keel_device *second = some_device(name, NONE);
  MUST(keel_device_configure(device, ATTRS(int_attr("priority", 2), text_attr("policy", "share"))));
  MUST(keel_device_set_interrupt(device, carry_on, settle_release, NULL));
  ++callbacks_due;
  int32_t can = 0;
  MUST(keel_device_can_access_peer(device, second, &can));
  MUST(keel_device_enable_peer(device, second));
  MAKE(facts, features, keel_device_profiler_features(device, &features));
  stage(use_tensors, device);
  expect_the_usual_memory_in_use(device);
  MUST(keel_device_close(second, PATIENCE));
}

SCENARIO(tensors_on_the_host) { use_a_device("host"); }

SCENARIO(tensors_on_a_device) { use_a_device("failing"); }

SCENARIO(listing_plugins) {
  MAKE(facts, transports, keel_transport_list(&transports));
  MAKE(facts, drivers, keel_driver_list(&drivers));
  expect_progression(some_tensor(some_device("failing", NONE), 1, SHAPE(2)), 1, 1);
}

struct queues {
  keel_device *device, *host;
  keel_queue *first, *second;
};

static void expect_all_to_end(keel_event *const *events, size_t count) {
  MAKE(watch, watch, keel_watch_create(&watch));
  int32_t descriptor = -1;
  MUST(keel_watch_descriptor(watch, &descriptor));
  for (size_t i = 0; i < count; ++i) MUST(keel_watch_add(watch, events[i], i));
  size_t indices[8], ended = 0;
  MUST(keel_event_wait_some(events, count, PATIENCE, indices, &ended));
  for (size_t i = 0; i < count; ++i) TRY(keel_event_wait(events[i], PATIENCE));
  MAKE(facts, times, keel_event_facts(events[0], &times));
  uint64_t keys[8];
  for (size_t taken = 0; taken < count; taken += ended) MUST(keel_watch_take(watch, keys, COUNT(keys), &ended));
}

static void use_queues(void *argument) {
  const struct queues *all = argument;
  keel_queue *first = all->first, *second = all->second;
  for (int i = 0; i < 2; ++i) {
    keel_queue *queue = i ? second : first;
    MUST(keel_queue_cancel(queue));
    MUST(keel_queue_resume(queue));
    EXPECT(keel_queue_synchronize(queue, PATIENCE) != KEEL_TIMEOUT);
    MUST(keel_queue_reset(queue));
  }
  keel_tensor *source = some_tensor(all->host, 0, SHAPE(64)), *result = some_tensor(all->host, 0, SHAPE(32));
  keel_tensor *x = some_tensor(all->device, 0, SHAPE(32)), *y = some_tensor(all->device, 0, SHAPE(32));
  MAKE(tensor, strided, keel_tensor_slice(source, 0, 0, 64, 2, &strided));
  MAKE(op, add, keel_op_create(all->device, "elementwise", ATTRS(text_attr("op", "add")), &add));

  /* While the queue is suspended nothing runs, so a submission can only be refused. */
  MUST(keel_queue_suspend(first, PATIENCE));
  MUST(keel_tensor_copy(x, strided, first, NULL));
  MUST(keel_tensor_fill(y, 1, first, NULL));
  MAKE(event, dropped, keel_tensor_fill(y, 99, first, &dropped));
  MUST(keel_event_cancel(dropped));
  MAKE(event, added, keel_op_run(add, TENSORS(x, y), TENSORS(y), first, &added));
  MAKE(event, called, keel_queue_callback(first, settle_callback, NULL, &called));
  ++callbacks_due;
  MUST(keel_queue_wait_event(second, added));
  MUST(keel_op_run(add, TENSORS(x, y), TENSORS(y), second, NULL));
  MAKE(event, occupied, keel_queue_occupy(second, settle_callback, NULL, &occupied));
  ++callbacks_due;
  MAKE(event, copied, keel_tensor_copy(result, y, second, &copied));
  MAKE(event, marker, keel_queue_record(second, &marker));
  MUST(keel_queue_resume(first));

  expect_all_to_end(LIST(keel_event *const, added, called, occupied, copied, marker));
  TRY(keel_queue_flush(first, PATIENCE));
  TRY(keel_queue_synchronize(second, PATIENCE));
  expect_progression(result, 1, 4);
  TRY(keel_tensor_fill(x, 3, first, NULL));
  TRY(keel_device_synchronize(all->device, PATIENCE));
  expect_progression(x, 3, 0);
}

static void use_queues_of(keel_device *device) {
  keel_device *host = some_device("host", ATTRS(int_attr("threads", 1)));
  MAKE(queue, first,
       keel_queue_create(device, ATTRS(text_attr("name", "a name that is too long to be inline")), &first));
  MAKE(queue, second, keel_queue_create(device, NONE, &second));
  MUST(keel_queue_configure(second, ATTRS(int_attr("priority", 1))));
  stage(use_queues, &(struct queues){device, host, first, second});
  int32_t answer = 0;
  MUST(keel_queue_should_yield(second, &answer));
  MUST(keel_queue_turn(second, &answer));
  MUST(keel_queue_yield(second, PATIENCE));
  MAKE(facts, facts, keel_queue_facts(first, &facts));

  /* This is left for closing to cancel. */
  MUST(keel_queue_suspend(first, PATIENCE));
  MUST(keel_queue_callback(first, settle_callback, NULL, NULL));
  ++callbacks_due;
  MUST(keel_device_close(device, PATIENCE));
}

SCENARIO(queues_on_the_host) { use_queues_of(some_device("host", ATTRS(int_attr("threads", 2)))); }

SCENARIO(queues_on_a_device) { use_queues_of(some_device("failing", ATTRS(int_attr("block", 1)))); }

SCENARIO(a_domain) {
  keel_device *device = some_device("host", ATTRS(text_attr("domain", "faults"), int_attr("threads", 1)));
  expect_progression(some_tensor(device, 0, SHAPE(8)), 0, 1);
  MUST(keel_domain_steer("faults", getpid(), 0, ATTRS(int_attr("priority", 3)), PATIENCE));
  MAKE(facts, facts, keel_domain_facts("faults", &facts));
  const keel_attr *entry = NULL;
  size_t members = 0;
  MUST(keel_facts_find(facts, "members", &entry));
  MUST(keel_facts_entries(entry->handle, &entry, &members));
  EXPECT(members == 1);
}

static void record_a_trace(const keel_attr *options, size_t count) {
  keel_device *device = some_device("failing", NONE);
  MAKE(queue, queue, keel_queue_create(device, NONE, &queue));
  keel_tensor *tensor = some_tensor(device, 0, SHAPE(8));
  MAKE(trace, trace, keel_trace_create(options, count, &trace));
  MUST(keel_trace_start(trace));
  MUST(keel_range_begin("a range whose name is too long to be inline"));
  MUST(keel_mark("mark"));
  MUST(keel_queue_range_begin(queue, "a range whose name is too long to be inline"));
  TRY(keel_tensor_fill(tensor, 2, queue, NULL));
  TRY(keel_queue_mark(queue, "mark"));
  TRY(keel_queue_range_end(queue));
  TRY(keel_queue_synchronize(queue, PATIENCE));
  MUST(keel_range_end());
  MUST(keel_trace_warm_up(trace));
  expect_progression(tensor, 2, 0);
  MUST(keel_trace_stop(trace));
  MAKE(facts, facts, keel_trace_facts(trace, &facts));
}

SCENARIO(a_trace_in_memory_and_statistics) {
  record_a_trace(ATTRS(int_attr("capacity", 1 << 18)));
  MAKE(facts, statistics, keel_statistics(&statistics));
  MUST(keel_statistics_reset());
}

SCENARIO(a_trace_in_a_folder) {
  record_a_trace(ATTRS(int_attr("capacity", 1 << 18), text_attr("folder", trial_folder)));
  MAKE(trace, loaded, keel_trace_load(trial_folder, &loaded));
  char path[4096];
  snprintf(path, sizeof path, "%s/trace.json", trial_folder);
  MUST(keel_trace_write(loaded, path));
}
