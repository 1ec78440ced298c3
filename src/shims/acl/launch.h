// Putting a call into its stream's lane.
#pragma once

#include <unordered_map>

#include "shims/acl/streams.h"

namespace keel::shim::acl {

// A call that is held, or was.
struct Held {
  StreamRef stream;
  uint64_t ticket = 0;

  [[nodiscard]] bool is_pending() const { return stream && !stream->lane.await(ticket, 0); }
  void await() const {
    if (stream) stream->lane.await(ticket);
  }
};

struct Outcome {
  aclError status = ACL_SUCCESS;
  Held held;  // If the call has yet to be made.
};

// Makes the call later, from another thread.
using Deferred = std::function<aclError()>;

// Work for the device. If it has to be held, `defer` is asked for a way to make it later. Where there is none, the
// caller waits for its turn and makes the call itself.
Outcome launch(const Call& call, aclrtStream native, uint64_t kind, const std::function<Deferred()>& defer = {});
// A call that takes no time on the device, all of whose arguments can be kept. It is held only behind others.
Outcome keep_order(const Call& call, const StreamRef& stream, bool has_status = true);
// A call that is not scheduled. It waits for what is held, so that it overtakes nothing.
Word pass_after_held(const Call& call);
// The same, for one that may leave its stream waiting for another process.
Word pass_in_order(const Call& call);
// Whether the program has given a stream any call of that kind.
bool has_unscheduled_work() noexcept;

// The last held call that uses each of some objects.
class Uses {
 public:
  void note(const void* object, const Held& held);
  [[nodiscard]] Held of(const void* object);
  Held forget(const void* object);

 private:
  std::mutex mutex_;
  std::unordered_map<const void*, Held> by_object_;
};

// Of events, descriptors, buffers and attributes.
Uses& uses();
// A lane keeps the order of its own calls alone. This waits for a use of `object` that is held in another.
void await_other_lanes(const void* object, const StreamRef& stream);
// Destroys the object once no held call needs it.
aclError destroy_after_use(const Call& call, const void* object, bool has_status);

}  // namespace keel::shim::acl
