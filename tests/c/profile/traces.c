/* Recording traces, safely. */
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "profile.h"

enum { SMALL = 65536 };

int main(void) {
  setenv("KEEL_PLUGIN_PATH", PLUGIN_FOLDER, true);
  return run_cases(NULL);
}

void interrupt_a_graph(keel_device *host, keel_queue *queue) {
  keel_op *chain = compile(increments(40), host, NONE);
  keel_tensor *x = new_tensor(host, KEEL_F32, SHAPE(200000)), *y = new_tensor(host, KEEL_F32, SHAPE(200000));
  assert_ok(keel_tensor_fill(x, 0, NULL, NULL));
  int64_t attempts = 0;
  PATIENTLY_WHILE(queue_fact(queue, "interruptions") == 0) {
    keel_event *done = submit(queue, chain, TENSORS(x), TENSORS(y));
    keel_event_wait(done, 300000 >> attempts++ % 6); /* A fast machine needs a shorter wait. */
    assert_ok(keel_queue_suspend(queue, PATIENCE));
    keel_event_wait(done, A_MOMENT);
    assert_ok(keel_queue_resume(queue));
    assert_ok(keel_event_wait(done, PATIENCE));
  }
  assert_true(queue_fact(queue, "interruptions") > 0);
}

static keel_trace *new_trace(const keel_attr *options, size_t count) {
  keel_trace *trace = NULL;
  assert_ok(keel_trace_create(options, count, &trace));
  return keep_trace(trace);
}

static keel_trace *started(const keel_attr *options, size_t count) {
  keel_trace *trace = new_trace(options, count);
  assert_ok(keel_trace_start(trace));
  return trace;
}

static keel_trace *loaded(const char *folder) {
  keel_trace *trace = NULL;
  assert_ok(keel_trace_load(folder, &trace));
  return keep_trace(trace);
}

static keel_facts *facts_of(keel_trace *trace) {
  keel_facts *facts = NULL;
  assert_ok(keel_trace_facts(trace, &facts));
  return keep_facts(facts);
}

static const char *json_of(keel_trace *trace) {
  const char *path = case_text("%s/trace.json", temporary_folder());
  assert_ok(keel_trace_write(trace, path));
  return read_file(path, NULL);
}

TEST(only_what_happens_between_a_start_and_a_stop_is_recorded) {
  keel_trace *trace = new_trace(ATTRS(int_attr("capacity", SMALL)));
  assert_ok(keel_trace_warm_up(trace));
  for (int i = 0; i < 100; ++i) { /* More often than it has room to begin afresh. */
    assert_ok(keel_mark("before"));
    assert_ok(keel_trace_start(trace));
    assert_ok(keel_trace_start(trace));
    assert_ok(keel_mark("during"));
    assert_ok(keel_trace_stop(trace));
    assert_ok(keel_trace_stop(trace));
  }
  assert_int_equal(int_fact(facts_of(trace), "events"), 100);
  assert_int_equal(int_fact(facts_of(trace), "dropped"), 0);
  assert_null(strstr(json_of(trace), "before"));
}

TEST(a_range_never_takes_the_end_of_another_across_a_stop) {
  keel_trace *trace = started(NONE);
  assert_ok(keel_range_begin("seen"));
  assert_ok(keel_trace_stop(trace));
  assert_ok(keel_range_begin("unseen"));
  assert_ok(keel_trace_start(trace));
  assert_ok(keel_range_end());
  assert_contains(json_of(trace), "\"finished\":false");
}

TEST(up_to_four_traces_record_at_once_each_what_it_asked_for) {
  keel_device *host = open_host(1);
  keel_trace *marks = started(ATTRS(text_attr("record", "marks"))),
             *both = started(ATTRS(text_attr("record", "memory, marks")));
  started(NONE);
  keel_trace *fourth = started(NONE), *fifth = new_trace(NONE);
  assert_fails(keel_trace_start(fifth), KEEL_LIMIT_EXCEEDED, "4 traces");
  drop(fourth);
  assert_ok(keel_trace_start(fifth));
  assert_ok(keel_mark("one"));
  new_tensor(host, KEEL_F32, SHAPE(1));
  assert_int_equal(int_fact(facts_of(marks), "events"), 1);
  assert_int_equal(int_fact(facts_of(both), "events"), 2);
  assert_refused(keel_trace_create(ATTRS(text_attr("record", "kernels")), &fifth), "'kernels'");
}

