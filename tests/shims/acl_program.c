/* An ACL program for the shim to schedule. With an argument it prints a transcript, and otherwise it is a puppet. */
#include <pthread.h>

#include "acl_setup.h"
#include "puppet.h"

static aclrtContext context;
static aclrtStream own_stream, other_stream;
static float *own_value, *pinned;
static aclrtEvent event;

static void steps(enum way way, aclrtStream stream, float *value, long count) {
  for (long term = 1; term <= count; ++term) CHECK(step(way, stream, value, term));
}

static long settled(aclrtStream stream, const float *value) {
  CHECK(aclrtSynchronizeStream(stream));
  return read_value(value);
}

static aclError copy(void *target, const void *source, aclrtMemcpyKind kind, aclrtStream stream) {
  return aclrtMemcpyAsync(target, sizeof(float), source, sizeof(float), kind, stream);
}

/* With the device stalled, a shim has to hold all but the first few of these. */
static void backlog(aclrtStream stream, float *value, long count) {
  cann_double_hold(1);
  steps(OPERATOR, stream, value, count);
}

static void every_way(const char *label, aclrtStream stream) {
  float *value = new_value();
  for (long term = 1; term <= 300; ++term) CHECK(step(term / 7 % WAYS, stream, value, term));
  printf("%s: %ld\n", label, settled(stream, value));
}

static void copies(void) {
  float *value = new_value(), *second = new_value(), unpinned = -1;
  backlog(own_stream, value, 101);
  CHECK(copy(second, value, ACL_MEMCPY_DEVICE_TO_DEVICE, own_stream));
  CHECK(aclrtMemsetAsync(value, sizeof(float), 0, sizeof(float), own_stream));
  CHECK(copy(pinned, second, ACL_MEMCPY_DEVICE_TO_HOST, own_stream));
  CHECK(step(HOST_INPUT, own_stream, value, 9));
  cann_double_hold(0);
  CHECK(copy(&unpinned, value, ACL_MEMCPY_DEVICE_TO_HOST, own_stream));
  printf("copies: %g %g\n", *pinned, unpinned);
}

/* One event goes to and fro, so each wait has to bind to the record just before it. */
static void events(void) {
  float *value = new_value();
  const aclrtStream streams[] = {own_stream, other_stream};
  cann_double_hold(1);
  for (long term = 1; term <= 100; ++term) {
    CHECK(step(OPERATOR, streams[term % 2], value, term));
    CHECK(aclrtRecordEvent(event, streams[term % 2]));
    CHECK(aclrtStreamWaitEvent(streams[1 - term % 2], event));
  }
  cann_double_hold(0);
  CHECK(aclrtSynchronizeEvent(event));
  printf("between two streams: %ld\n", read_value(value));
}

static void do_nothing(void *unused) { (void)unused; }

static void unscheduled(void) {
  float *value = new_value();
  const int64_t before = cann_double_calls("aclopCompileAndExecute");
  backlog(own_stream, value, 200);
  cann_double_hold(0);
  CHECK(aclrtLaunchHostFunc(own_stream, do_nothing, NULL));
  printf("launches before a host function: %ld", (long)(cann_double_calls("aclopCompileAndExecute") - before));
  printf(" %ld\n", settled(own_stream, value));
}

/* Whatever goes into it becomes part of a model, so a shim must add nothing. */
static void persistent_stream(void) {
  aclrtStream stream = NULL;
  CHECK(aclrtCreateStreamWithConfig(&stream, 0, ACL_STREAM_PERSISTENT));
  const int64_t before = cann_double_calls("aclrtRecordEvent");
  CHECK(aclrtMemcpy2dAsync(workspace, 4, terms, 4, 4, 1, ACL_MEMCPY_DEVICE_TO_DEVICE, stream));
  printf("events in a model: %ld\n", (long)(cann_double_calls("aclrtRecordEvent") - before));
  CHECK(aclrtDestroyStream(stream));
}

static void *without_context(void *value) {
  printf(" %d", step(OPERATOR, own_stream, value, 1));
  return NULL;
}

