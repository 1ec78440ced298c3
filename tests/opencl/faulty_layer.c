/*
 * An OpenCL layer that makes a sound device misbehave. Each call looks at FAULTY_OPENCL, so a test can change it.
 *
 *   CALL=STATUS   that call gives the status and does nothing
 *   events=STATUS every command is said to have ended so
 *   hoard         no buffer is freed
 *   embedded      the device is said to have no infinities
 *   gpu           the device is said to be a GPU with priority hints and no f64, and each hint is printed
 *   hollow        no kernel is compiled or run
 *
 * FAULTY_OPENCL_PRELUDE goes before each program's source, and the folder FAULTY_OPENCL_SOURCES gets a copy of each.
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <linux/limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cl_icd_dispatch next, own;

static const char *setting_of(const char *name) {
  const char *const faults = getenv("FAULTY_OPENCL");
  const char *const found = faults ? strstr(faults, name) : NULL;
  return found ? found + strlen(name) : NULL;
}

static cl_int fault_of(const char *name) {
  const char *const rest = setting_of(name);
  return rest && *rest == '=' ? (cl_int)strtol(rest + 1, NULL, 10) : CL_SUCCESS;
}

#define MAY_FAIL(call, parameters, arguments) \
  static cl_int faulty_##call parameters { return fault_of(#call) ? fault_of(#call) : next.call arguments; }
MAY_FAIL(clFlush, (cl_command_queue queue), (queue))
MAY_FAIL(clWaitForEvents, (cl_uint count, const cl_event *events), (count, events))
MAY_FAIL(clEnqueueMigrateMemObjects,
         (cl_command_queue queue, cl_uint count, const cl_mem *objects, cl_mem_migration_flags flags, cl_uint waits,
          const cl_event *awaited, cl_event *event),
         (queue, count, objects, flags, waits, awaited, event))

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *first, const size_t *all,
                     const size_t *group, cl_uint waits, const cl_event *awaited, cl_event *event) {
  const cl_int status = fault_of("clEnqueueNDRangeKernel");
  if (status) return status;
  if (setting_of("hollow")) return next.clEnqueueMarkerWithWaitList(queue, waits, awaited, event);
  return next.clEnqueueNDRangeKernel(queue, kernel, rank, first, all, group, waits, awaited, event);
}

static cl_kernel kernel_from(cl_program program, const char *name, cl_int *status) {
  return next.clCreateKernel(program, setting_of("hollow") ? "hollow" : name, status);
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
  return setting_of("hollow") ? CL_SUCCESS : next.clSetKernelArg(kernel, index, size, value);
}

static cl_int release_buffer(cl_mem buffer) {
  return setting_of("hoard") ? CL_SUCCESS : next.clReleaseMemObject(buffer);
}

static cl_int answer(const void *fact, size_t size, void *value, size_t *out_size) {
  if (value) memcpy(value, fact, size);
  if (out_size) *out_size = size;
  return CL_SUCCESS;
}

static cl_int event_info(cl_event event, cl_event_info name, size_t room, void *value, size_t *out_size) {
  const cl_int status = fault_of("events");
  if (!status || name != CL_EVENT_COMMAND_EXECUTION_STATUS)
    return next.clGetEventInfo(event, name, room, value, out_size);
  next.clWaitForEvents(1, &event);
  return answer(&status, sizeof status, value, out_size);
}

static void keep_copy(const char *folder, const char *source) {
  static int count;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%d.cl", folder, count++);
  FILE *const file = fopen(path, "w");
  if (!file || fputs(source, file) == EOF || fclose(file) != 0) abort();
}

/* Keel gives one text, which is terminated. */
static cl_program program_from(cl_context context, cl_uint count, const char **texts, const size_t *lengths,
                               cl_int *status) {
  if (count != 1 || lengths) abort();
  const char *const prelude = getenv("FAULTY_OPENCL_PRELUDE"), *const folder = getenv("FAULTY_OPENCL_SOURCES");
  if (folder) keep_copy(folder, texts[0]);
  const char *all[] = {prelude, "\n", setting_of("hollow") ? "kernel void hollow(void) {}" : texts[0]};
  return next.clCreateProgramWithSource(context, prelude ? 3 : 1, prelude ? all : all + 2, NULL, status);
}

static cl_int device_info(cl_device_id device, cl_device_info name, size_t room, void *value, size_t *out_size) {
  static const char extensions[] = "cl_khr_priority_hints";
  const cl_device_type type = CL_DEVICE_TYPE_GPU;
  const cl_device_fp_config floats = CL_FP_ROUND_TO_NEAREST;
  if (setting_of("embedded") && name == CL_DEVICE_SINGLE_FP_CONFIG)
    return answer(&floats, sizeof floats, value, out_size);
  if (setting_of("gpu") && name == CL_DEVICE_TYPE) return answer(&type, sizeof type, value, out_size);
  if (setting_of("gpu") && name == CL_DEVICE_EXTENSIONS) return answer(extensions, sizeof extensions, value, out_size);
  return next.clGetDeviceInfo(device, name, room, value, out_size);
}

static cl_command_queue queue_with(cl_context context, cl_device_id device, const cl_queue_properties *properties,
                                   cl_int *status) {
  cl_queue_properties others[] = {CL_QUEUE_PROPERTIES, 0, 0};
  for (const cl_queue_properties *pair = properties; pair && pair[0]; pair += 2) {
    if (pair[0] == CL_QUEUE_PROPERTIES) others[1] = pair[1];
    if (pair[0] == CL_QUEUE_PRIORITY_KHR) fputs(pair[1] == CL_QUEUE_PRIORITY_HIGH_KHR ? "high\n" : "low\n", stderr);
  }
  return next.clCreateCommandQueueWithProperties(context, device, others, status);
}

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                      size_t *param_value_size_ret) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (param_name != CL_LAYER_API_VERSION || (param_value && param_value_size < sizeof version)) return CL_INVALID_VALUE;
  return answer(&version, sizeof version, param_value, param_value_size_ret);
}

cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch, cl_uint *num_entries_ret,
                   const cl_icd_dispatch **layer_dispatch_ret) {
  const cl_uint known = sizeof next / sizeof(void *);
  *num_entries_ret = num_entries < known ? num_entries : known;
  memcpy(&next, target_dispatch, *num_entries_ret * sizeof(void *));
  own.clFlush = faulty_clFlush;
  own.clWaitForEvents = faulty_clWaitForEvents;
  own.clEnqueueMigrateMemObjects = faulty_clEnqueueMigrateMemObjects;
  own.clEnqueueNDRangeKernel = launch;
  own.clCreateKernel = kernel_from;
  own.clSetKernelArg = set_argument;
  own.clReleaseMemObject = release_buffer;
  own.clGetEventInfo = event_info;
  own.clCreateProgramWithSource = program_from;
  own.clGetDeviceInfo = device_info;
  own.clCreateCommandQueueWithProperties = queue_with;
  *layer_dispatch_ret = &own;
  return CL_SUCCESS;
}