TEST(what_does_not_fit_is_counted_and_reported) {
  keel_trace *trace = started(ATTRS(int_attr("capacity", SMALL)));
  for (int i = 0; i < 10000; ++i) assert_ok(keel_mark("again"));
  keel_facts *facts = facts_of(trace);
  assert_int_equal(int_fact(facts, "events") + int_fact(facts, "dropped"), 10000);
  assert_int_equal(int_fact(facts, "bytes"), SMALL);
  assert_contains(text_fact(facts, "trouble"), "capacity");
  assert_contains(json_of(trace), case_text("%lld events dropped", (long long)int_fact(facts, "dropped")));
}

TEST(a_step_that_is_interrupted_counts_once) {
  keel_device *host = open_host(1);
  keel_queue *queue = new_queue(host, NONE);
  keel_trace *trace = started(NONE), *without_nodes = started(ATTRS(text_attr("record", "commands")));
  interrupt_a_graph(host, queue);
  keel_facts *steps = nested_facts(nested_facts(nested_facts(facts_of(trace), "operators"), "host"), "elementwise");
  keel_facts *whole = nested_facts(nested_facts(nested_facts(facts_of(without_nodes), "operators"), "host"), "graph");
  assert_int_equal(int_fact(whole, "count"), queue_fact(queue, "completed"));
  assert_int_equal(int_fact(steps, "count"), 40 * int_fact(whole, "count"));
  assert_contains(json_of(trace), "\"preempted\"");
}

TEST(a_long_or_broken_text_is_cut_between_characters_and_stays_json) {
  keel_trace *trace = started(NONE);
  assert_ok(keel_mark(case_text("%01023d\xC3\xA9", 0)));
  assert_ok(keel_mark("\"\\\n\xFF"));
  const char *json = json_of(trace);
  assert_contains(json, case_text("\"%01023d\"", 0));
  assert_contains(json, "\"\\\"\\\\\\n\xEF\xBF\xBD\"");
}

TEST(a_bad_path_is_an_error_that_loses_nothing) {
  keel_trace *trace = started(NONE), *refused = NULL;
  assert_ok(keel_mark("kept"));
  assert_fails(keel_trace_write(trace, "/no/such/folder/trace.json"), KEEL_IO_ERROR, "/no/such/folder");
  assert_fails(keel_trace_create(ATTRS(text_attr("folder", "/no/such/folder")), &refused), KEEL_IO_ERROR,
               "/no/such/folder");
  assert_fails(keel_trace_load("/no/such/folder", &refused), KEEL_IO_ERROR, "/no/such/folder");
  assert_contains(json_of(trace), "\"kept\"");
  assert_status(keel_trace_start(loaded(temporary_folder())), KEEL_INVALID_STATE);
}

static void restore_file_limit(void *limit) { setrlimit(RLIMIT_FSIZE, limit); }

/* A limit on the size of files stands in for a full disk. Passing it would end the process. */
TEST(a_file_that_cannot_grow_drops_events_and_says_why) {
  struct rlimit *before = NEW(struct rlimit);
  getrlimit(RLIMIT_FSIZE, before);
  const char *folder = temporary_folder();
  defer(restore_file_limit, before);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){SMALL, before->rlim_max});
  keel_trace *trace = started(ATTRS(text_attr("folder", folder)));
  const keel_status warmed = keel_trace_warm_up(trace);
  for (int i = 0; i < 10000; ++i) keel_mark("again");
  run_deferred(before);
  assert_int_equal(warmed, KEEL_IO_ERROR);
  keel_facts *facts = facts_of(loaded(folder));
  assert_in_range(int_fact(facts, "events"), 1000, 9999);
  assert_int_equal(int_fact(facts, "events") + int_fact(facts, "dropped"), 10000);
  assert_contains(text_fact(facts, "trouble"), "could not grow: File too large");
}

static int mark_and_die(void *text) {
  keel_range_begin(text);
  for (int i = 0; i < 999; ++i) keel_mark("work");
  return raise(SIGKILL);
}