static void mistakes(void) {
  float *value = new_value();
  pthread_t thread;
  aclrtContext other = NULL;
  backlog(own_stream, value, 100);
  printf("mistakes: %d", aclrtSynchronizeStreamWithTimeout(own_stream, 0));
  printf(" %d", aclrtRecordEvent(NULL, own_stream));
  printf(" %d", aclDestroyDataBuffer(NULL));
  cann_double_hold(0);
  printf(" %d", step_by_operator("Misspelt", OPERATOR, own_stream, value, 1));
  printf(" %d", aclrtMemcpyAsync(value, 1, terms, 4, ACL_MEMCPY_DEVICE_TO_DEVICE, own_stream));
  printf(" %d", aclopCompileAndExecute("Axpy", 2, NULL, NULL, 1, NULL, NULL, NULL, 0, 0, NULL, own_stream));
  printf(" %d", aclnnAdd(NULL, 0, NULL, own_stream));
  pthread_create(&thread, NULL, without_context, value);
  pthread_join(thread, NULL);
  CHECK(aclrtCreateContext(&other, 1));
  printf(" %d", step(OPERATOR, own_stream, value, 1));
  CHECK(aclrtDestroyContext(other));
  CHECK(aclrtSetCurrentContext(context));
  printf("\nafter the mistakes: %ld\n", settled(own_stream, value));
  printf("a missing call: %d", dlsym(dlopen("libopapi.so", RTLD_LAZY), "aclnnNoSuchThing") == NULL);
  printf(" %d\n", dlerror() != NULL);
}

static void *work_beside(void *value) {
  aclrtStream stream = NULL;
  CHECK(aclrtSetDevice(0));
  CHECK(aclrtCreateStream(&stream));
  for (long term = 1; term <= 200; ++term) CHECK(step(term % 3 ? OPERATOR : OPERATOR_V2, stream, value, term));
  CHECK(aclrtSynchronizeStream(stream));
  CHECK(aclrtDestroyStream(stream));
  CHECK(aclrtResetDevice(0));
  return NULL;
}

static void threads(void) {
  pthread_t others[3];
  float *values[3];
  for (int i = 0; i < 3; ++i) pthread_create(&others[i], NULL, work_beside, values[i] = new_value());
  for (int i = 0; i < 3; ++i) pthread_join(others[i], NULL);
  printf("threads: %ld %ld %ld\n", read_value(values[0]), read_value(values[1]), read_value(values[2]));
}

static long count_descriptors(NO_ARGUMENT) {
  return cann_double_live("aclTensorDesc") + cann_double_live("aclDataBuffer") + cann_double_live("aclopAttr");
}

static void transcript(void) {
  every_way("every way", own_stream);
  every_way("the default stream", NULL);
  copies();
  events();
  unscheduled();
  persistent_stream();
  threads();
  printf("rules broken: %ld\n", (long)cann_double_rejections());
  mistakes();
  CHECK(aclrtDestroyEvent(event));
  CHECK(aclrtSynchronizeDevice());
  CHECK(aclrtDestroyStream(own_stream));
  CHECK(aclrtDestroyStream(other_stream));
  CHECK(aclrtResetDevice(0));
  printf("left: %ld %ld\n", count_descriptors(0), (long)cann_double_live("event"));
  CHECK(aclFinalize());
}

static long launch(long count) { return steps(OPERATOR, own_stream, own_value, count), 0; }
static long launch_one(long way) { return step(way, own_stream, own_value, 7); }
static long count_steps(NO_ARGUMENT) {
  return cann_double_calls("aclopCompileAndExecute") + cann_double_calls("aclnnAdd");
}
static long finish(NO_ARGUMENT) { return settled(own_stream, own_value); }
static long block(NO_ARGUMENT) {
  cann_double_hold(1);
  /* Unlike aclrtMemsetAsync(), this is never deferred, so the program has the device when it returns. */
  return aclrtMemcpy2dAsync(workspace, 4, terms, 4, 4, 1, ACL_MEMCPY_DEVICE_TO_DEVICE, own_stream);
}
static long unblock(NO_ARGUMENT) { return cann_double_hold(0), 0; }
static long download(NO_ARGUMENT) { return copy(pinned, own_value, ACL_MEMCPY_DEVICE_TO_HOST, own_stream); }
static long downloaded(NO_ARGUMENT) { return (long)*pinned; }
static long record(NO_ARGUMENT) { return aclrtRecordEvent(event, own_stream); }
static long other_waits(NO_ARGUMENT) { return aclrtStreamWaitEvent(other_stream, event); }
static long destroy_event(NO_ARGUMENT) { return aclrtDestroyEvent(event); }
static long await_stream(long ms) { return aclrtSynchronizeStreamWithTimeout(own_stream, (int32_t)ms); }
static long await_other(long ms) { return aclrtSynchronizeStreamWithTimeout(other_stream, (int32_t)ms); }
static long await_event(long ms) { return aclrtSynchronizeEventWithTimeout(event, (int32_t)ms); }
static long await_device(long ms) { return aclrtSynchronizeDeviceWithTimeout((int32_t)ms); }
static long fail_launch(long status) { return cann_double_fail("aclopCompileAndExecute", (int)status, 0, 1), 0; }
static long rules_broken(NO_ARGUMENT) { return cann_double_rejections(); }

