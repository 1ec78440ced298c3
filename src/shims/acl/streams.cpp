#include "shims/acl/streams.h"

#include <unordered_map>

namespace keel::shim::acl {
namespace {

struct Streams {
  std::mutex mutex;
  std::unordered_map<aclrtStream, StreamRef> created;
  std::unordered_map<aclrtContext, StreamRef> defaults;
};

// It is never destroyed, since the program's own destructors destroy streams.
Streams& streams() {
  static auto* const all = new Streams;
  return *all;
}

// Events that are recorded during a capture become part of the graph.
std::atomic<int32_t> captures{0};
std::atomic<bool> any_default_is_adopted{false};

struct DefaultHandle : OwnCalls {
  KEEL_OWN_CALL(aclrtCtxGetCurrentDefaultStream);
};

bool names_default_stream(aclrtStream native) {
  if (!native) return true;
  static const DefaultHandle calls;
  aclrtStream handle = nullptr;
  return calls.complete && calls.aclrtCtxGetCurrentDefaultStream(&handle) == ACL_SUCCESS && handle == native;
}

int32_t current_device() {
  int32_t device = -1;
  return runtime().aclrtGetDevice(&device) == ACL_SUCCESS ? device : -1;
}

StreamRef make_stream(aclrtStream native, aclrtContext context, int32_t device) {
  if (device < 0) return nullptr;
  Lane* const lane = Lane::find("foreign:ascend:" + std::to_string(device), "ACL", Lane::Holding::calls);
  return lane ? std::make_shared<AclStream>(native, context, device, *lane) : nullptr;
}

StreamRef default_stream() {
  aclrtContext context = current_context();
  if (!context) return nullptr;
  const int32_t device = current_device();  // A context's address may have been another device's.
  std::unique_lock lock(streams().mutex);
  StreamRef& known = streams().defaults[context];
  if (known && known->device == device) return known;
  lock.unlock();
  const StreamRef made = make_stream(nullptr, context, device);
  lock.lock();
  if (!known || known->device != device) known = made;
  return known;
}

}  // namespace

Marks::Mark Marks::record(aclrtStream stream) noexcept {
  const std::lock_guard lock(mutex_);
  if (spare_.empty()) {
    try {
      all_.reserve(all_.size() + 1);
      spare_.reserve(all_.size() + 1);
    } catch (const std::bad_alloc&) {
      return {};
    }
    aclrtEvent made = nullptr;
    if (runtime().aclrtCreateEventExWithFlag(&made, ACL_EVENT_CAPTURE_STREAM_PROGRESS) != ACL_SUCCESS) return {};
    all_.push_back(made);
    spare_.push_back(made);
  }
  const Mark mark{spare_.back(), generation_};
  if (runtime().aclrtRecordEvent(mark.event, stream) != ACL_SUCCESS) return {};
  spare_.pop_back();
  return mark;
}

bool Marks::is_reached(Mark mark) noexcept {
  const std::lock_guard lock(mutex_);
  if (mark.generation != generation_) return true;
  const InContext borrowed(context_);
  aclrtEventRecordedStatus status = ACL_EVENT_RECORDED_STATUS_COMPLETE;
  return runtime().aclrtQueryEventStatus(mark.event, &status) != ACL_SUCCESS ||
         status == ACL_EVENT_RECORDED_STATUS_COMPLETE;
}

void Marks::give_back(Mark mark) noexcept {
  const std::lock_guard lock(mutex_);
  if (mark.generation == generation_) spare_.push_back(mark.event);
}

void Marks::clear() noexcept {
  const std::lock_guard lock(mutex_);
  if (all_.empty()) return;
  const InContext borrowed(context_);
  for (aclrtEvent event : all_) runtime().aclrtDestroyEvent(event);
  all_.clear();
  spare_.clear();
  ++generation_;
}

void add_stream(aclrtStream native) {
  aclrtContext context = current_context();
  StreamRef made = context ? make_stream(native, context, current_device()) : nullptr;
  const std::lock_guard lock(streams().mutex);
  streams().created[native] = std::move(made);
}

void remove_stream(const StreamRef& stream) {
  const std::lock_guard lock(streams().mutex);
  const auto found = streams().created.find(stream->native);
  // Another thread may have been given its handle by now.
  if (found != streams().created.end() && found->second == stream) streams().created.erase(found);
}

StreamRef find_stream(aclrtStream native) {
  if (!native) return default_stream();
  const std::lock_guard lock(streams().mutex);
  const auto found = streams().created.find(native);
  return found == streams().created.end() ? nullptr : found->second;
}

StreamRef stream_to_schedule(aclrtStream native) {
  StreamRef stream = captures > 0 ? nullptr : find_stream(native);
  return stream && (!native || stream->context == current_context()) ? stream : nullptr;
}

std::vector<StreamRef> all_streams() {
  const std::lock_guard lock(streams().mutex);
  std::vector<StreamRef> all;
  for (const auto* list : {&streams().created, &streams().defaults}) {
    for (const auto& entry : *list) {
      if (entry.second) all.push_back(entry.second);
    }
  }
  return all;
}

std::vector<StreamRef> streams_among(const Words& words) {
  const std::lock_guard lock(streams().mutex);
  std::vector<StreamRef> among;
  for (const Word word : words) {
    const auto found = streams().created.find(reinterpret_cast<aclrtStream>(word));
    if (found != streams().created.end() && found->second) among.push_back(found->second);
  }
  return among;
}

void note_adoption(aclrtStream native) {
  const StreamRef stream = names_default_stream(native) ? default_stream() : nullptr;
  if (stream) any_default_is_adopted = stream->is_adopted = true;
}

StreamRef adopted_default_stream() {
  const StreamRef stream = any_default_is_adopted ? default_stream() : nullptr;
  return stream && stream->is_adopted ? stream : nullptr;
}

void count_captures(int change) noexcept { captures += change; }

void await_held() {
  for (Lane* lane : Lane::all()) lane->await(lane->ticket());
}

}  // namespace keel::shim::acl
