#include "borrowing.h"

#include <algorithm>
#include <string_view>

#include "arrays.h"

namespace keel::python {
namespace {

// DLPackExchangeAPI of <dlpack/dlpack.h>, version 1.
struct ExchangeTable {
  uint32_t major;
  uint32_t minor;
  const void* previous;
  std::array<void*, 3> for_managed_tensors;
  int (*describe)(void* object, nb::dlpack::dltensor* out);
};

// Only a type's own counts: a subclass may mean something else by the same memory.
const ExchangeTable* find_exchange_table(PyTypeObject* type) {
  static PyObject* const kName = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  constexpr const char* kCapsule = "dlpack_exchange_api";
  PyObject* const capsule = type->tp_dict ? PyDict_GetItem(type->tp_dict, kName) : nullptr;
  if (!capsule || !PyCapsule_IsValid(capsule, kCapsule)) return nullptr;
  const auto* table = static_cast<const ExchangeTable*>(PyCapsule_GetPointer(capsule, kCapsule));
  return table->major == 1 && table->describe ? table : nullptr;
}

// PyTorch's table passes over what its tensors mean beyond their memory.
bool is_plain(nb::handle array) {
  static PyObject* const kRequiresGrad = PyUnicode_InternFromString("requires_grad");
  static PyObject* const kIsNeg = PyUnicode_InternFromString("is_neg");
  return nb::steal(PyObject_GetAttr(array.ptr(), kRequiresGrad)).is(Py_False) &&
         nb::steal(PyObject_CallMethodNoArgs(array.ptr(), kIsNeg)).is(Py_False);
}

keel_dtype dtype_of_format(const Py_buffer& buffer) {
  if (buffer.format[0] == '\0' || buffer.format[1] != '\0') return KEEL_DTYPE_NONE;
  constexpr std::string_view kFormats = "fedbBilq?";
  constexpr std::array<keel_dtype, kFormats.size()> kMeanings{KEEL_F32, KEEL_F16, KEEL_F64, KEEL_I8,  KEEL_U8,
                                                              KEEL_I32, KEEL_I64, KEEL_I64, KEEL_BOOL};
  static_assert(sizeof(long) == sizeof(int64_t));
  const size_t index = kFormats.find(buffer.format[0]);
  return index < kFormats.size() ? kMeanings[index] : KEEL_DTYPE_NONE;
}

}  // namespace

TensorClass::TensorClass(nb::handle type) : type_(type) {
  type.inc_ref();  // For good, since calls can come while the interpreter is shutting down. It holds the slots.
  for (auto [slot, name] : {std::pair(&handle_, "_handle"),
                            {&last_write_, "_last_write"},
                            {&device_, "device"},
                            {&dtype_, "dtype"},
                            {&read_only_, "read_only"},
                            {&shape_, "shape"},
                            {&strides_, "strides"}}) {
    *slot = nb::getattr(type, name).release();
  }
}

nb::object TensorClass::get(nb::handle slot, nb::handle tensor) {
  PyObject* const value = Py_TYPE(slot.ptr())->tp_descr_get(slot.ptr(), tensor.ptr(), nullptr);
  if (!value) throw nb::python_error();
  return nb::steal(value);
}

nb::object TensorClass::make(Tensor handle, nb::handle device, const Form& form) const {
  auto* const type = reinterpret_cast<PyTypeObject*>(type_.ptr());
  nb::object tensor = nb::steal(type->tp_alloc(type, 0));
  if (!tensor.is_valid()) throw nb::python_error();
  const auto set = [&](nb::handle slot, nb::handle value) {
    Py_TYPE(slot.ptr())->tp_descr_set(slot.ptr(), tensor.ptr(), value.ptr());
  };
  handle.note_host_memory();
  set(handle_, nb::cast(std::move(handle)));
  set(last_write_, Py_None);
  set(device_, device);
  set(dtype_, form.dtype);
  set(read_only_, Py_False);
  set(shape_, form.shape);
  set(strides_, form.strides);
  return tensor;
}

bool ForeignArray::borrow(nb::handle array, keel_tensor_desc& desc) {
  static const nb::handle kNumpyArray = nb::getattr(nb::module_::import_("numpy"), "ndarray").release();
  desc = {sizeof desc, KEEL_DTYPE_NONE, 0, 0, shape_.data(), strides_.data(), nullptr, 0};
  if (array.type().is(kNumpyArray) ? borrow_buffer(array, desc) : borrow_by_exchange(array, desc)) return true;
  PyErr_Clear();
  return false;
}

bool ForeignArray::borrow_buffer(nb::handle array, keel_tensor_desc& desc) {
  has_buffer_ = PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_RECORDS_RO) == 0;
  if (!has_buffer_ || buffer_.ndim > KEEL_MAX_RANK) return false;
  desc.dtype = dtype_of_format(buffer_);
  if (desc.dtype == KEEL_DTYPE_NONE) return false;
  desc.flags = buffer_.readonly ? KEEL_TENSOR_READ_ONLY : 0;
  desc.rank = buffer_.ndim;
  desc.memory = buffer_.buf;
  for (size_t axis = 0; axis < desc.rank; ++axis) {
    if (buffer_.strides[axis] % buffer_.itemsize != 0) return false;
    shape_[axis] = buffer_.shape[axis];
    strides_[axis] = buffer_.strides[axis] / buffer_.itemsize;
  }
  return true;
}

bool ForeignArray::borrow_by_exchange(nb::handle array, keel_tensor_desc& desc) {
  const ExchangeTable* const table = find_exchange_table(Py_TYPE(array.ptr()));
  nb::dlpack::dltensor lent;
  if (!table || !is_plain(array) || table->describe(array.ptr(), &lent) != 0) return false;
  if (lent.device.device_type != nb::device::cpu::value || lent.ndim > KEEL_MAX_RANK) return false;
  desc.dtype = dtype_from_dlpack(lent.dtype);
  desc.rank = lent.ndim;
  desc.memory = lent.data;
  desc.offset = static_cast<int64_t>(lent.byte_offset);
  std::copy_n(lent.shape, desc.rank, shape_.begin());
  if (lent.strides) {
    std::copy_n(lent.strides, desc.rank, strides_.begin());
  } else {
    desc.strides = nullptr;
  }
  return desc.dtype != KEEL_DTYPE_NONE && (desc.strides || desc.rank == 0);
}

}  // namespace keel::python