TEST(processes_that_crash_leave_all_that_they_recorded) {
  const char *folder = temporary_folder();
  set_setting("KEEL_TRACE", folder);
  reload_library();
  assert_ok(keel_mark("parent"));
  assert_int_equal(in_child(mark_and_die, "first child"), 128 + SIGKILL);
  assert_int_equal(in_child(mark_and_die, "second child"), 128 + SIGKILL);
  keel_trace *trace = loaded(folder);
  assert_int_equal(int_fact(facts_of(trace), "processes"), 3);
  assert_int_equal(int_fact(facts_of(trace), "events"), 2001);
  assert_contains(json_of(trace), "\"second child\"");
}

TEST(settings_that_make_no_sense_are_refused_by_name) {
  const char *const settings[][2] = {{"KEEL_TRACE_CAPACITY", "1GB"},
                                     {"KEEL_TRACE_CAPACITY", "12"},
                                     {"KEEL_TRACE_RECORD", "all of it"},
                                     {"KEEL_TRACE", "/no/such/folder"}};
  for (size_t i = 0; i < COUNT(settings); ++i) {
    void *scope = open_scope();
    set_setting("KEEL_TRACE", temporary_folder());
    set_setting(settings[i][0], settings[i][1]);
    reload_library();
    keel_device *refused = NULL;
    assert_ok(keel_mark("harmless"));
    assert_refused(keel_device_open("host", NONE, &refused), settings[i][0]);
    close_scope(scope);
  }
}

static const char *only_file_in(const char *folder) {
  glob_t found;
  assert_int_equal(glob(case_text("%s/*.keeltrace", folder), 0, NULL, &found), 0);
  const char *path = case_text("%s", found.gl_pathv[0]);
  globfree(&found);
  return path;
}

TEST(a_damaged_recording_is_read_or_refused_and_never_a_crash) {
  const char *folder = temporary_folder(), *damaged = temporary_folder(), *output = case_text("%s/out.json", folder);
  keel_trace *trace = started(ATTRS(text_attr("folder", folder)));
  keel_device *host = open_host(1);
  assert_ok(keel_range_begin("outer"));
  run(compile(increments(9), host, NONE), TENSORS(zeros(host, SHAPE(4))), TENSORS(zeros(host, SHAPE(4))));
  drop(trace);
  size_t bytes = 0;
  const char *whole = read_file(only_file_in(folder), &bytes);
  char *copy = case_memory(bytes);
  unsigned seed = 1;
  int refusals = 0;
  for (int trial = 0; trial < 300; ++trial) {
    memcpy(copy, whole, bytes);
    for (int i = 0; i < 3; ++i)
      copy[rand_r(&seed) % 8 ? 8192 + rand_r(&seed) % 2000 : rand_r(&seed) % 128] = (char)rand_r(&seed);
    write_file(damaged, "a.keeltrace", copy, trial % 10 ? bytes : rand_r(&seed) % bytes);
    void *scope = open_scope();
    keel_trace *read = NULL;
    if (keel_trace_load(damaged, &read) == KEEL_OK) {
      facts_of(keep_trace(read));
      if (trial % 5 == 0) assert_ok(keel_trace_write(read, output));
    } else {
      assert_contains(keel_last_error(), "a.keeltrace");
      ++refusals;
    }
    close_scope(scope);
  }
  assert_in_range(refusals, 1, 299);
}

struct worker {
  pthread_t thread;
  keel_op *chain;
  keel_tensor *x, *y;
  keel_queue *queue;
  atomic_bool *over;
  atomic_int rounds;
  _Atomic keel_status status;
};

static void *work(void *user) {
  struct worker *worker = user;
  for (_Atomic keel_status *status = &worker->status; !*worker->over && !*status; ++worker->rounds) {
    *status = keel_range_begin("round") | keel_queue_range_begin(worker->queue, "step");
    *status |= keel_op_run(worker->chain, &worker->x, 1, &worker->y, 1, worker->queue, NULL);
    *status |= keel_queue_range_end(worker->queue) | keel_queue_synchronize(worker->queue, PATIENCE) | keel_range_end();
  }
  return NULL;
}

