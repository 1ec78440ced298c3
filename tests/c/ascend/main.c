#include <dlfcn.h>

#include "ascend.h"

struct cann cann;
static int64_t rejections, expiries;

void check_rejected(int got, int expected, const char *text) {
  assert_int_equal(got, expected);
  assert_int_equal(cann_double_rejections(), ++rejections);
  assert_contains(cann_double_last_rejection(), text);
}

void assert_expires(int status) {
  assert_int_equal(status, ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
  assert_int_equal(cann_double_live("expired wait"), ++expiries);
}

int64_t failing_turns(void) {
  const char *const setting = getenv("KEEL_TEST_FAILURES");
  return setting ? atoll(setting) : 3;
}

void omit(const char *symbols) {
  set_setting("CANN_DOUBLE_OMIT", symbols);
  reload_library();
}

static char holding;

static void release_hold(void *unused) {
  (void)unused;
  cann_double_hold(0);
}

void hold_streams(void) {
  cann_double_hold(1);
  defer(release_hold, &holding);
}

void let_streams_go(void) { run_deferred(&holding); }

static void reset_device(void *index) { assert_acl(cann.aclrtResetDevice(*(int32_t *)index)); }

void set_device(int32_t index) {
  assert_acl(cann.aclrtSetDevice(index));
  int32_t *kept = NEW(int32_t);
  *kept = index;
  defer(reset_device, kept);
}

keel_device *open_npu(int index) { return open_device(case_text("ascend:%d", index), NONE); }

bool has_fact(keel_facts *facts, const char *name) {
  const keel_attr *fact = NULL;
  return keel_facts_find(facts, name, &fact) == KEEL_OK;
}

keel_tensor *wrap_floats(keel_device *device, void *memory, int64_t count) {
  const keel_tensor_desc desc = {.size = sizeof desc, .dtype = KEEL_F32, .rank = 1, .shape = &count, .memory = memory};
  keel_tensor *tensor = NULL;
  assert_ok(keel_tensor_wrap(device, &desc, NULL, NULL, &tensor));
  return keep_tensor(tensor);
}

keel_event *submit_copy(keel_queue *queue, keel_tensor *target, keel_tensor *source) {
  keel_event *event = NULL;
  assert_ok(keel_tensor_copy(target, source, queue, &event));
  return keep_event(event);
}

static const char *const kinds[] = {"memory",   "pinned",       "stream",        "event",
                                    "context",  "ipc",          "aclprofConfig", "HcclComm",
                                    "HcclConn", "registration", "aclTensor",     "aclOpExecutor"};
static int64_t live_before[COUNT(kinds)];

static void check_the_double_is_content(void *unused) {
  (void)unused;
  if (cann_double_rejections() != rejections) fail_with("CANN would reject %s", cann_double_last_rejection());
  if (cann_double_live("expired wait") != expiries) fail_with("CANN would log an error for a timeout that ran out");
  const int64_t until = now_ns() + 5 * A_SECOND; /* Keel's own threads free what a peer has just let go of. */
  for (size_t i = 0; i < COUNT(kinds); ++i) {
    while (cann_double_live(kinds[i]) != live_before[i] && now_ns() < until) usleep(1000);
    const int64_t left = cann_double_live(kinds[i]) - live_before[i];
    if (left != 0) fail_with("%d of the kind '%s' were not freed", (int)left, kinds[i]);
  }
}

static void set_up(void) {
  rejections = cann_double_rejections();
  expiries = cann_double_live("expired wait");
  for (size_t i = 0; i < COUNT(kinds); ++i) live_before[i] = cann_double_live(kinds[i]);
  defer(check_the_double_is_content, NULL);
}

static void *find_call(const char *name) {
  static const char *const libraries[] = {"ascendcl", "msprofiler", "hccl", "hccd", "nnopbase", "opapi"};
  for (size_t i = 0; i < COUNT(libraries); ++i) {
    char path[sizeof CANN_HOME + 32];
    snprintf(path, sizeof path, CANN_HOME "/lib64/lib%s.so", libraries[i]);
    void *call = dlsym(dlopen(path, RTLD_NOW | RTLD_NODELETE), name);
    if (call) return call;
  }
  abort();
}

int main(void) {
  setenv("ASCEND_HOME_PATH", CANN_HOME, true);
  setenv("CANN_DOUBLE_DEVICES", "7", true);
  setenv("ASCEND_RT_VISIBLE_DEVICES", "1,2,3,5", true);
  unsetenv("KEEL_ASCEND_PATH");
#define FIND(Result, name, parameters, need) *(void **)&cann.name = find_call(#name);
  ALL_CANN_CALLS(FIND)
  if (cann.aclInit(NULL) != ACL_SUCCESS) abort(); /* As torch_npu would have. */
  return run_cases(set_up);
}
