#include "heap/access.h"

#include <cstring>

#include "heap/command.h"
#include "ops/copy.h"

namespace keel::comm {
namespace {

// Up to these, work takes less than a tile does, and the scheduler's threads would not make it faster.
constexpr int64_t kSmallBytes = 512 << 10;
constexpr int64_t kFewPieces = 1024;

// The bytes from the first element to element `index`.
int64_t offset_of(const Layout& layout, int64_t index) noexcept {
  int64_t offset = 0;
  for (int32_t axis = layout.type.rank - 1; axis > 0; --axis) {
    offset += index % layout.type.shape[axis] * layout.strides[axis];
    index /= layout.type.shape[axis];
  }
  return (offset + (layout.type.rank > 0 ? index * layout.strides[0] : 0)) * dtype_size(layout.type.dtype);
}

// Negative unless both are dense and of one type. `is_dense` and `same_type` would take longer than a small put.
int64_t count_if_dense(const Layout& a, const Layout& b) noexcept {
  if (a.type.dtype != b.type.dtype || a.type.rank != b.type.rank) return -1;
  int64_t count = 1;
  for (int32_t axis = a.type.rank - 1; axis >= 0; --axis) {
    const int64_t size = a.type.shape[axis];
    if (size != b.type.shape[axis] || (size != 1 && (a.strides[axis] != count || b.strides[axis] != count))) return -1;
    count *= size;
  }
  return count;
}

// A tensor's layout, with its elements at another address.
struct Elements {
  [[nodiscard]] intptr_t low() const noexcept { return tensor.low().second + shift(); }
  [[nodiscard]] intptr_t high() const noexcept { return tensor.high().second + shift(); }
  [[nodiscard]] intptr_t shift() const noexcept {
    return reinterpret_cast<intptr_t>(first) - reinterpret_cast<intptr_t>(tensor.address());
  }

  const Tensor& tensor;
  std::byte* first;
};

template <class Bits>
void copy_word(std::byte* target, std::byte* source) noexcept {
  const Bits bits = std::atomic_ref(*reinterpret_cast<Bits*>(source)).load(std::memory_order_acquire);
  std::atomic_ref(*reinterpret_cast<Bits*>(target)).store(bits, std::memory_order_release);
}

// A thread's calls arrive in order. x86 keeps plain copies so by itself, and Arm does not.
void keep_order() noexcept {
#ifndef __SANITIZE_THREAD__  // It knows no fences.
  std::atomic_thread_fence(std::memory_order_acq_rel);
#endif
}

// A copy that one thread makes without a pause. It lasts no longer than the tensors.
class SmallCopy {
 public:
  SmallCopy(Elements to, Elements from) noexcept
      : to_(to), from_(from), dense_count_(count_if_dense(to.tensor.layout(), from.tensor.layout())) {}

  // False if it is too large, or may have to be refused.
  [[nodiscard]] bool is_possible() const {
    if (to_.tensor.read_only() || (to_.low() < from_.high() && from_.low() < to_.high())) return false;
    return dense_count_ >= 0 ? dense_count_ * element_bytes() <= kSmallBytes : has_few_pieces();
  }

  void run() const {
    keep_order();
    copy();
    keep_order();
  }

 private:
  void copy() const {
    // A lone element may be a flag, and memcpy may store it twice or in parts.
    if (dense_count_ == 1 && !to_.tensor.misaligned() && !from_.tensor.misaligned()) {
      if (element_bytes() == 8) return copy_word<int64_t>(to_.first, from_.first);
      if (element_bytes() == 4) return copy_word<int32_t>(to_.first, from_.first);
    }
    if (dense_count_ > 0) std::memcpy(to_.first, from_.first, dense_count_ * element_bytes());
    if (dense_count_ < 0) copy_strided(to_.first, to_.tensor.layout(), from_.first, from_.tensor.layout());
  }

  [[nodiscard]] int64_t element_bytes() const noexcept { return dtype_size(to_.tensor.type().dtype); }

  [[nodiscard]] bool has_few_pieces() const {
    const Layout& target = to_.tensor.layout();
    const Layout& source = from_.tensor.layout();
    if (!same_type(target.type, source.type)) return false;
    const int64_t count = element_count(target.type);
    const int32_t last = target.type.rank - 1;
    const int64_t piece = target.strides[last] == 1 && source.strides[last] == 1 ? target.type.shape[last] : 1;
    return count * element_bytes() <= kSmallBytes && count <= kFewPieces * piece && !overlaps_itself(target);
  }

