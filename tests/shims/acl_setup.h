/* The start of an ordinary ACL program, which knows nothing of Keel. A step is value = term - value, on one float. */
#ifndef TESTS_SHIMS_ACL_SETUP_H
#define TESTS_SHIMS_ACL_SETUP_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../cann/control.h"
#include "vendor/cann/aclnn.h"
#include "vendor/cann/aclop.h"
#include "vendor/cann/runtime.h"

#define DECLARE(Result, name, parameters, need) Result name parameters; /* NOLINT(bugprone-macro-parentheses) */
CANN_ACL_CALLS(DECLARE)
CANN_ACL_PROGRAM_CALLS(DECLARE)
CANN_ACLNN_CALLS(DECLARE)
CANN_ACLOP_CALLS(DECLARE)
CANN_ACLOP_DESCRIPTOR_CALLS(DECLARE)
CANN_DESCRIPTOR_CALLS(DECLARE)

static inline void check_at(aclError status, int line) {
  if (status == ACL_SUCCESS) return;
  fprintf(stderr, "line %d: ACL gave %d: %s\n", line, status, aclGetRecentErrMsg());
  exit(1);
}
#define CHECK(status) check_at(status, __LINE__)

enum { TERMS = 512, SPACING = 8 /* Floats, for aclnn's alignment. */, WORKSPACE_BYTES = 4096 };
enum way { OPERATOR, HOST_INPUT, OPERATOR_V2, ACLNN, ACLNN_BY_HANDLE, WAYS };
static const int64_t one = 1;
static float *terms;
static void *workspace;

static inline float *new_value(void) {
  void *value = NULL;
  CHECK(aclrtMalloc(&value, sizeof(float), ACL_MEM_MALLOC_NORMAL_ONLY));
  CHECK(aclrtMemset(value, sizeof(float), 0, sizeof(float)));
  return value;
}

static inline long read_value(const float *value) {
  float read = 0;
  CHECK(aclrtMemcpy(&read, sizeof read, value, sizeof read, ACL_MEMCPY_DEVICE_TO_HOST));
  return (long)read;
}

static inline void open_device(void) {
  static float numbers[TERMS][SPACING];
  for (int term = 0; term < TERMS; ++term) numbers[term][0] = (float)term;
  CHECK(aclInit(NULL));
  CHECK(aclrtSetDevice(0));
  CHECK(aclrtMalloc((void **)&terms, sizeof numbers, ACL_MEM_MALLOC_NORMAL_ONLY));
  CHECK(aclrtMemcpy(terms, sizeof numbers, numbers, sizeof numbers, ACL_MEMCPY_HOST_TO_DEVICE));
  CHECK(aclrtMalloc(&workspace, WORKSPACE_BYTES, ACL_MEM_MALLOC_NORMAL_ONLY));
}

/* As PyTorch does, it destroys or overwrites all that it gave as soon as the launch has returned. */
static inline aclError step_by_operator(const char *name, enum way way, aclrtStream stream, float *value, long term) {
  static _Thread_local char type[16];
  static _Thread_local float host_term;
  static _Thread_local aclTensorDesc *descs[3];
  static _Thread_local aclDataBuffer *buffers[3];
  snprintf(type, sizeof type, "%s", name);
  host_term = (float)term;
  float *const operands[] = {way == HOST_INPUT ? &host_term : terms + term * SPACING, value, value};
  for (int i = 0; i < 3; ++i) {
    descs[i] = aclCreateTensorDesc(ACL_FLOAT, 1, &one, ACL_FORMAT_ND);
    buffers[i] = aclCreateDataBuffer(operands[i], sizeof(float));
  }
  if (way == HOST_INPUT) CHECK(aclSetTensorPlaceMent(descs[0], ACL_MEMTYPE_HOST));
  aclopAttr *attr = aclopCreateAttr();
  CHECK(aclopSetAttrFloat(attr, "alpha", -1));
  const aclTensorDesc *const *read_descs = (const aclTensorDesc *const *)descs;
  const aclError status =
      way == OPERATOR_V2
          ? aclopCompileAndExecuteV2(type, 2, descs, buffers, 1, descs + 2, buffers + 2, attr, 0, 0, NULL, stream)
          : aclopCompileAndExecute(type, 2, read_descs, (const aclDataBuffer *const *)buffers, 1, read_descs + 2,
                                   buffers + 2, attr, ACL_ENGINE_SYS, ACL_COMPILE_SYS, NULL, stream);
  aclopDestroyAttr(attr);
  for (int i = 0; i < 3; ++i) {
    aclDestroyTensorDesc(descs[i]);
    CHECK(aclDestroyDataBuffer(buffers[i]));
    descs[i] = NULL;
    buffers[i] = NULL;
  }
  type[0] = '?';
  host_term = -1;
  return status;
}

static inline aclError step_by_aclnn(enum way way, aclrtStream stream, float *value, long term) {
  __typeof__(aclnnAdd) *add = way == ACLNN ? aclnnAdd : dlsym(dlopen("libopapi.so", RTLD_LAZY), "aclnnAdd");
  float alpha = -1;
  aclTensor *x = aclCreateTensor(&one, 1, ACL_FLOAT, &one, 0, ACL_FORMAT_ND, &one, 1, terms + term * SPACING);
  aclTensor *y = aclCreateTensor(&one, 1, ACL_FLOAT, &one, 0, ACL_FORMAT_ND, &one, 1, value);
  aclScalar *scalar = aclCreateScalar(&alpha, ACL_FLOAT);
  uint64_t bytes = 0;
  aclOpExecutor *executor = NULL;
  CHECK(aclnnAddGetWorkspaceSize(x, y, scalar, y, &bytes, &executor));
  const aclError status = add(workspace, bytes, executor, stream);
  CHECK(aclDestroyTensor(x));
  CHECK(aclDestroyTensor(y));
  CHECK(aclDestroyScalar(scalar));
  return status;
}

static inline aclError step(enum way way, aclrtStream stream, float *value, long term) {
  return way < ACLNN ? step_by_operator("Axpy", way, stream, value, term) : step_by_aclnn(way, stream, value, term);
}

#endif
