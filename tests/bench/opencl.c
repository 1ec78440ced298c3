/* The OpenCL programs of `scripts/bench shim`. None knows of Keel. Each line of input asks for one measurement. */
#include <sys/prctl.h>
#include <time.h>

#include "../shims/opencl_setup.h"
#include "../shims/puppet.h"

static const char source[] =
    "kernel void churn(global float *x, int rounds) {"
    "  float value = x[get_global_id(0)];"
    "  for (int i = 0; i < rounds; ++i) value = value * 0.5f + 1.0f;"
    "  x[get_global_id(0)] = value;"
    "}";
enum { GROUP = 8, GROUPS_PER_CORE = 32, MOST_JOBS = 10000, MILLISECOND = 1000000 };

static cl_command_queue queue;
static cl_kernel kernel;
static size_t items;

static long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000L * MILLISECOND + now.tv_nsec;
}

static void launch(void) {
  const size_t group = GROUP;
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL));
}

static long set_rounds(long rounds) {
  const cl_int given = (cl_int)rounds;
  return clSetKernelArg(kernel, 1, sizeof given, &given);
}

/* These two give the nanoseconds that each kernel took. */
static long back_to_back(long count) {
  const long start = now_ns();
  for (long i = 0; i < count; ++i) launch();
  CHECK(clFinish(queue));
  return (now_ns() - start) / count;
}

static long one_by_one(long count) {
  const long start = now_ns();
  for (long i = 0; i < count; ++i) back_to_back(1);
  return (now_ns() - start) / count;
}

static long latencies[MOST_JOBS];

/* A kernel after each sleep of 4 to 8 ms. Its latency counts from when it was due, and so includes getting a core. */
static long urgent(long count) {
  static unsigned seed = 1;
  for (long i = 0; i < count && i < MOST_JOBS; ++i) {
    const long due = now_ns() + 4L * MILLISECOND + rand_r(&seed) % (4 * MILLISECOND);
    const struct timespec until = {due / (1000L * MILLISECOND), due % (1000L * MILLISECOND)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    back_to_back(1);
    latencies[i] = now_ns() - due;
  }
  return 0;
}

static long latency(long job) { return latencies[job % MOST_JOBS]; }

int main(void) {
  prctl(PR_SET_TIMERSLACK, 1);
  open_device();
  cl_uint cores = 0;
  CHECK(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof cores, &cores, NULL));
  items = (size_t)cores * GROUPS_PER_CORE * GROUP;
  queue = new_queue(0);
  kernel = build_kernel(source, "churn");
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, items * sizeof(float), NULL, &error);
  const float zero = 0;
  CHECK(clEnqueueFillBuffer(queue, buffer, &zero, sizeof zero, 0, items * sizeof zero, 0, NULL, NULL));
  CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
  CHECK(set_rounds(0));
  back_to_back(1);
  return obey_input((const struct command[]){
      {"rounds", set_rounds}, COMMAND(back_to_back), COMMAND(one_by_one), COMMAND(urgent), COMMAND(latency), {0}});
}
