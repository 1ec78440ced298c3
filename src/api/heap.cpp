#include <keel/heap.h>

#include "api/submission.h"
#include "heap/access.h"

using namespace keel;
using namespace keel::comm;

namespace {

Group& healthy_group(keel_group* handle) {
  auto& group = from_handle<Group>(handle, "group");
  group.context().check_open();
  group.check_lives();
  return group;
}

void check_peer(const Group& group, int32_t peer) {
  if (peer < 0 || peer >= group.size()) refuse("peer: expected a rank from 0 to {}, got {}", group.size() - 1, peer);
}

void check_operation(keel_atomic_operation operation) {
  if (operation < KEEL_ATOMIC_FETCH || operation > KEEL_ATOMIC_XOR) {
    refuse("operation: expected a KEEL_ATOMIC_ value, got {}", operation);
  }
}

const Tensor& on_host(keel_tensor* handle, const char* argument, bool written = false) {
  const auto& tensor = from_handle<Tensor>(handle, argument);
  if (!tensor.processor().is_host()) {
    fail(KEEL_UNSUPPORTED, "{}: the heap takes only tensors on the host, and this one is on '{}'", argument,
         tensor.processor().name());
  }
  if (written && tensor.read_only()) refuse("{}: expected a tensor that can be written, got a read-only one", argument);
  return tensor;
}

const Tensor* if_given(keel_tensor* handle, const char* argument, bool written = false) {
  return handle ? &on_host(handle, argument, written) : nullptr;
}

Symmetric symmetric(Group& group, keel_tensor* handle, const char* argument, bool written = false) {
  return {group, on_host(handle, argument, written), argument};
}

void carry_out(const Copy& copy, const Submission& submission) {
  if (!submission.is_queued() && copy.try_now()) return;
  Context& context = submission.context(copy.group.context());
  submission.send(context, copy.command(context));
}

void check_apart(const Symmetric& target, const Symmetric& signals, const Signalling& signal, int32_t peer) {
  if (&target.allocation() != &signals.allocation()) return;
  const Layout element{{signals.tensor().type().dtype}};
  if (overlap(target.tensor().layout(), element, signal.word.address() - target.address(peer))) {
    refuse("signals: expected an element outside the target, got one that the put would overwrite");
  }
}

}  // namespace

keel_status keel_heap_allocate(keel_group* group, keel_dtype dtype, const int64_t* shape, size_t rank,
                               const keel_attr* options, size_t option_count, keel_tensor** out_tensor) noexcept {
  return guard([&] {
    keel_tensor*& result = cleared(out_tensor, "out_tensor");
    SymmetricHeap& heap = SymmetricHeap::of(from_handle<Group>(group, "group"));
    bind_attrs({}, options_of(options, option_count), "options", "a symmetric tensor");
    result = to_handle<keel_tensor>(heap.allocate(make_type(dtype, per_axis(shape, rank, "shape"))));
  });
}

keel_status keel_heap_free(keel_group* group, keel_tensor* tensor) noexcept {
  return guard([&] {
    auto& self = from_handle<Group>(group, "group");
    SymmetricHeap::of(self).free(symmetric(self, tensor, "tensor").allocation());
  });
}

keel_status keel_heap_map(keel_group* group, int32_t peer, keel_tensor* tensor, keel_tensor** out_tensor) noexcept {
  return guard([&] {
    keel_tensor*& result = cleared(out_tensor, "out_tensor");
    Group& self = healthy_group(group);
    check_peer(self, peer);
    result = to_handle<keel_tensor>(symmetric(self, tensor, "tensor").on(peer));
  });
}

keel_status keel_heap_put(keel_group* group, int32_t peer, keel_tensor* target, keel_tensor* source, keel_queue* queue,
                          keel_event** out_event) noexcept {
  return guard([&] {
    const Submission submission(queue, out_event);
    Group& self = healthy_group(group);
    check_peer(self, peer);
    const Symmetric to = symmetric(self, target, "target");
    carry_out({.group = self, .peer = peer, .puts = true, .remote = &to, .local = &on_host(source, "source")},
              submission);
  });
}

keel_status keel_heap_get(keel_group* group, int32_t peer, keel_tensor* target, keel_tensor* source, keel_queue* queue,
                          keel_event** out_event) noexcept {
  return guard([&] {
    const Submission submission(queue, out_event);
    Group& self = healthy_group(group);
    check_peer(self, peer);
    const Symmetric from = symmetric(self, source, "source");
    carry_out({.group = self, .peer = peer, .puts = false, .remote = &from, .local = &on_host(target, "target")},
              submission);
  });
}

