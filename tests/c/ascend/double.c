/* The double itself: were it lenient, the other cases would prove little. */
#include <errno.h>
#include <sys/syscall.h>

#include "ascend.h"

static void *device_memory(size_t bytes) {
  void *memory = NULL;
  assert_acl(cann.aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST));
  return memory;
}

TEST(the_double_wants_a_thread_in_the_right_context) {
  void *memory = NULL;
  aclrtStream stream = NULL;
  assert_rejected(cann.aclrtMalloc(&memory, 4, 0), ACL_ERROR_RT_CONTEXT_NULL, "no context");
  set_device(0);
  assert_acl(cann.aclrtCreateStream(&stream));
  memory = device_memory(4);
  set_device(1);
  assert_rejected(cann.aclrtSynchronizeStream(stream), ACL_ERROR_RT_STREAM_CONTEXT, "another context");
  assert_rejected(cann.aclrtMemset(memory, 4, 0, 4), ACL_ERROR_RT_PARAM_INVALID, "peer access");
  assert_contains(cann.aclGetRecentErrMsg(), "aclrtMemset");
  assert_null(cann.aclGetRecentErrMsg());
  assert_acl(cann.aclrtFree(memory));
}

TEST(the_doubles_device_memory_is_out_of_the_hosts_reach) {
  set_device(0);
  void *memory = device_memory(4);
  int ends[2];
  assert_int_equal(pipe(ends), 0);
  assert_int_equal(syscall(SYS_write, ends[1], memory, 4), -1);
  assert_int_equal(errno, EFAULT);
  close(ends[0]);
  close(ends[1]);
  assert_rejected(cann.aclrtMemcpy(ends, 4, memory, 4, ACL_MEMCPY_HOST_TO_HOST), ACL_ERROR_RT_PARAM_INVALID,
                  "kind of copy");
  assert_rejected(cann.aclrtMemcpy(ends, 8, memory, 8, ACL_MEMCPY_DEVICE_TO_HOST), ACL_ERROR_RT_PARAM_INVALID,
                  "not within");
  assert_acl(cann.aclrtFree(memory));
}

TEST(the_doubles_streams_run_later_and_fault_on_freed_memory) {
  set_device(0);
  void *memory = device_memory(4);
  hold_streams();
  assert_acl(cann.aclrtMemsetAsync(memory, 4, 0, 4, NULL));
  assert_expires(cann.aclrtSynchronizeStreamWithTimeout(NULL, 1));
  assert_rejected(cann.aclrtSynchronizeStreamWithTimeout(NULL, 0), ACL_ERROR_RT_PARAM_INVALID, "timeout");
  assert_acl(cann.aclrtFree(memory));
  let_streams_go();
  assert_rejected(cann.aclrtSynchronizeStream(NULL), ACL_ERROR_RT_AICORE_EXCEPTION, "live device memory");
}

TEST(the_double_knows_a_destroyed_handle) {
  set_device(0);
  aclrtEvent event = NULL;
  aclrtStream stream = NULL;
  assert_acl(cann.aclrtCreateEvent(&event));
  assert_acl(cann.aclrtDestroyEvent(event));
  assert_rejected(cann.aclrtRecordEvent(event, NULL), ACL_ERROR_RT_PARAM_INVALID, "not a live one");
  assert_acl(cann.aclrtCreateStream(&stream));
  assert_acl(cann.aclrtDestroyStream(stream));
  assert_rejected(cann.aclrtSynchronizeStream(stream), ACL_ERROR_RT_PARAM_INVALID, "not a live one");

  void *memory = device_memory(4);
  const int64_t one = 1;
  aclTensor *tensor = cann.aclCreateTensor(&one, 1, ACL_FLOAT, &one, 0, ACL_FORMAT_ND, &one, 1, memory);
  assert_acl(cann.aclDestroyTensor(tensor));
  uint64_t bytes = 0;
  aclOpExecutor *executor = NULL;
  assert_rejected(cann.aclnnAbsGetWorkspaceSize(tensor, tensor, &bytes, &executor), ACLNN_ERR_PARAM_INVALID, "");
  assert_acl(cann.aclrtFree(memory));
}

TEST(the_double_admits_only_listed_processes_by_their_host_ids) {
  set_device(0);
  void *memory = device_memory(2 << 20), *imported = NULL;
  char name[65];
  assert_rejected(cann.aclrtIpcMemGetExportKey(memory, 100, name, sizeof name, 0), ACL_ERROR_RT_DRV_INTERNAL_ERROR,
                  "whole pages");
  assert_acl(cann.aclrtIpcMemGetExportKey(memory, 2 << 20, name, sizeof name, 0));
  int32_t pid = getpid();
  assert_acl(cann.aclrtIpcMemSetImportPid(name, &pid, 1));
  assert_rejected(cann.aclrtIpcMemImportByKey(&imported, name, 0), ACL_ERROR_RT_DRV_INTERNAL_ERROR,
                  "not on the memory's list");
  assert_acl(cann.aclrtDeviceGetBareTgid(&pid));
  assert_acl(cann.aclrtIpcMemSetImportPid(name, &pid, 1));
  assert_acl(cann.aclrtIpcMemImportByKey(&imported, name, 0));
  assert_acl(cann.rtIpcCloseMemory(imported));
  assert_rejected(cann.aclrtFree(memory), ACL_ERROR_RT_PARAM_INVALID, "withdrawn");
  assert_acl(cann.aclrtIpcMemClose(name));
  assert_acl(cann.aclrtFree(memory));
}

TEST(the_double_wants_calls_in_order) {
  assert_int_equal(cann.aclInit(NULL), ACL_ERROR_REPEAT_INITIALIZE);
  assert_rejected(cann.aclrtResetDevice(0), ACL_ERROR_RT_CONTEXT_NULL, "has not been set");

  aclprofConfig *config = cann.aclprofCreateConfig(&(uint32_t){0}, 1, ACL_AICORE_NONE, NULL, ACL_PROF_TASK_TIME);
  assert_rejected(cann.aclprofWarmup(config), ACL_ERROR_PROF_NOT_RUN, "aclprofInit must come first");
  const char *folder = temporary_folder();
  assert_acl(cann.aclprofInit(folder, strlen(folder)));
  assert_acl(cann.aclprofStart(config));
  assert_rejected(cann.aclprofWarmup(config), ACL_ERROR_PROF_ALREADY_RUN, "before aclprofStart");
  assert_rejected(cann.aclprofFinalize(), ACL_ERROR_PROF_ALREADY_RUN, "aclprofStop must come first");
  assert_acl(cann.aclprofStop(config) || cann.aclprofDestroyConfig(config) || cann.aclprofFinalize());

  HcclConn connection = NULL;
  assert_acl(cann.HcclRawOpen(&connection));
  assert_rejected(cann.HcclRawConnect(connection, &(HcclAddr){0}), HCCL_E_PTR, "HcclRawBind must come first");
  assert_acl(cann.HcclRawClose(connection));
}
