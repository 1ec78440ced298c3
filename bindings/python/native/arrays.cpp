#include "arrays.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace keel::python {
namespace {

using Code = nb::dlpack::dtype_code;

constexpr nb::dlpack::dtype dlpack_type(Code code, uint8_t bits) { return {static_cast<uint8_t>(code), bits, 1}; }

struct TypePair {
  keel_dtype keel;
  nb::dlpack::dtype dlpack;
};

constexpr std::array<TypePair, 9> kTypes{{
    {KEEL_F32, dlpack_type(Code::Float, 32)},
    {KEEL_F16, dlpack_type(Code::Float, 16)},
    {KEEL_BF16, dlpack_type(Code::Bfloat, 16)},
    {KEEL_F64, dlpack_type(Code::Float, 64)},
    {KEEL_I8, dlpack_type(Code::Int, 8)},
    {KEEL_U8, dlpack_type(Code::UInt, 8)},
    {KEEL_I32, dlpack_type(Code::Int, 32)},
    {KEEL_I64, dlpack_type(Code::Int, 64)},
    {KEEL_BOOL, dlpack_type(Code::Bool, 8)},
}};
constexpr nb::dlpack::dtype kBf16Bits = dlpack_type(Code::UInt, 16);

// Keeps an array alive for Keel. Ending the loan needs the GIL, which a release callback may not wait for.
struct Loan : Errand {
  nb::ndarray<nb::ro> array;
  nb::object owner;
};

void end_loan(void* loan) { post(std::unique_ptr<Errand>(static_cast<Loan*>(loan))); }

Tensor wrap_loan(keel_device* device, const keel_tensor_desc& desc, std::unique_ptr<Loan> loan) {
  Tensor tensor;
  check(keel_tensor_wrap(device, &desc, end_loan, loan.get(), tensor.out()));
  std::ignore = loan.release();  // Keel has it now.
  return tensor;
}

}  // namespace

keel_dtype dtype_from_dlpack(nb::dlpack::dtype dtype) {
  const auto* type = std::ranges::find(kTypes, dtype, &TypePair::dlpack);
  return type == kTypes.end() ? KEEL_DTYPE_NONE : type->keel;
}

Tensor wrap_owned(keel_device* device, const keel_tensor_desc& desc, nb::handle owner) {
  auto loan = std::make_unique<Loan>();
  loan->owner = nb::borrow(owner);
  return wrap_loan(device, desc, std::move(loan));
}

keel_tensor_desc describe(const Tensor& tensor) {
  keel_tensor_desc desc{};
  desc.size = sizeof desc;
  check(keel_tensor_describe(tensor.get(), &desc));
  return desc;
}

nb::object import_array(const Device& device, nb::handle array, bool bf16_bits, int32_t cuda_index) {
  auto loan = std::make_unique<Loan>();
  nb::ndarray<nb::ro>& lent = loan->array;
  keel_tensor_desc desc{};
  if (nb::ndarray<> writable; nb::try_cast(array, writable, /*convert=*/false)) {
    lent = nb::ndarray<nb::ro>(writable);
  } else if (nb::try_cast(array, lent, /*convert=*/false)) {
    desc.flags = KEEL_TENSOR_READ_ONLY;
  } else {
    return nb::none();
  }
  const int place = lent.device_type();
  if (cuda_index < 0 ? place != nb::device::cpu::value && place != nb::device::cuda_host::value
                     : place != nb::device::cuda::value || lent.device_id() != cuda_index) {
    throw Failure(KEEL_UNSUPPORTED,
                  "only arrays in host or CUDA memory can be shared, got DLPack device " + std::to_string(place));
  }
  desc.dtype = bf16_bits ? KEEL_BF16 : dtype_from_dlpack(lent.dtype());
  if (bf16_bits ? lent.dtype() != kBf16Bits : desc.dtype == KEEL_DTYPE_NONE) return nb::none();

  desc.size = sizeof desc;
  desc.rank = lent.ndim();
  desc.shape = lent.shape_ptr();
  desc.strides = lent.stride_ptr();
  desc.memory = const_cast<void*>(lent.data());
  return nb::cast(wrap_loan(device.get(), desc, std::move(loan)));
}

nb::object export_array(nb::handle_t<Tensor> tensor, bool bf16_bits, int32_t cuda_index) {
  const keel_tensor_desc desc = describe(nb::cast<const Tensor&>(tensor));
  const auto* type = std::ranges::find(kTypes, desc.dtype, &TypePair::keel);
  if (type == kTypes.end()) {
    throw Failure(KEEL_UNSUPPORTED, std::string("DLPack has no type for ") + keel_dtype_name(desc.dtype));
  }
  const nb::dlpack::dtype dtype = bf16_bits ? kBf16Bits : type->dlpack;
  std::array<size_t, KEEL_MAX_RANK> shape{};
  std::copy_n(desc.shape, desc.rank, shape.begin());
  void* first = static_cast<char*>(desc.memory) + desc.offset;
  const auto as = [&]<class Array>() {
    const int place = cuda_index < 0 ? nb::device::cpu::value : nb::device::cuda::value;
    return Array(first, desc.rank, shape.data(), tensor, desc.strides, dtype, place, std::max(cuda_index, 0)).cast();
  };
  if ((desc.flags & KEEL_TENSOR_READ_ONLY) != 0) return as.operator()<nb::ndarray<nb::array_api, nb::ro>>();
  return as.operator()<nb::ndarray<nb::array_api>>();
}

}  // namespace keel::python
