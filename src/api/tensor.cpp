#include "device/tensor.h"

#include <algorithm>
#include <cstring>

#include "api/submission.h"
#include "api/tensor_desc.h"
#include "ops/copy.h"
#include "share/block.h"

using namespace keel;

namespace {

bool wants_shareable(std::span<const keel_attr> options) {
  static constexpr keel_attr_spec kOptions[] = {spec::flag("shareable", false, "")};
  return !options.empty() && bind_attrs(kOptions, options, "options", "a tensor").view().integer("shareable") != 0;
}

template <class Make>
keel_status make_view(keel_tensor* tensor, keel_tensor** out_view, Make&& make_it) noexcept {
  return guard([&] {
    keel_tensor*& result = cleared(out_view, "out_view");
    result = to_handle<keel_tensor>(std::forward<Make>(make_it)(from_handle<Tensor>(tensor, "tensor")));
  });
}

// The caller's dense memory as a host tensor like `tensor`.
Ref<Tensor> host_twin(const Tensor& tensor, void* data, size_t bytes) {
  if (std::cmp_not_equal(bytes, dense_bytes(tensor.type()))) {
    refuse("bytes: expected {} for {}, got {}", dense_bytes(tensor.type()), describe(tensor.type()), bytes);
  }
  if (bytes > 0) required(static_cast<char*>(data), "data");
  return Tensor::wrap(Context::of(tensor.device()).host(), dense_layout(tensor.type()), {data, 0}, false);
}

}  // namespace

const char* keel_dtype_name(keel_dtype dtype) noexcept { return dtype_name(dtype); }

size_t keel_dtype_size(keel_dtype dtype) noexcept { return dtype_size(dtype); }

keel_status keel_tensor_create(keel_device* device, keel_dtype dtype, const int64_t* shape, size_t rank,
                               const keel_attr* options, size_t option_count, keel_tensor** out_tensor) noexcept {
  return guard([&] {
    keel_tensor*& result = cleared(out_tensor, "out_tensor");
    auto& context = from_handle<Context>(device, "device");
    const auto allocate =
        wants_shareable(options_of(options, option_count)) ? share::allocate_shareable : Tensor::allocate;
    result = to_handle<keel_tensor>(allocate(context, make_type(dtype, per_axis(shape, rank, "shape"))));
  });
}

keel_status keel_tensor_wrap(keel_device* device, const keel_tensor_desc* desc, keel_release_fn release, void* user,
                             keel_tensor** out_tensor) noexcept {
  return guard([&] {
    keel_tensor*& result = cleared(out_tensor, "out_tensor");
    auto& context = from_handle<Context>(device, "device");
    const keel_tensor_desc& given = required(desc, "desc");
    const auto wrap = [&](const auto&... described) { return Tensor::wrap(context, described...); };
    Ref<Tensor> tensor = explain([] { return "desc"; }, [&] { return with_described(given, wrap); });
    tensor->storage().on_release(release, user);
    result = to_handle<keel_tensor>(std::move(tensor));
  });
}

keel_status keel_tensor_map(keel_device* device, const char* path, int64_t offset, keel_dtype dtype,
                            const int64_t* shape, size_t rank, keel_tensor** out_tensor) noexcept {
  return guard([&] {
    keel_tensor*& result = cleared(out_tensor, "out_tensor");
    auto& context = from_handle<Context>(device, "device");
    const Type type = make_type(dtype, per_axis(shape, rank, "shape"));
    result = to_handle<keel_tensor>(Tensor::map(context, &required(path, "path"), offset, type));
  });
}

keel_status keel_tensor_describe(keel_tensor* tensor, keel_tensor_desc* out_desc) noexcept {
  return guard([&] {
    const auto& self = from_handle<Tensor>(tensor, "tensor");
    const size_t size = required(out_desc, "out_desc").size;
    explain([] { return "out_desc"; }, [&] { check_descriptor_size(size, kFirstTensorDesc, "keel_tensor_desc"); });
    const keel_tensor_desc desc{.size = size,
                                .dtype = self.type().dtype,
                                .flags = self.read_only() ? KEEL_TENSOR_READ_ONLY : 0,
                                .rank = static_cast<size_t>(self.type().rank),
                                .shape = self.type().shape,
                                .strides = self.layout().strides,
                                .memory = self.buffer().memory,
                                .offset = self.buffer().offset};
    std::memset(out_desc, 0, size);
    std::memcpy(out_desc, &desc, std::min(size, sizeof desc));
  });
}

