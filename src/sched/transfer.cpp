#include "sched/transfer.h"

#include <memory>

namespace keel {
namespace {

// A longer dense copy goes in slices, which bounds both the wait of urgent work and the pinned memory of a driver.
constexpr int64_t kSliceBytes = 8 << 20;

// Drivers take dense host memory, so a strided host tensor goes through a buffer.
class Transfer final : public Command {
 public:
  Transfer(const Tensor& host, const Tensor& device, bool upload)
      : Command(Role::work), host_(host), device_(device), upload_(upload) {
    OperatorTimings& timings = operator_timings(upload ? "upload" : "download");
    name = timings.name.c_str();
    timing = &timings.execute;
    alone = upload && (device.processor().table().flags & KEEL_DRIVER_UPLOADS_AT_ONCE) != 0;
    if (is_dense(host.layout())) return;
    staging_ = std::make_unique_for_overwrite<std::byte[]>(dense_bytes(host.type()));
    alone = true;
  }

  int32_t launch(Processor& processor, keel_launch_args& args) override {
    if (element_count(host_->type()) == 0) return KEEL_LAUNCH_DONE;
    std::byte* const dense = staging_ ? staging_.get() : host_->address();
    const auto done = static_cast<int64_t>(*args.cursor);
    if (staging_ && upload_ && done == 0) {
      copy_strided(dense, dense_layout(host_->type()), host_->address(), host_->layout());
    }
    keel_buffer buffer = device_->buffer();
    Layout layout = device_->layout();
    const int64_t left = dense_bytes(layout.type) - done;
    if (is_dense(layout) && done + left > kSliceBytes) {
      const int64_t count = std::min(left, kSliceBytes) / dtype_size(layout.type.dtype);
      layout = dense_layout(make_type(layout.type.dtype, {&count, 1}));
      buffer.offset += done;
    }
    const keel_driver& table = processor.table();
    processor.driver().check(upload_ ? table.upload(processor.native(), args.stream, &buffer, &layout, dense + done)
                                     : table.download(processor.native(), args.stream, dense + done, &buffer, &layout));
    *args.cursor += dense_bytes(layout.type);
    return dense_bytes(layout.type) == left ? KEEL_LAUNCH_DONE : KEEL_LAUNCH_YIELDED;
  }

  void complete() noexcept override {
    if (!staging_ || upload_) return;
    copy_strided(host_->address(), host_->layout(), staging_.get(), dense_layout(host_->type()));
  }

  void describe(Record& record) const noexcept override {
    record.kind = RecordKind::copy;
    record.body.bytes = dense_bytes(host_->type());
  }

  void let_go() noexcept override {
    host_ = {};
    device_ = {};
    staging_.reset();
  }

 private:
  Ref<const Tensor> host_;
  Ref<const Tensor> device_;
  bool upload_;
  std::unique_ptr<std::byte[]> staging_;
};

}  // namespace

Ref<Command> make_transfer(const Tensor& target, const Tensor& source) {
  const bool upload = source.processor().is_host();
  return make<Transfer>(upload ? source : target, upload ? target : source, upload);
}

}  // namespace keel
