#include "runtime.h"

namespace keel::opencl {

Runtime::Runtime()
    : VendorCalls({"OpenCL", "OpenCL", "libOpenCL.so.1", nullptr, "KEEL_OPENCL_PATH", KEEL_LIBRARY_SYSTEM, nullptr}) {}

// OpenCL has no call that names a status.
Error Runtime::translate(int status) const {
#define KEEL_STATUS(name, ours) \
  case name:                    \
    return { ours, #name }
  switch (status) {
    KEEL_STATUS(CL_MEM_OBJECT_ALLOCATION_FAILURE, KEEL_OUT_OF_MEMORY);
    KEEL_STATUS(CL_OUT_OF_HOST_MEMORY, KEEL_OUT_OF_MEMORY);
    KEEL_STATUS(CL_INVALID_BUFFER_SIZE, KEEL_OUT_OF_MEMORY);
    KEEL_STATUS(CL_DEVICE_NOT_AVAILABLE, KEEL_DEVICE_ERROR);
    KEEL_STATUS(CL_COMPILER_NOT_AVAILABLE, KEEL_UNSUPPORTED);
    KEEL_STATUS(CL_OUT_OF_RESOURCES, KEEL_DEVICE_ERROR);
    KEEL_STATUS(CL_BUILD_PROGRAM_FAILURE, KEEL_DEVICE_ERROR);
    KEEL_STATUS(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, KEEL_DEVICE_ERROR);
    KEEL_STATUS(CL_INVALID_VALUE, KEEL_DEVICE_ERROR);
    KEEL_STATUS(CL_INVALID_CONTEXT, KEEL_DEVICE_ERROR);
    KEEL_STATUS(CL_INVALID_COMMAND_QUEUE, KEEL_DEVICE_ERROR);
    KEEL_STATUS(CL_INVALID_MEM_OBJECT, KEEL_DEVICE_ERROR);
    KEEL_STATUS(CL_INVALID_BINARY, KEEL_DEVICE_ERROR);
    KEEL_STATUS(CL_INVALID_ARG_SIZE, KEEL_DEVICE_ERROR);
    KEEL_STATUS(CL_INVALID_WORK_GROUP_SIZE, KEEL_UNSUPPORTED);
    default:
      return {KEEL_DEVICE_ERROR, ""};
  }
#undef KEEL_STATUS
}

bool Runtime::counts_as_failure(int status) const noexcept {
  return status != CL_SUCCESS && status != CL_DEVICE_NOT_FOUND && status != CL_PLATFORM_NOT_FOUND_KHR;
}

Runtime& cl() {
  static auto* const runtime = new Runtime;
  return *runtime;
}

}  // namespace keel::opencl