keel_status keel_tensor_device(keel_tensor* tensor, keel_device** out_device) noexcept {
  return guard([&] {
    keel_device*& result = cleared(out_device, "out_device");
    result = to_handle<keel_device>(Ref(from_handle<Tensor>(tensor, "tensor").device()));
  });
}

keel_status keel_tensor_view(keel_tensor* tensor, const int64_t* shape, const int64_t* strides, size_t rank,
                             int64_t offset, keel_tensor** out_view) noexcept {
  return make_view(tensor, out_view, [&](const Tensor& self) {
    View view{layout_of(self.type().dtype, shape, strides, rank)};
    if (__builtin_mul_overflow(offset, dtype_size(self.type().dtype), &view.offset)) {
      fail(KEEL_LIMIT_EXCEEDED, "offset: expected at most 2^48 bytes, got {} elements", offset);
    }
    return self.view(view);
  });
}

keel_status keel_tensor_reshape(keel_tensor* tensor, const int64_t* shape, size_t rank,
                                keel_tensor** out_view) noexcept {
  return make_view(tensor, out_view, [&](const Tensor& self) { return self.reshaped(per_axis(shape, rank, "shape")); });
}

keel_status keel_tensor_slice(keel_tensor* tensor, int32_t axis, int64_t start, int64_t end, int64_t step,
                              keel_tensor** out_view) noexcept {
  return make_view(tensor, out_view,
                   [&](const Tensor& self) { return self.view(slice(self.layout(), {axis, start, end, step})); });
}

keel_status keel_tensor_permute(keel_tensor* tensor, const int64_t* axes, size_t rank,
                                keel_tensor** out_view) noexcept {
  return make_view(tensor, out_view, [&](const Tensor& self) {
    return self.view({permute(self.layout(), per_axis(axes, rank, "axes"))});
  });
}

keel_status keel_tensor_copy(keel_tensor* target, keel_tensor* source, keel_queue* queue,
                             keel_event** out_event) noexcept {
  return guard([&] {
    const Submission submission(queue, out_event);
    const auto& to = from_handle<Tensor>(target, "target");
    const auto& from = from_handle<Tensor>(source, "source");
    Context& context = submission.context(copying_context(to, from));
    submission.send(context, copy_command(context, to, from));
  });
}

keel_status keel_tensor_fill(keel_tensor* tensor, double value, keel_queue* queue, keel_event** out_event) noexcept {
  return guard([&] {
    const Submission submission(queue, out_event);
    const auto& self = from_handle<Tensor>(tensor, "tensor");
    Context& context = submission.context(Context::of(self.device()));
    submission.send(context, fill_command(context, self, value));
  });
}

keel_status keel_tensor_read(keel_tensor* tensor, void* data, size_t bytes) noexcept {
  return guard([&] {
    const auto& self = from_handle<Tensor>(tensor, "tensor");
    Context& context = Context::of(self.device());
    context.run(copy_command(context, *host_twin(self, data, bytes), self));
  });
}

keel_status keel_tensor_write(keel_tensor* tensor, const void* data, size_t bytes) noexcept {
  return guard([&] {
    const auto& self = from_handle<Tensor>(tensor, "tensor");
    if (self.read_only()) refuse("tensor: expected one that can be written, got a read-only one");
    Context& context = Context::of(self.device());
    context.run(copy_command(context, self, *host_twin(self, const_cast<void*>(data), bytes)));
  });
}

keel_status keel_tensor_retain(keel_tensor* tensor) noexcept { return retain_handle(tensor, Kind::tensor, "tensor"); }

keel_status keel_tensor_release(keel_tensor* tensor) noexcept { return release_handle(tensor, Kind::tensor, "tensor"); }
