// What one rank does to another's part of the heap: at once if it is small, or as a command.
#pragma once

#include "heap/heap.h"

namespace keel::comm {

// Element `index` of an i32 or i64 tensor on `peer`, which is to meet `value`. Refusals name `argument`.
Word integer_at(const Symmetric& tensor, int32_t peer, int64_t index, int64_t value, const char* argument);
void check_fits(const Tensor& integers, int64_t value, const char* argument);

// An atomic operation that follows a put.
struct Signalling {
  void send() const noexcept { word.apply(operation, value, 0); }

  Word word;
  keel_atomic_operation operation;
  int64_t value;
  Allocation* allocation;
};

// A put or a get. The tensors are on the host, and both may be null if there is a signal.
struct Copy {
  // False, with nothing done, if it is too large to do without the scheduler or may have to be refused.
  [[nodiscard]] bool try_now() const;
  [[nodiscard]] Ref<Command> command(Context& context) const;

  Group& group;
  int32_t peer;
  bool puts;
  const Symmetric* remote = nullptr;
  const Tensor* local = nullptr;
  const Signalling* signal = nullptr;
};

// An atomic operation on each element.
class AtomicEach {
 public:
  // Those that the operation does without are null.
  AtomicEach(Group& group, int32_t peer, const Symmetric& target, keel_atomic_operation operation, const Tensor* values,
             const Tensor* expected, const Tensor* previous);

  // False, with nothing done, if it is too large to do without the scheduler.
  [[nodiscard]] bool try_now() const;
  [[nodiscard]] Ref<Command> command() const;

 private:
  class Run;

  void apply(int64_t first, int64_t end) const noexcept;

  Group* group_;
  Ref<Allocation> allocation_;
  int32_t peer_;
  keel_atomic_operation operation_;
  Ref<const Tensor> target_;
  Ref<const Tensor> values_;
  Ref<const Tensor> expected_;
  Ref<const Tensor> previous_;
};

}  // namespace keel::comm
