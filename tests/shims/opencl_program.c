/* An OpenCL program for the shim to schedule. With an argument it prints a transcript, and otherwise it is a puppet. */
#include <pthread.h>
#include <semaphore.h>

#include "opencl_setup.h"
#include "puppet.h"

/* One kernel at one size, since PoCL compiles each anew. Steps do not commute, so a value shows their order. */
static const char source[] =
    "kernel void advance(volatile global uint *cell, uint term) {"
    "  while (term == 0 && cell[2] == 0) {}"
    "  if (term != 0) { cell[0] = cell[0] * 31 + term; cell[1] += 1; }"
    "}";
enum { VALUE, STEPS, RELEASED, WORDS = 32, SPIN = 0 };
static const size_t one = 1;

/* A CPU device works on the host's own words, so the host sees how far it has come without any call. */
struct cell {
  volatile cl_uint *words;
  cl_mem buffer;
  cl_kernel kernel;
};

static cl_program program;

static struct cell new_cell(void) {
  static _Alignas(128) cl_uint memory[32][WORDS];
  static int used;
  cl_uint *words = memory[used++];
  struct cell cell = {words, clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof *memory, words, &error),
                      clCreateKernel(program, "advance", &error)};
  CHECK(clSetKernelArg(cell.kernel, 0, sizeof(cl_mem), &cell.buffer));
  return cell;
}

static void step(cl_command_queue queue, struct cell cell, cl_uint term, cl_event after, cl_event *out_event) {
  CHECK(clSetKernelArg(cell.kernel, 1, sizeof term, &term));
  CHECK(clEnqueueNDRangeKernel(queue, cell.kernel, 1, NULL, &one, &one, !!after, after ? &after : NULL, out_event));
}

static void steps(cl_command_queue queue, struct cell cell, cl_uint count) {
  for (cl_uint term = 1; term <= count; ++term) step(queue, cell, term, NULL, NULL);
}

