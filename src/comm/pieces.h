// A request's memory as the spans that a transport takes, with a hold on the tensors behind them.
#pragma once

#include <keel/transport.h>

#include <memory>
#include <vector>

#include "base/small_array.h"
#include "device/tensor.h"

namespace keel::comm {

// Checked: either a range of host memory, a range of a dense tensor, or the whole of a strided one.
struct Piece {
  const Tensor* tensor = nullptr;
  std::byte* data = nullptr;  // Without a tensor.
  int64_t offset = 0;
  int64_t bytes = 0;
  bool strided = false;

  [[nodiscard]] bool on_device() const noexcept { return tensor && !tensor->processor().is_host(); }
  // For dense memory on the host, or on a device that has addresses.
  [[nodiscard]] std::byte* address() const noexcept { return (tensor ? tensor->address() : data) + offset; }
};

class Pieces {
 public:
  // They are on the host, or dense and on a device that the transport reaches.
  explicit Pieces(std::span<const Piece> pieces);

  [[nodiscard]] int64_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] std::span<keel_span> spans() const noexcept { return spans_.items().first(span_count_); }
  [[nodiscard]] bool holds_tensors() const noexcept { return first_held_ || !strided_.empty(); }
  // Leaves only the first `bytes`.
  void trim(int64_t bytes) noexcept;

  // Copies strided tensors to their spans, and what the spans hold back to them.
  void pack() const;
  void unpack() const noexcept;
  void let_go() noexcept;

  [[nodiscard]] bool on_device() const noexcept { return !device_spans_.empty(); }
  // For a message that has come into host memory: fills the host's spans, and keeps a copy for those of the device.
  void set_aside(const std::byte* message);
  [[nodiscard]] const std::byte* aside() const noexcept { return aside_.get(); }

 private:
  struct Strided {
    Ref<const Tensor> tensor;
    std::unique_ptr<std::byte[]> dense;
    int64_t position;  // In the message.
  };

  void add(std::byte* address, int64_t bytes) noexcept;

  SmallArray<keel_span, 2> spans_;
  size_t span_count_ = 0;
  int64_t bytes_ = 0;
  Ref<Storage> first_held_;
  std::vector<Ref<Storage>> further_held_;
  std::vector<Strided> strided_;
  std::vector<size_t> device_spans_;
  std::unique_ptr<std::byte[]> aside_;
};

}  // namespace keel::comm