  Elements to_;
  Elements from_;
  int64_t dense_count_;
};

int64_t read_bits(const Tensor* tensor, int64_t index) noexcept {
  if (!tensor) return 0;
  const auto read = [&](auto bits) {
    std::memcpy(&bits, tensor->address() + offset_of(tensor->layout(), index), sizeof bits);
    return int64_t{bits};
  };
  return dtype_size(tensor->type().dtype) == 8 ? read(int64_t{}) : read(int32_t{});
}

void write_bits(const Tensor& tensor, int64_t index, int64_t value) noexcept {
  const auto write = [&](auto bits) {
    std::memcpy(tensor.address() + offset_of(tensor.layout(), index), &bits, sizeof bits);
  };
  dtype_size(tensor.type().dtype) == 8 ? write(value) : write(static_cast<int32_t>(value));
}

void check_words(const Tensor& tensor, DtypeSet dtypes, const char* argument) {
  if (!is_in(dtypes, tensor.type().dtype)) {
    refuse("{}: expected {}, got {}", argument, dtype_names(dtypes), describe(tensor.type()));
  }
  if (tensor.misaligned()) refuse("{}: expected elements that are aligned to their size", argument);
}

bool is_last(const Ref<const Tensor>& tensor) noexcept {
  return tensor && tensor->has_one_reference() && tensor->storage().has_one_reference();
}

// The signal is a part of it, so a put that is cancelled never signals.
class CopyCommand final : public HeapCommand {
 public:
  CopyCommand(Context& context, const Copy& copy)
      : HeapCommand(copy.group, copy.remote ? copy.remote->allocation() : *copy.signal->allocation,
                    copy.puts ? "heap_put" : "heap_get"),
        peer_(copy.peer),
        puts_(copy.puts) {
    if (copy.signal) {
      signal_ = *copy.signal;
      signals_ = Ref(*signal_->allocation);
    }
    if (!copy.remote) return;
    target_ = copy.remote->on(peer_);
    source_ = Ref(*copy.local);
    if (!puts_) std::swap(target_, source_);
    bytes_ = dense_bytes(target_->type());
    if (small().is_possible()) return;
    tiles_ = copy_command(context, *target_, *source_);
    workspace_bytes = tiles_->workspace_bytes;
    target_ = source_ = {};
  }

  int32_t launch(Processor& processor, keel_launch_args& args) override {
    group_->check();
    if (tiles_) {
      tiles_->workspace = workspace;
      keep_order();
      if (const int32_t progress = tiles_->launch(processor, args); progress != KEEL_LAUNCH_DONE) return progress;
      keep_order();
    } else if (target_) {
      small().run();
    }
    if (signal_) signal_->send();
    if (puts_) group_->ring(peer_);
    return KEEL_LAUNCH_DONE;
  }

  void describe(Record& record) const noexcept override {
    record.kind = RecordKind::copy;
    record.body.bytes = bytes_;
  }
  [[nodiscard]] bool holds_the_last_of_something() const noexcept override {
    return HeapCommand::holds_the_last_of_something() || tiles_ || is_last(puts_ ? source_ : target_);
  }
  void let_go() noexcept override {
    tiles_ = {};
    target_ = source_ = {};
    signals_ = {};
    HeapCommand::let_go();
  }

 private:
  [[nodiscard]] SmallCopy small() const noexcept {
    return {{*target_, target_->address()}, {*source_, source_->address()}};
  }

