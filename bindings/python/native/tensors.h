// The handles of a sequence of keel.Tensor or None, as a run takes them.
#pragma once

#include <array>
#include <memory_resource>
#include <vector>

#include "handle.h"

namespace keel::python {

// It keeps them alive, since other threads run during a call.
class Tensors {
 public:
  explicit Tensors(nb::handle sequence) {
    static PyObject* const kHandle = PyUnicode_InternFromString("_handle");
    const nb::object items = nb::steal(PySequence_Fast(sequence.ptr(), "expected a sequence of keel.Tensor or None"));
    if (!items.is_valid()) throw nb::python_error();
    owners_.reserve(PySequence_Fast_GET_SIZE(items.ptr()));
    tensors_.reserve(owners_.capacity());
    for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(items.ptr()); ++i) {
      const nb::object item = nb::borrow(PySequence_Fast_GET_ITEM(items.ptr(), i));
      const Tensor* tensor = nullptr;
      if (!item.is_none() && !nb::try_cast(owners_.emplace_back(nb::getattr(item, kHandle, item)), tensor)) {
        throw Failure(KEEL_INVALID_ARGUMENT, "expected each entry to be a keel.Tensor or None");
      }
      tensors_.push_back(tensor ? tensor->get() : nullptr);
    }
  }

  [[nodiscard]] keel_tensor* const* data() const { return tensors_.data(); }
  [[nodiscard]] size_t size() const { return tensors_.size(); }

 private:
  // Allocating would be a good part of a small operator's time.
  std::array<void*, 32> room_;
  std::pmr::monotonic_buffer_resource memory_{room_.data(), sizeof room_};
  std::pmr::vector<nb::object> owners_{&memory_};
  std::pmr::vector<keel_tensor*> tensors_{&memory_};
};

}  // namespace keel::python