static void show(const char *label, cl_command_queue queue, struct cell cell) {
  cl_uint value = 0;
  CHECK(clEnqueueReadBuffer(queue, cell.buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
  printf("%s: %u\n", label, value);
}

static cl_int event_fact(cl_event event, cl_event_info name) {
  cl_int value = 0;
  CHECK(clGetEventInfo(event, name, sizeof value, &value, NULL));
  return value;
}

static cl_event user_event(void) { return clCreateUserEvent(context, &error); }

static void order(void) {
  cl_command_queue queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &error);
  const struct cell cell = new_cell(), copy = new_cell();
  const cl_uint seven = 7;
  cl_event last = NULL;
  steps(queue, cell, 2000);
  CHECK(clEnqueueCopyBuffer(queue, cell.buffer, copy.buffer, 0, 0, sizeof seven, 0, NULL, NULL));
  CHECK(clEnqueueFillBuffer(queue, cell.buffer, &seven, sizeof seven, 0, sizeof seven, 0, NULL, NULL));
  step(queue, cell, 5, NULL, &last);
  show("2000 steps", queue, copy);
  show("a step after a fill", queue, cell);
  cl_ulong start = 0, end = 0;
  CHECK(clGetEventProfilingInfo(last, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL));
  CHECK(clGetEventProfilingInfo(last, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
  printf("its event: %#x %d\n", event_fact(last, CL_EVENT_COMMAND_TYPE), 0 < start && start <= end);
}

/* PoCL does not check a kernel's wait list, so none of these is about that. */
static void mistakes(const char *label, cl_command_queue queue, struct cell cell) {
  cl_event before = user_event(), untouched = before;
  const size_t three = 3, two = 2;
  cl_kernel kernel = cell.kernel, unset = clCreateKernel(program, "advance", &error);
  printf("%s: %d", label, clEnqueueNDRangeKernel(NULL, kernel, 1, NULL, &one, &one, 0, NULL, NULL));
  printf(" %d", clEnqueueNDRangeKernel(queue, unset, 1, NULL, &one, &one, 0, NULL, &untouched));
  printf(" %d", clEnqueueNDRangeKernel(queue, kernel, 9, NULL, &one, &one, 0, NULL, NULL));
  printf(" %d", clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &three, &two, 0, NULL, NULL));
  printf(" %d", clEnqueueCopyBuffer(queue, cell.buffer, cell.buffer, 0, 4, 8, 0, NULL, NULL));
  printf(" %d", clEnqueueCopyBufferRect(queue, cell.buffer, cell.buffer, NULL, NULL, NULL, 0, 0, 0, 0, 0, NULL, NULL));
  printf(" %d", clEnqueueFillBuffer(queue, cell.buffer, &one, 4, 0, 4096, 0, NULL, NULL));
  printf(" %d", clEnqueueBarrierWithWaitList(queue, 1, NULL, &untouched));
  printf(" %d\n", untouched == before);
}

static void errors(void) {
  cl_command_queue queue = new_queue(0);
  const struct cell cell = new_cell();
  cl_event go = user_event();
  steps(queue, cell, 1);
  CHECK(clFinish(queue));
  mistakes("mistakes", queue, cell);
  step(queue, cell, 2, go, NULL);
  mistakes("mistakes behind a wait", queue, cell);
  CHECK(clSetUserEventStatus(go, CL_COMPLETE));
  show("after the mistakes", queue, cell);

  cl_event failing = user_event(), first = NULL, second = NULL;
  step(queue, cell, 3, failing, &first);
  step(queue, cell, 4, NULL, &second);
  CHECK(clSetUserEventStatus(failing, -5));
  printf("a failed event: %d", clWaitForEvents(1, &second));
  printf(" %d", event_fact(first, CL_EVENT_COMMAND_EXECUTION_STATUS) < 0);
  printf(" %d\n", clFinish(queue));
  step(queue, cell, 3, NULL, NULL);
  show("after the failure", queue, cell);
}

static void dependencies(void) {
  cl_command_queue queues[] = {new_queue(0), new_queue(0)};
  const struct cell cell = new_cell(), aside = new_cell();
  cl_event go = user_event(), last = NULL;
  CHECK(clEnqueueMarkerWithWaitList(queues[0], 1, &go, NULL));
  steps(queues[0], cell, 1);
  steps(queues[1], aside, 10);
  show("beside a queue that waits", queues[1], aside);
  CHECK(clEnqueueMarker(queues[0], &last));
  for (cl_uint term = 2; term <= 100; ++term) step(queues[term % 2], cell, term, last, &last);
  CHECK(clSetUserEventStatus(go, CL_COMPLETE));
  show("between two queues", queues[0], cell);
}

static void out_of_order(void) {
  cl_command_queue queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  const struct cell cell = new_cell();
  cl_event go = user_event(), overtaker = NULL;
  step(queue, cell, 2, go, NULL);
  step(queue, cell, 1, NULL, &overtaker);
  CHECK(clWaitForEvents(1, &overtaker));
  for (cl_uint term = 3; term <= 20; ++term) {
    CHECK(term % 2 ? clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL) : clEnqueueBarrier(queue));
    step(queue, cell, term, NULL, NULL);
  }
  CHECK(clSetUserEventStatus(go, CL_COMPLETE));
  CHECK(clFinish(queue));
  show("out of order", queue, cell);
}

struct chain {
  cl_command_queue queue;
  struct cell cell;
  cl_uint term;
  sem_t ended;
};

static void CL_CALLBACK step_on(cl_event ended, cl_int status, void *user) {
  struct chain *chain = user;
  cl_event event = NULL;
  (void)ended;
  CHECK(status);
  if (chain->term == 50) return (void)sem_post(&chain->ended);
  step(chain->queue, chain->cell, ++chain->term, NULL, &event);
  CHECK(clSetEventCallback(event, CL_COMPLETE, step_on, chain));
}

static void *step_beside(void *chain) {
  steps(((struct chain *)chain)->queue, ((struct chain *)chain)->cell, 500);
  return NULL;
}

static void threads(void) {
  cl_command_queue queue = new_queue(0);
  static struct chain chains[3];
  pthread_t others[2];
  for (int i = 0; i < 3; ++i) chains[i] = (struct chain){.queue = queue, .cell = new_cell()};
  sem_init(&chains[2].ended, 0, 0);
  for (int i = 0; i < 2; ++i) pthread_create(&others[i], NULL, step_beside, &chains[i]);
  step_on(NULL, CL_SUCCESS, &chains[2]);
  sem_wait(&chains[2].ended);
  for (int i = 0; i < 2; ++i) pthread_join(others[i], NULL);
  show("one thread", queue, chains[0].cell);
  show("another thread", queue, chains[1].cell);
  show("from callbacks", queue, chains[2].cell);
}

static void released(void) {
  cl_command_queue queue = new_queue(0);
  const struct cell cell = new_cell();
  cl_event go = user_event(), last = NULL;
  CHECK(clRetainCommandQueue(queue));
  CHECK(clReleaseCommandQueue(queue));
  step(queue, cell, 1, go, NULL);
  step(queue, cell, 2, NULL, &last);
  CHECK(clReleaseKernel(cell.kernel));
  CHECK(clReleaseCommandQueue(queue));
  CHECK(clSetUserEventStatus(go, CL_COMPLETE));
  CHECK(clWaitForEvents(1, &last));
  show("a released queue", new_queue(0), cell);
}

static cl_command_queue own_queue;
static struct cell own_cell;
static cl_event awaited;

static long launch(long count) {
  steps(own_queue, own_cell, count);
  return 0;
}

static long count_steps(NO_ARGUMENT) { return own_cell.words[STEPS]; }

static long finish(NO_ARGUMENT) { return CHECK(clFinish(own_queue)), own_cell.words[VALUE]; }

static long block(NO_ARGUMENT) {
  cl_event event = NULL;
  own_cell.words[RELEASED] = 0;
  step(own_queue, own_cell, SPIN, NULL, &event);
  while (event_fact(event, CL_EVENT_COMMAND_EXECUTION_STATUS) > CL_RUNNING) sched_yield();
  return 0;
}

static long unblock(NO_ARGUMENT) { return own_cell.words[RELEASED] = 1, 0; }

static long await_user(long through_marker) {
  awaited = user_event();
  if (through_marker) CHECK(clEnqueueMarkerWithWaitList(own_queue, 1, &awaited, NULL));
  step(own_queue, own_cell, 1, through_marker ? NULL : awaited, NULL);
  return 0;
}

static long end_wait(NO_ARGUMENT) { return clSetUserEventStatus(awaited, CL_COMPLETE); }

/* As the destructor of a static queue does. It is registered first, so that it runs after the shim's own. */
static void finish_at_exit(void) {
  if (own_queue) printf("%ld\n", finish(0));
}

int main(int argc, char **argv) {
  (void)argv;
  open_device();
  CHECK(clGetKernelInfo(build_kernel(source, "advance"), CL_KERNEL_PROGRAM, sizeof(cl_program), &program, NULL));
  atexit(finish_at_exit);
  if (argc > 1) {
    void (*const parts[])(void) = {order, errors, dependencies, out_of_order, threads, released};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; ++i) parts[i]();
    return 0;
  }
  own_queue = new_queue(0);
  own_cell = new_cell();
  return obey_input((const struct command[]){COMMAND(launch),
                                             {"steps", count_steps},
                                             COMMAND(finish),
                                             COMMAND(block),
                                             COMMAND(unblock),
                                             COMMAND(await_user),
                                             COMMAND(end_wait),
                                             {0}});
}
