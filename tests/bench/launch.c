/* launch DEVICE: the nanoseconds that a small addition takes through Keel and as a bare OpenCL kernel, interleaved. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <string.h>

#include "small_commands.h"

enum { SIDE = 16, ITEMS = SIDE * SIDE, BATCH = 100, BATCHES = 41, IN_FLIGHT = 16 };

static const char *source =
    "kernel void add(global const float *a, global const float *b, global float *y) {"
    "  y[get_global_id(0)] = a[get_global_id(0)] + b[get_global_id(0)];"
    "}";

static struct command sum;
static keel_queue *queue;
static cl_command_queue bare_queue;
static cl_kernel kernel;
static cl_mem buffers[3];
static cl_event events[IN_FLIGHT];
static size_t next_event;

static void check_opencl(cl_int status) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "OpenCL gave %d\n", status);
  exit(EXIT_FAILURE);
}

static void *handle_of(keel_device *device, const char *name) {
  keel_facts *facts;
  const keel_attr *fact;
  void *handle;
  check(keel_device_facts(device, &facts));
  check(keel_facts_find(facts, name, &fact));
  memcpy((void *)&handle, &fact->integer, sizeof handle);
  keel_facts_release(facts);
  return handle;
}

static void prepare_bare(keel_device *device) {
  cl_context context = handle_of(device, "cl_context");
  cl_device_id id = handle_of(device, "cl_device_id");
  cl_int status;
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
  check_opencl(clBuildProgram(program, 1, &id, NULL, NULL, NULL));
  kernel = clCreateKernel(program, "add", &status);
  bare_queue = clCreateCommandQueue(context, id, 0, &status);
  float zeros[ITEMS] = {0};
  for (int i = 0; i < 3; ++i) buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, &status);
  check_opencl(status);
}

static void enqueue(cl_event *event) {
  const size_t items = ITEMS;
  for (cl_uint i = 0; i < 3; ++i) check_opencl(clSetKernelArg(kernel, i, sizeof(cl_mem), (void *)&buffers[i]));
  check_opencl(clEnqueueNDRangeKernel(bare_queue, kernel, 1, NULL, &items, &items, 0, NULL, event));
}
static void launch_bare(void) { enqueue(NULL); }
static void await_bare(void) { check_opencl(clFinish(bare_queue)); }

/* The least that a library must do which tells of each launch's end and failure. */
static void retire(cl_event *event) {
  if (!*event) return;
  check_opencl(clWaitForEvents(1, event));
  check_opencl(clReleaseEvent(*event));
  *event = NULL;
}
static void launch_with_event(void) {
  cl_event *event = &events[next_event++ % IN_FLIGHT];
  retire(event);
  enqueue(event);
}
static void await_events(void) {
  for (size_t i = 0; i < IN_FLIGHT; ++i) retire(&events[(next_event + i) % IN_FLIGHT]);
}

static void launch_direct(void) { submit(&sum, NULL, NULL); }
static void launch_queued(void) { submit(&sum, queue, NULL); }
static void await_queue(void) { check(keel_queue_synchronize(queue, KEEL_FOREVER)); }
static void nothing(void) {}

static struct way {
  const char *name;
  void (*launch)(void), (*after_each)(void), (*after_all)(void);
  double costs[BATCHES];
} ways[] = {
    {"bare_awaited", launch_bare, await_bare, nothing, {0}},
    {"direct", launch_direct, nothing, nothing, {0}},
    {"queued_awaited", launch_queued, await_queue, nothing, {0}},
    {"bare_stream", launch_bare, nothing, await_bare, {0}},
    {"bare_stream_with_events", launch_with_event, nothing, await_events, {0}},
    {"queued_stream", launch_queued, nothing, await_queue, {0}},
};
enum { WAYS = sizeof ways / sizeof *ways };

int main(int argc, char **argv) {
  if (argc != 2) {
    fputs("usage: launch DEVICE\n", stderr);
    return EXIT_FAILURE;
  }
  const keel_attr add = {.name = "op", .kind = KEEL_ATTR_TEXT, .text = "add"};
  keel_device *device;
  check(keel_device_open(argv[1], NULL, 0, &device));
  check(keel_queue_create(device, NULL, 0, &queue));
  sum = prepare(device, "elementwise", &add, SIDE);
  prepare_bare(device);

  for (int batch = 0; batch < BATCHES; ++batch) {
    for (int turn = 0; turn < WAYS; ++turn) {
      struct way *way = &ways[(batch + turn) % WAYS];
      const double start = now_ns();
      for (int i = 0; i < BATCH; ++i) {
        way->launch();
        way->after_each();
      }
      way->after_all();
      way->costs[batch] = (now_ns() - start) / BATCH;
    }
  }
  for (int i = 0; i < WAYS; ++i) printf("%s\"%s\": %.1f", i ? ", " : "{", ways[i].name, median(ways[i].costs, BATCHES));
  puts("}");

  release(&sum);
  keel_queue_release(queue);
  keel_device_release(device);
  return EXIT_SUCCESS;
}
