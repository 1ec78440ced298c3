/* A result does not depend on the threads, on the caller's floating-point mode or on who else is running. */
#include <fenv.h>
#ifdef __x86_64__
#include <pmmintrin.h>
#endif

#include "../support/awkward.h"
#include "workload.h"

static struct workload finished_workload(keel_device *host) {
  const struct workload workload = new_workload(host);
  assert_ok(start_workload(&workload, NULL));
  return workload;
}

TEST(the_thread_count_changes_no_bit_on_any_instruction_set) {
  char *rest = NULL;
  char *isas = case_text("%s", text_fact(device_facts(open_host(1)), "isas"));
  for (const char *isa = strtok_r(isas, " ", &rest); isa; isa = strtok_r(NULL, " ", &rest)) {
    const struct workload alone =
        finished_workload(open_device("host", ATTRS(text_attr("isa", isa), int_attr("threads", 1))));
    for (int64_t threads = 2; threads <= 19; threads += 17) { /* The pool counts tiles by eights of threads. */
      printf("%s on %d threads\n", isa, (int)threads);
      const struct workload shared =
          finished_workload(open_device("host", ATTRS(text_attr("isa", isa), int_attr("threads", threads))));
      assert_same_results(&alone, &shared);
    }
  }
}

static void restore_default_mode(void *unused) {
  (void)unused;
  fesetenv(FE_DFL_ENV);
#ifdef __aarch64__
  __builtin_aarch64_set_fpcr(0);
#endif
}

static void round_upward(void) { fesetround(FE_UPWARD); }

static void round_toward_zero(void) { fesetround(FE_TOWARDZERO); }

static void trap_on_exceptions(void) {
  if (feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW) < 0)
    skip_because("this processor cannot trap");
}

static void flush_subnormals(void) {
#ifdef __x86_64__
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  _MM_SET_DENORMALS_ZERO_MODE(_MM_DENORMALS_ZERO_ON);
#elif defined(__aarch64__)
  __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | ARM_ODD_MODES);
#else
  skip_because("the case knows how to flush subnormals only on x86-64 and Arm");
#endif
}

/* Each product raises an exception: subnormal twice, then overflow, invalid and inexact. */
static keel_tensor *awkward_products(keel_device *host) {
  keel_tensor *a = f32_vector(host, FLOATS(0x1p-100F, 0x1p-140F, 0x1p100F, INFINITY, 0.1F));
  keel_tensor *b = f32_vector(host, FLOATS(0x1.000002p-40F, 2, 0x1p100F, 0, 0.7F));
  run(new_op(host, "elementwise", ATTRS(text_attr("op", "mul"))), TENSORS(a, b), TENSORS(a));
  return a;
}

/* Its value is rounded, as the operator is prepared, by code outside any kernel. */
static keel_tensor *awkward_fill(keel_device *host) {
  keel_tensor *x = new_tensor(host, KEEL_F32, SHAPE(3));
  const double values[] = {0.7, 1e-42, 1e300};
  for (int i = 0; i < 3; ++i) assert_ok(keel_tensor_fill(slice(x, 0, i, i + 1, 1), values[i], NULL, NULL));
  return x;
}

/* The least subnormal f16, and infinity. */
static keel_tensor *awkward_halves(keel_device *host) {
  keel_tensor *halves = new_tensor(host, KEEL_F16, SHAPE(2));
  keel_op *cast = new_op(host, "elementwise", ATTRS(text_attr("op", "cast"), text_attr("dtype", "f16")));
  run(cast, TENSORS(f32_vector(host, FLOATS(0x1p-24F, 1e5F))), TENSORS(halves));
  return halves;
}

/* Threads inherit the mode of whoever starts them, so the work in this mode comes first. */
static void check_mode_is_ignored_and_kept(void (*enter_mode)(void)) {
  keel_device *host = open_host(3);
  defer(restore_default_mode, NULL);
  enter_mode();
  femode_t before = {0}, after = {0};
  fegetmode(&before);
  const struct workload in_mode = finished_workload(host), queued = copy_of_workload(host, &in_mode);
  keel_queue *queue = new_queue(host, NONE);
  assert_ok(start_workload(&queued, queue));
  assert_ok(keel_queue_synchronize(queue, PATIENCE));
  keel_tensor *products = awkward_products(host), *filled = awkward_fill(host), *halves = awkward_halves(host);
  fegetmode(&after);
  const int raised = fetestexcept(FE_INVALID | FE_OVERFLOW | FE_UNDERFLOW);
  restore_default_mode(NULL);

#ifdef __x86_64__
  after.__mxcsr = (after.__mxcsr & ~_MM_EXCEPT_MASK) | (before.__mxcsr & _MM_EXCEPT_MASK); /* Flags, not mode. */
#endif
  assert_memory_equal(&before, &after, sizeof before);
  assert_int_equal(raised, 0);
  const struct workload plain = finished_workload(open_host(1));
  assert_same_results(&plain, &in_mode);
  assert_same_results(&plain, &queued);
  assert_floats(slice(products, 0, 0, 3, 1), FLOATS(0x1p-140F, 0x1p-139F, INFINITY));
  assert_same_bits(products, awkward_products(host));
  assert_floats(filled, FLOATS(0.7F, 1e-42F, INFINITY));
  assert_memory_equal(contents(halves), ((uint16_t[]){0x0001, 0x7C00}), 4);
}

TEST(rounding_upward_changes_no_bit) { check_mode_is_ignored_and_kept(round_upward); }

TEST(rounding_toward_zero_changes_no_bit) { check_mode_is_ignored_and_kept(round_toward_zero); }

TEST(flushing_subnormals_changes_no_bit) { check_mode_is_ignored_and_kept(flush_subnormals); }

TEST(a_caller_that_traps_on_exceptions_meets_none) { check_mode_is_ignored_and_kept(trap_on_exceptions); }

struct caller {
  pthread_t thread;
  struct workload workload;
  keel_queue *queue;
  keel_status status;
};

static void *run_repeatedly(void *argument) {
  struct caller *caller = argument;
  for (int i = 0; i < 3 && !caller->status; ++i) caller->status = start_workload(&caller->workload, caller->queue);
  if (caller->queue && !caller->status) caller->status = keel_queue_synchronize(caller->queue, PATIENCE);
  return NULL;
}

TEST(many_threads_and_queues_run_one_operator_at_once) {
  keel_device *host = open_host(3);
  const struct workload original = new_workload(host);
  struct caller callers[6];
  for (int i = 0; i < 6; ++i) {
    keel_queue *queue = i % 2 ? new_queue(host, ATTRS(int_attr("priority", i - 3))) : NULL;
    callers[i] = (struct caller){.workload = copy_of_workload(host, &original), .queue = queue};
  }
  for (int i = 0; i < 6; ++i)
    assert_int_equal(pthread_create(&callers[i].thread, NULL, run_repeatedly, &callers[i]), 0);
  for (int i = 0; i < 6; ++i) assert_int_equal(pthread_join(callers[i].thread, NULL), 0);

  assert_ok(start_workload(&original, NULL));
  for (int i = 0; i < 6; ++i) {
    assert_ok(callers[i].status);
    assert_same_results(&original, &callers[i].workload);
  }
}