  int32_t peer_;
  bool puts_;
  int64_t bytes_ = 0;
  Ref<Command> tiles_;
  Ref<const Tensor> target_;
  Ref<const Tensor> source_;
  std::optional<Signalling> signal_;
  Ref<Allocation> signals_;
};

}  // namespace

void check_fits(const Tensor& integers, int64_t value, const char* argument) {
  if (integers.type().dtype == KEEL_I32 && !std::in_range<int32_t>(value)) {
    refuse("{}: expected one that an i32 holds, got {}", argument, value);
  }
}

Word integer_at(const Symmetric& tensor, int32_t peer, int64_t index, int64_t value, const char* argument) {
  const Layout& layout = tensor.tensor().layout();
  check_words(tensor.tensor(), kIndices, argument);
  check_fits(tensor.tensor(), value, "value");
  if (const int64_t count = element_count(layout.type); index < 0 || index >= count) {
    refuse("index: expected one of the {} elements of '{}', from 0, got {}", count, argument, index);
  }
  return {tensor.address(peer) + offset_of(layout, index), layout.type.dtype};
}

bool Copy::try_now() const {
  if (local) {
    const Elements there{remote->tensor(), remote->address(peer)};
    const Elements here{*local, local->address()};
    const SmallCopy copy(puts ? there : here, puts ? here : there);
    if (!copy.is_possible()) return false;
    copy.run();
  }
  if (signal) signal->send();
  if (puts) group.ring(peer);
  return true;
}

Ref<Command> Copy::command(Context& context) const { return make<CopyCommand>(context, *this); }

class AtomicEach::Run final : public HeapCommand {
 public:
  explicit Run(const AtomicEach& work)
      : HeapCommand(*work.group_, *work.allocation_, "heap_atomic_each"), work_(work) {}

  int32_t launch(Processor& /*processor*/, keel_launch_args& args) override {
    group_->check();
    const int64_t count = element_count(work_.target_->type());
    do {
      const int64_t first = std::exchange(done_, std::min(done_ + kFewPieces, count));
      work_.apply(first, done_);
    } while (done_ < count && !is_asked_to_yield(args) && !Deadline::at(args.deadline_ns).passed());
    return done_ < count ? KEEL_LAUNCH_YIELDED : KEEL_LAUNCH_DONE;
  }

  [[nodiscard]] bool holds_the_last_of_something() const noexcept override {
    return HeapCommand::holds_the_last_of_something() || is_last(work_.values_) || is_last(work_.expected_) ||
           is_last(work_.previous_);
  }
  void let_go() noexcept override {
    work_.allocation_ = {};
    work_.target_ = work_.values_ = work_.expected_ = work_.previous_ = {};
    HeapCommand::let_go();
  }

 private:
  AtomicEach work_;
  int64_t done_ = 0;
};

AtomicEach::AtomicEach(Group& group, int32_t peer, const Symmetric& target, keel_atomic_operation operation,
                       const Tensor* values, const Tensor* expected, const Tensor* previous)
    : group_(&group), allocation_(target.allocation()), peer_(peer), operation_(operation), target_(target.on(peer)) {
  const bool bitwise = operation >= KEEL_ATOMIC_AND;
  check_words(*target_, bitwise ? kIndices : kIndices | kF32 | KEEL_DTYPE_BIT(KEEL_F64), "target");
  const auto take = [&](const Tensor* given, bool wanted, const char* argument) -> Ref<const Tensor> {
    if (wanted && !given) refuse("{}: expected a tensor for this operation, got none", argument);
    if (!given) return {};
    if (!wanted) refuse("{}: expected none for this operation, got a tensor", argument);
    if (!same_type(given->type(), target_->type())) {
      refuse("{}: expected {} like the target, got {}", argument, describe(target_->type()), describe(given->type()));
    }
    return Ref(*given);
  };
  values_ = take(values, operation != KEEL_ATOMIC_FETCH, "values");
  expected_ = take(expected, operation == KEEL_ATOMIC_COMPARE_SWAP, "expected");
  previous_ = take(previous, previous != nullptr, "previous");
  if (!previous) return;
  if (overlaps_itself(previous->layout())) {
    refuse("previous: expected distinct elements, got strides that make some overlap");
  }
  for (const Tensor* other : {target_.get(), values, expected}) {
    if (other && previous->overlaps(*other)) refuse("previous overlaps another tensor: expected separate memory");
  }
}

void AtomicEach::apply(int64_t first, int64_t end) const noexcept {
  for (int64_t i = first; i < end; ++i) {
    const Word word(target_->address() + offset_of(target_->layout(), i), target_->type().dtype);
    const int64_t was = word.apply(operation_, read_bits(values_.get(), i), read_bits(expected_.get(), i));
    if (previous_) write_bits(*previous_, i, was);
  }
  if (operation_ != KEEL_ATOMIC_FETCH) group_->ring(peer_);
}

bool AtomicEach::try_now() const {
  const int64_t count = element_count(target_->type());
  if (count > kFewPieces) return false;
  apply(0, count);
  return true;
}

Ref<Command> AtomicEach::command() const { return make<Run>(*this); }

}  // namespace keel::comm
