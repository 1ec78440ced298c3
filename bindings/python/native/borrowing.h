// The quickest way to an array's memory for the length of one call, where its type has one.
#pragma once

#include <array>

#include "handle.h"

namespace keel::python {

// keel.Tensor's slots, read and written as its own methods would.
class TensorClass {
 public:
  explicit TensorClass(nb::handle type);

  [[nodiscard]] bool has_instance(nb::handle object) const { return object.type().is(type_); }
  [[nodiscard]] nb::object handle_of(nb::handle tensor) const { return get(handle_, tensor); }
  [[nodiscard]] nb::object device_of(nb::handle tensor) const { return get(device_, tensor); }

  // What a tensor keeps of its layout.
  struct Form {
    nb::object dtype;
    nb::object shape;
    nb::object strides;
  };
  // A host tensor that can be written.
  [[nodiscard]] nb::object make(Tensor handle, nb::handle device, const Form& form) const;

 private:
  static nb::object get(nb::handle slot, nb::handle tensor);

  nb::handle type_;
  nb::handle handle_, last_write_, device_, dtype_, read_only_, shape_, strides_;
};

// A NumPy array, or one whose type has DLPack's C exchange table, as PyTorch's does.
class ForeignArray {
 public:
  ForeignArray() {}  // NOLINT(modernize-use-equals-default): that would clear what `borrow` fills in anyway.
  ForeignArray(const ForeignArray&) = delete;
  ForeignArray& operator=(const ForeignArray&) = delete;
  ~ForeignArray() {
    if (has_buffer_) PyBuffer_Release(&buffer_);
  }

  // False if it is not in host memory, or is at all unusual. `desc` points into this object.
  [[nodiscard]] bool borrow(nb::handle array, keel_tensor_desc& desc);

 private:
  bool borrow_buffer(nb::handle array, keel_tensor_desc& desc);
  bool borrow_by_exchange(nb::handle array, keel_tensor_desc& desc);

  bool has_buffer_ = false;
  Py_buffer buffer_;
  std::array<int64_t, KEEL_MAX_RANK> shape_;
  std::array<int64_t, KEEL_MAX_RANK> strides_;
};

}  // namespace keel::python
