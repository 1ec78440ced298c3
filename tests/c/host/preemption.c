/* Stopping in the middle of one operator. */
#include "workload.h"

#define A_GLIMPSE INT64_C(100000)

enum { LEAST_ROWS = 256, ROWS_PER_THREAD = IS_SANITIZED ? 16 : 128, DEPTH = 512, COLUMNS = IS_SANITIZED ? 512 : 1024 };

/* One linear, with many tiles for each thread. */
struct long_job {
  keel_device *host;
  keel_queue *queue;
  keel_op *op;
  keel_tensor *x, *y, *expected;
  keel_event *event;
  size_t elements; /* Of y. */
};

static struct long_job new_job(int64_t threads) {
  struct long_job job = {.host = open_host(threads)};
  const int64_t rows = LEAST_ROWS + ROWS_PER_THREAD * (int_fact(device_facts(job.host), "threads") - 1);
  job.elements = (size_t)rows * COLUMNS;
  job.queue = new_queue(job.host, NONE);
  job.op = new_op(job.host, "linear", ATTRS(constant_attr("weight", noise(job.host, 1, SHAPE(COLUMNS, DEPTH)))));
  job.x = noise(job.host, 2, SHAPE(rows, DEPTH));
  job.y = new_tensor(job.host, KEEL_F32, SHAPE(rows, COLUMNS));
  job.expected = new_tensor(job.host, KEEL_F32, SHAPE(rows, COLUMNS));
  run(job.op, TENSORS(job.x), TENSORS(job.expected));
  return job;
}

static size_t unwritten(const struct long_job *job) {
  const float *values = describe(job->y).memory;
  size_t count = 0;
  for (size_t i = 0; i < job->elements; ++i) count += isnan(values[i]) != 0;
  return count;
}

/* Leaves the queue suspended, with part of the output written and part not. */
static void stop_part_way(struct long_job *job) {
  PATIENTLY_WHILE(true) {
    assert_ok(keel_tensor_fill(job->y, NAN, NULL, NULL));
    job->event = submit(job->queue, job->op, TENSORS(job->x), TENSORS(job->y));
    for (size_t left = 1; left > 0;) {
      assert_ok(keel_queue_resume(job->queue));
      keel_event_wait(job->event, A_GLIMPSE);
      assert_ok(keel_queue_suspend(job->queue, PATIENCE));
      left = unwritten(job);
      if (left > job->elements / 2 && left < job->elements) return;
    }
    assert_ok(keel_queue_resume(job->queue));
    assert_ok(keel_event_wait(job->event, PATIENCE));
  }
  fail_with("the operator never stopped in its first half");
}

static void check_suspend_and_resume(int64_t threads) {
  struct long_job job = new_job(threads);
  stop_part_way(&job);
  assert_true(queue_fact(job.queue, "interruptions") > 0);

  /* Other work uses the same threads meanwhile, and the suspended work stays where it is. */
  const size_t left = unwritten(&job);
  const struct workload other = new_workload(job.host);
  assert_ok(start_workload(&other, NULL));
  assert_status(keel_event_wait(job.event, A_MOMENT), KEEL_TIMEOUT);
  assert_int_equal(unwritten(&job), left);

  assert_ok(keel_queue_resume(job.queue));
  assert_ok(keel_event_wait(job.event, PATIENCE));
  assert_same_bits(job.y, job.expected);
}

TEST(one_thread_stops_inside_an_operator_and_resumes_to_the_same_bits) { check_suspend_and_resume(1); }

TEST(several_threads_stop_inside_an_operator_and_resume_to_the_same_bits) { check_suspend_and_resume(3); }

TEST(squads_of_threads_stop_inside_an_operator_and_resume_to_the_same_bits) { check_suspend_and_resume(19); }

TEST(an_operator_that_is_cancelled_part_way_does_no_more) {
  struct long_job job = new_job(2);
  stop_part_way(&job);
  const size_t left = unwritten(&job);
  assert_ok(keel_event_cancel(job.event));
  assert_ok(keel_queue_resume(job.queue));
  assert_status(keel_event_wait(job.event, PATIENCE), KEEL_CANCELLED);
  assert_int_equal(unwritten(&job), left);

  assert_ok(keel_event_wait(submit(job.queue, job.op, TENSORS(job.x), TENSORS(job.y)), PATIENCE));
  assert_same_bits(job.y, job.expected);
}

TEST(urgent_work_interrupts_an_operator) {
  struct long_job job = new_job(0); /* Every core, so that nothing can run beside it. */
  keel_queue *urgent = new_queue(job.host, ATTRS(int_attr("priority", 1)));
  keel_tensor *small = zeros(job.host, SHAPE(1));
  /* Nobody waits for the long job, so no timeout can be what interrupts it. */
  PATIENTLY_WHILE(queue_fact(job.queue, "interruptions") == 0) {
    const int64_t completed = queue_fact(job.queue, "completed");
    assert_ok(keel_op_run(job.op, TENSORS(job.x), TENSORS(job.y), job.queue, NULL));
    while (queue_fact(job.queue, "completed") == completed && queue_fact(job.queue, "interruptions") == 0) {
      assert_ok(keel_tensor_fill(small, 1, urgent, NULL));
      assert_ok(keel_queue_synchronize(urgent, PATIENCE));
      sched_yield();
    }
  }
  assert_true(queue_fact(job.queue, "interruptions") > 0);
  assert_ok(keel_queue_synchronize(job.queue, PATIENCE));
  assert_same_bits(job.y, job.expected);
}

TEST(equals_take_turns_inside_an_operator_to_the_same_bits) {
  const struct long_job jobs[] = {new_job(0), new_job(0)};
  PATIENTLY_WHILE(queue_fact(jobs[0].queue, "interruptions") < 2) {
    for (int i = 0; i < (IS_SANITIZED ? 2 : 8); ++i) {
      const struct long_job *job = &jobs[i % 2];
      assert_ok(keel_tensor_fill(job->y, NAN, job->queue, NULL));
      assert_ok(keel_op_run(job->op, TENSORS(job->x), TENSORS(job->y), job->queue, NULL));
    }
    for (size_t i = 0; i < COUNT(jobs); ++i) {
      assert_ok(keel_queue_synchronize(jobs[i].queue, PATIENCE));
      assert_same_bits(jobs[i].y, jobs[i].expected);
    }
  }
  assert_true(queue_fact(jobs[0].queue, "interruptions") >= 2);
}

TEST(a_graph_that_is_stopped_again_and_again_gives_the_same_bits) {
  keel_device *host = open_host(2);
  keel_queue *queue = new_queue(host, NONE);
  const struct workload expected = new_workload(host), stopped = copy_of_workload(host, &expected);
  assert_ok(start_workload(&expected, NULL));
  PATIENTLY_WHILE(queue_fact(queue, "interruptions") < 20) {
    assert_ok(start_workload(&stopped, queue));
    while (keel_queue_synchronize(queue, A_GLIMPSE / 4) == KEEL_TIMEOUT) {
      assert_ok(keel_queue_suspend(queue, PATIENCE));
      assert_ok(keel_queue_resume(queue));
    }
    assert_same_results(&expected, &stopped);
  }
  assert_true(queue_fact(queue, "interruptions") >= 20);
}
