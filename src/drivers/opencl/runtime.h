// OpenCL's loader library, and its manners in C++.
#pragma once

#include <memory>
#include <string>

#include "drivers/common/vendor_calls.h"
#include "vendor/opencl/calls.h"

namespace keel::opencl {

struct Runtime : VendorCalls {
  Runtime();
  [[nodiscard]] Error translate(int status) const override;
  [[nodiscard]] bool counts_as_failure(int status) const noexcept override;

  OPENCL_CALLS(KEEL_VENDOR_CALL)
};

Runtime& cl();

struct Release {
  void operator()(cl_context context) const noexcept { cl().clReleaseContext.unchecked(context); }
  void operator()(cl_command_queue queue) const noexcept { cl().clReleaseCommandQueue.unchecked(queue); }
  void operator()(cl_mem memory) const noexcept { cl().clReleaseMemObject.unchecked(memory); }
  void operator()(cl_program program) const noexcept { cl().clReleaseProgram.unchecked(program); }
  void operator()(cl_kernel kernel) const noexcept { cl().clReleaseKernel.unchecked(kernel); }
  void operator()(cl_event event) const noexcept { cl().clReleaseEvent.unchecked(event); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

// For a call that gives a new object, and its status through a last parameter.
template <class Create, class... Arguments>
auto create(const Create& call, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  Owned<decltype(call(arguments..., &status))> made(call(arguments..., &status));
  call.check(status);
  return made;
}

// For the calls whose names end in Info. `subject` is all that comes before the size.
template <class Value, class Query, class... Subject>
Value info(const Query& query, Subject... subject) {
  Value value{};
  query(subject..., sizeof(Value), static_cast<void*>(&value), nullptr);  // NOLINT(bugprone-sizeof-expression): handles
  return value;
}

// CL_COMPLETE is 0, and a failure is negative.
inline cl_int status_of(cl_event event) {
  return info<cl_int>(cl().clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
}

template <class Query, class... Subject>
std::string text_info(const Query& query, Subject... subject) {
  size_t size = 0;
  query(subject..., 0, nullptr, &size);
  std::string text(size, '\0');
  if (size > 0) query(subject..., size, text.data(), nullptr);
  text.erase(text.find_last_not_of(std::string_view(" \n\0", 3)) + 1);
  return text;
}

}  // namespace keel::opencl