static void stop_worker(void *user) {
  *((struct worker *)user)->over = true;
  pthread_join(((struct worker *)user)->thread, NULL);
}

TEST(traces_come_and_go_while_other_threads_work) {
  keel_device *devices[] = {open_host(1), open_host(2), open_device("mock", NONE)};
  struct worker *workers = case_memory(COUNT(devices) * sizeof *workers);
  for (size_t i = 0; i < COUNT(devices); ++i) {
    workers[i] = (struct worker){.chain = compile(increments(3), devices[i], NONE),
                                 .x = zeros(devices[i], SHAPE(9)),
                                 .y = zeros(devices[i], SHAPE(9)),
                                 .queue = new_queue(devices[i], NONE),
                                 .over = NEW(atomic_bool)};
    assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    defer(stop_worker, &workers[i]);
  }
  for (int round = 0; round < 30; ++round) {
    void *scope = open_scope();
    keel_trace *trace = started(ATTRS(int_attr("capacity", 4 * SMALL)));
    for (const int before = workers[0].rounds; workers[0].rounds < before + 2 && !workers[0].status;) sched_yield();
    assert_true(int_fact(facts_of(trace), "events") > 0);
    if (round % 10 == 0) json_of(trace);
    assert_ok(keel_statistics_reset());
    close_scope(scope);
  }
  for (size_t i = 0; i < COUNT(devices); ++i) {
    run_deferred(&workers[i]);
    assert_ok(workers[i].status);
  }
}

static keel_facts *features(keel_device *device) {
  keel_facts *facts = NULL;
  assert_ok(keel_device_profiler_features(device, &facts));
  return keep_facts(facts);
}

TEST(a_vendors_profiler_follows_the_traces_and_gets_every_mark) {
  keel_device *mock = open_device("mock", NONE);
  keel_queue *queue = new_queue(mock, NONE);
  assert_int_equal(int_fact(features(mock), "vendor_marks"), 1);
  assert_int_equal(int_fact(features(mock), "vendor_profiler"), 1);
  assert_int_equal(int_fact(features(open_host(1)), "vendor_marks"), 0);
  assert_ok(keel_mark("untraced"));
  keel_trace *first = new_trace(ATTRS(int_attr("capacity", SMALL)));
  assert_ok(keel_trace_warm_up(first));
  assert_ok(keel_trace_start(first));
  keel_trace *second = started(NONE);
  struct gate *gate = hold_queue(queue);
  assert_ok(keel_queue_range_begin(queue, "later"));
  assert_ok(keel_queue_range_end(queue));
  assert_ok(keel_range_begin("now"));
  assert_ok(keel_range_end());
  assert_string_equal(text_fact(features(open_device("mock:1", NONE)), "log"), "start;");
  assert_ok(keel_trace_stop(first));
  open_gate(gate);
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  drop(second);
  assert_string_equal(text_fact(features(mock), "log"),
                      "mark untraced;warm up;start;begin now;end;stream begin later;stream end;stop;");
}

TEST(a_mark_that_a_queue_refuses_is_dropped_and_no_error) {
  keel_queue *full = new_queue(open_host(1), ATTRS(int_attr("depth", 1), int_attr("submit_timeout_ns", 0)));
  hold_queue(full);
  keel_trace *trace = started(NONE);
  assert_ok(keel_queue_mark(full, "lost"));
  assert_int_equal(int_fact(facts_of(trace), "dropped"), 1);
}

static void note_device(void *log, const char *name, int32_t opened) {
  sprintf(strchr(log, '\0'), "%c%s ", opened ? '+' : '-', name);
}

TEST(a_subscriber_hears_of_each_context_once_each_way) {
  char *log = case_memory(200);
  keel_device *before = open_host(1);
  keel_subscription *subscription = NULL;
  assert_ok(keel_device_subscribe(note_device, log, &subscription));
  keep_subscription(subscription);
  keel_device *mock = open_device("mock:1", NONE);
  assert_ok(keel_device_close(before, PATIENCE));
  drop(before);
  drop(mock);
  drop(subscription);
  open_host(1);
  assert_string_equal(log, "+host +mock:1 -host -mock:1 ");
}
