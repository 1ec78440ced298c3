#include "handle.h"

#include "values.h"

namespace keel::python {

void raise_failure(const Failure& failure) noexcept {
  if (PyErr_Occurred()) return;  // A signal handler raised, and so ended the call.
  try {
    const nb::object type = nb::module_::import_("keel._error").attr("Error");
    PyErr_SetObject(type.ptr(), type(failure.status, python_text(failure.what())).ptr());
  } catch (nb::python_error& error) {
    error.restore();  // That was the first Python code since the wait, so Ctrl-C is raised there.
  }
}

void Tensor::note_host_memory() {
  host_memory_.size = sizeof host_memory_;
  check(keel_tensor_describe(Handle::get(), &host_memory_));
  forks_ = forks_so_far();
}

// Releasing the inherited handle does nothing, so its memory, shape and strides all stay.
keel_tensor* Tensor::get() const {
  if (host_memory() && forks_ != forks_so_far()) {
    const nb::object host = nb::module_::import_("keel._device").attr("as_device")("host").attr("_handle");
    check(keel_tensor_wrap(nb::cast<const Device&>(host).get(), &host_memory_, nullptr, nullptr,
                           const_cast<Tensor*>(this)->out()));
    forks_ = forks_so_far();
    device_.reset();
  }
  return Handle::get();
}

}  // namespace keel::python
