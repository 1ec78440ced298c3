/* The start of an ordinary OpenCL program, which knows nothing of Keel. */
#ifndef TESTS_SHIMS_OPENCL_SETUP_H
#define TESTS_SHIMS_OPENCL_SETUP_H

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { NO_DEVICE = 77 };

static cl_device_id device;
static cl_context context;
static cl_int error;

static inline void check_at(cl_int status, int line) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "line %d: OpenCL gave %d\n", line, status);
  exit(1);
}
#define CHECK(status) check_at(status, __LINE__)

/* Opens the first CPU device. */
static inline void open_device(void) {
  cl_platform_id platforms[16];
  cl_uint count = 0;
  clGetPlatformIDs(16, platforms, &count);
  for (cl_uint i = 0; i < count && i < 16 && !device; ++i) {
    clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL);
  }
  if (!device) {
    fputs("there is no OpenCL CPU device, such as that of pocl-opencl-icd\n", stderr);
    exit(NO_DEVICE);
  }
  context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
  CHECK(error);
}

static inline cl_kernel build_kernel(const char *source, const char *name) {
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &error);
  CHECK(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
  cl_kernel kernel = clCreateKernel(program, name, &error);
  CHECK(error);
  CHECK(clReleaseProgram(program));
  return kernel;
}

static inline cl_command_queue new_queue(cl_command_queue_properties properties) {
  const cl_queue_properties list[] = {CL_QUEUE_PROPERTIES, properties, 0};
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, list, &error);
  CHECK(error);
  return queue;
}

#endif