static long misspell(NO_ARGUMENT) { return step_by_operator("Misspelt", HOST_INPUT, own_stream, own_value, 1); }
static long destroy_stream(NO_ARGUMENT) { return aclrtDestroyStream(own_stream); }
static long finalize(NO_ARGUMENT) { return aclFinalize(); }

/* One of further_calls.c, with the stream where a launch has it. */
static long call_named(NO_ARGUMENT) {
  __typeof__(aclnnAdd) *call = dlsym(dlopen(getenv("FURTHER_CALLS"), RTLD_LAZY), argument_text);
  return call(NULL, 0, NULL, own_stream);
}

static long poll_event(NO_ARGUMENT) {
  aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_NOT_READY;
  aclError error = ACL_SUCCESS;
  while (!error && status != ACL_EVENT_RECORDED_STATUS_COMPLETE) error = aclrtQueryEventStatus(event, &status);
  return error;
}

static long poll_stream(NO_ARGUMENT) {
  aclrtStreamStatus status = ACL_STREAM_STATUS_NOT_READY;
  aclError error = ACL_SUCCESS;
  while (!error && status != ACL_STREAM_STATUS_COMPLETE) error = aclrtStreamQuery(own_stream, &status);
  return error;
}

static long is_event_done(NO_ARGUMENT) {
  aclrtEventRecordedStatus status = -1;
  CHECK(aclrtQueryEventStatus(event, &status));
  return status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
}

static long is_stream_done(NO_ARGUMENT) {
  aclrtStreamStatus status = -1;
  CHECK(aclrtStreamQuery(own_stream, &status));
  return status == ACL_STREAM_STATUS_COMPLETE;
}

/* The second launch uses the first one's objects, changed. */
static long reuse_objects(NO_ARGUMENT) {
  const aclTensorDesc *desc = aclCreateTensorDesc(ACL_FLOAT, 1, &one, ACL_FORMAT_ND), *descs[] = {desc, desc};
  aclDataBuffer *term = aclCreateDataBuffer(terms + 3L * SPACING, 4), *value = aclCreateDataBuffer(own_value, 4);
  const aclDataBuffer *inputs[] = {term, value};
  aclopAttr *attr = aclopCreateAttr();
  for (int round = 0; round < 2; ++round) {
    CHECK(aclopCompileAndExecute("Axpy", 2, descs, inputs, 1, descs, &value, attr, 0, 0, NULL, own_stream));
    CHECK(aclopSetAttrFloat(attr, "alpha", 100));
    CHECK(aclUpdateDataBuffer(term, terms + 5L * SPACING, 4));
  }
  return 0;
}

/* It is also built as a library, which another program loads and starts here. */
int run(int wants_transcript) {
  open_device();
  CHECK(aclrtGetCurrentContext(&context));
  CHECK(aclrtCreateStream(&own_stream));
  CHECK(aclrtCreateStreamWithConfig(&other_stream, 3, ACL_STREAM_FAST_LAUNCH));
  CHECK(aclrtCreateEventExWithFlag(&event, ACL_EVENT_SYNC | ACL_EVENT_CAPTURE_STREAM_PROGRESS));
  CHECK(aclrtMallocHost((void **)&pinned, sizeof *pinned));
  *pinned = 0;
  own_value = new_value();
  if (wants_transcript) return transcript(), 0;
  const struct command commands[] = {{"steps", count_steps},  {"descriptors", count_descriptors},
                                     COMMAND(launch),         COMMAND(launch_one),
                                     COMMAND(finish),         COMMAND(block),
                                     COMMAND(unblock),        COMMAND(download),
                                     COMMAND(downloaded),     COMMAND(record),
                                     COMMAND(other_waits),    COMMAND(destroy_event),
                                     COMMAND(await_stream),   COMMAND(await_other),
                                     COMMAND(await_event),    COMMAND(await_device),
                                     COMMAND(fail_launch),    COMMAND(rules_broken),
                                     COMMAND(is_event_done),  COMMAND(is_stream_done),
                                     COMMAND(reuse_objects),  COMMAND(misspell),
                                     COMMAND(destroy_stream), COMMAND(finalize),
                                     COMMAND(call_named),     COMMAND(poll_event),
                                     COMMAND(poll_stream),    {0}};
  return obey_input(commands);
}

int main(int argc, char **argv) { return (void)argv, run(argc > 1); }
