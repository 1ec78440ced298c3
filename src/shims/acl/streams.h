// The program's streams, and the lanes of their devices.
#pragma once

#include "shims/acl/call.h"
#include "shims/acl/runtime.h"
#include "shims/lane.h"

namespace keel::shim::acl {

// The events by which the shim sees how far a stream has come.
class Marks {
 public:
  struct Mark {
    aclrtEvent event = nullptr;
    uint64_t generation = 0;
  };

  explicit Marks(aclrtContext context) noexcept : context_(context) {}

  // In the stream's context. If it cannot, the mark is one that has been reached.
  Mark record(aclrtStream stream) noexcept;
  bool is_reached(Mark mark) noexcept;
  void give_back(Mark mark) noexcept;
  // Destroys the events before their context goes. The marks so far then count as reached.
  void clear() noexcept;

 private:
  void* const context_;
  std::mutex mutex_;
  uint64_t generation_ = 1;
  std::vector<aclrtEvent> all_;
  std::vector<aclrtEvent> spare_;
};

struct AclStream final : Stream {
  AclStream(aclrtStream given, aclrtContext its_context, int32_t its_device, Lane& its_lane)
      : Stream(true), native(given), context(its_context), device(its_device), lane(its_lane) {}

  void* const native;
  void* const context;
  const int32_t device;
  Lane& lane;
  const std::shared_ptr<Marks> marks = std::make_shared<Marks>(context);
  std::atomic<aclError> late_error{ACL_SUCCESS};  // The first of a call that had been held, and had returned.
  std::atomic<bool> may_wait_outside{false};      // For another process, say, before its next launch can run.
  std::atomic<bool> is_adopted{false};            // By Keel's driver. It is noted only of a default stream.
};
using StreamRef = std::shared_ptr<AclStream>;

// Follows one that this thread has just created.
void add_stream(aclrtStream native);
void remove_stream(const StreamRef& stream);
// Null if it is not followed. The null stream is that of this thread's context.
StreamRef find_stream(aclrtStream native);
// The same, but null too unless a call on it may be held: this thread has its context, and no graph is being captured.
StreamRef stream_to_schedule(aclrtStream native);
std::vector<StreamRef> all_streams();
// Those created ones whose handles are among a call's words. Some may be there by chance.
std::vector<StreamRef> streams_among(const Words& words);
// Notes that Keel's driver uses this handle, if it is null or another name for this thread's default stream.
void note_adoption(aclrtStream native);
// This thread's default stream, or null unless that has been noted of it.
StreamRef adopted_default_stream();
void count_captures(int change) noexcept;

// Waits until all that is held, on any device, has been passed to CANN.
void await_held();

}  // namespace keel::shim::acl