keel_status keel_heap_put_signal(keel_group* group, int32_t peer, keel_tensor* target, keel_tensor* source,
                                 keel_tensor* signals, int64_t index, keel_atomic_operation operation, int64_t value,
                                 keel_queue* queue, keel_event** out_event) noexcept {
  return guard([&] {
    const Submission submission(queue, out_event);
    Group& self = healthy_group(group);
    check_peer(self, peer);
    check_operation(operation);
    if (operation == KEEL_ATOMIC_FETCH || operation == KEEL_ATOMIC_COMPARE_SWAP) {
      refuse("operation: expected set, add, and, or or xor for a signal, got a {}",
             operation == KEEL_ATOMIC_FETCH ? "fetch" : "compare-and-swap");
    }
    const Symmetric flags = symmetric(self, signals, "signals", true);
    const Signalling signal{integer_at(flags, peer, index, value, "signals"), operation, value, &flags.allocation()};
    Copy copy{.group = self, .peer = peer, .puts = true, .signal = &signal};
    if (!target && !source) return carry_out(copy, submission);
    const Symmetric to = symmetric(self, target, "target");
    check_apart(to, flags, signal, peer);
    copy.remote = &to;
    copy.local = &on_host(source, "source");
    carry_out(copy, submission);
  });
}

keel_status keel_heap_wait_until(keel_group* group, keel_tensor* signals, int64_t index, keel_comparison comparison,
                                 int64_t value, int64_t timeout_ns, int64_t* out_seen, keel_queue* queue,
                                 keel_event** out_event) noexcept {
  return guard_wait("the signal did not meet the condition before the wait ended", [&] {
    const Submission submission(queue, out_event);
    auto& self = from_handle<Group>(group, "group");
    self.context().check_open();
    if (comparison < KEEL_COMPARE_EQ || comparison > KEEL_COMPARE_GE) {
      refuse("comparison: expected a KEEL_COMPARE_ value, got {}", comparison);
    }
    if (timeout_ns < 0) (void)deadline_of(timeout_ns);  // Others are valid, and need not cost a look at the clock.
    const Symmetric flags = symmetric(self, signals, "signals");
    Condition condition{integer_at(flags, self.rank(), index, value, "signals"), comparison, value};
    if (submission.is_queued()) {
      if (out_seen) refuse("out_seen: expected NULL, since a wait in a queue ends after the call has returned");
      submission.send(self.context(), wait_command(self, flags.allocation(), condition, timeout_ns));
      return true;
    }
    const bool held = condition.holds() || await_condition(self, condition, deadline_of(timeout_ns));
    if (out_seen) *out_seen = condition.seen;
    return held;
  });
}

keel_status keel_heap_atomic(keel_group* group, int32_t peer, keel_tensor* target, int64_t index,
                             keel_atomic_operation operation, int64_t value, int64_t expected,
                             int64_t* out_previous) noexcept {
  return guard([&] {
    Group& self = healthy_group(group);
    check_peer(self, peer);
    check_operation(operation);
    const bool writes = operation != KEEL_ATOMIC_FETCH;
    const Symmetric integers = symmetric(self, target, "target", writes);
    const Word word = integer_at(integers, peer, index, writes ? value : 0, "target");
    if (operation == KEEL_ATOMIC_COMPARE_SWAP) check_fits(integers.tensor(), expected, "expected");
    const int64_t previous = word.apply(operation, value, expected);
    if (writes) self.ring(peer);
    if (out_previous) *out_previous = previous;
  });
}

keel_status keel_heap_atomic_each(keel_group* group, int32_t peer, keel_tensor* target, keel_atomic_operation operation,
                                  keel_tensor* values, keel_tensor* expected, keel_tensor* previous, keel_queue* queue,
                                  keel_event** out_event) noexcept {
  return guard([&] {
    const Submission submission(queue, out_event);
    Group& self = healthy_group(group);
    check_peer(self, peer);
    check_operation(operation);
    const AtomicEach work(self, peer, symmetric(self, target, "target", operation != KEEL_ATOMIC_FETCH), operation,
                          if_given(values, "values"), if_given(expected, "expected"),
                          if_given(previous, "previous", true));
    if (submission.is_queued() || !work.try_now()) submission.send(self.context(), work.command());
  });
}

keel_status keel_heap_fence(keel_group* group) noexcept {
  return guard([&] {
    healthy_group(group);
#ifndef __SANITIZE_THREAD__  // It knows no fences.
    std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
  });
}

keel_status keel_heap_quiet(keel_group* group, keel_queue* queue, int64_t timeout_ns) noexcept {
  return guard_wait("the queue still had work when the wait ended", [&] {
    Group& self = healthy_group(group);
    (void)SymmetricHeap::of(self);
    const Deadline deadline = deadline_of(timeout_ns);
    if (queue) {
      const auto& handle = from_handle<QueueHandle>(queue, "queue");
      if (!handle.engine().synchronize(handle.queue(), deadline)) return false;
    }
    for (int32_t rank = 0; rank < self.size(); ++rank) self.ring(rank);
    return true;
  });
}
