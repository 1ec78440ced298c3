#include <algorithm>
#include <array>
#include <list>
#include <thread>

#include "base/process.h"
#include "base/time.h"
#include "connection.h"

namespace keel::ascend {
namespace {

constexpr int64_t kLargestPart = 1 << 30;  // A count is an int.
constexpr size_t kMostSends = 64;
constexpr int64_t kPingNs = 200'000'000;
constexpr int64_t kLingerNs = 50'000'000;
constexpr int64_t kRetiredNs = 1'000'000'000;

// Connections whose last frames are still unread. Those that are open keep them going.
struct Retired {
  std::mutex mutex;
  int64_t open = 0;
  std::list<std::pair<std::unique_ptr<Connection>, Deadline>> waiting;
};

constinit PerProcess<Retired> retired;

void count_open() {
  Retired& all = retired.get();
  const std::lock_guard lock(all.mutex);
  ++all.open;
}

}  // namespace

Connection::Connection(HcclConn accepted) : Endpoint(accepted) { count_open(); }

Connection::Connection(const HcclAddr& local, const HcclAddr& peer) : local_(local), dialling_(peer) { count_open(); }

Connection::~Connection() {
  close(dialling_ || !outgoing_.empty() || !offered_.empty() || !pulled_.empty());
  for (void* address : regions_) unregister_memory(address);
}

// Moves the last frames on, and gives whether the peer has yet to read some. It touches no memory of Keel's.
bool Connection::is_taking_leave() noexcept {
  const auto is_users = [](const Outgoing& message) { return message.frame.empty(); };
  if (dialling_ || awaiting_ || !pulled_.empty() || std::ranges::any_of(outgoing_, is_users)) return false;
  const auto step = [&] {
    post();
    receive(nullptr);  // The peer may be taking its leave too.
    reap(nullptr);
  };
  return !outgoing_.empty() && guard(step) == KEEL_OK && !outgoing_.empty() && !failure_;
}

// A frame is lost unless the peer reads it before this side closes, and the last ones say that all went well. Waiting
// here is for a process that is about to exit, and does not help a peer that this very thread serves.
void Connection::retire() noexcept {
  std::unique_ptr<Connection> self(this);
  bool unread = false;
  for (const Deadline deadline = Deadline::after(kLingerNs); (unread = is_taking_leave()) && !deadline.passed();) {
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  Retired& all = *retired.peek();
  const std::lock_guard lock(all.mutex);
  if (--all.open == 0) return all.waiting.clear();
  if (!unread) return;
  for (void* address : std::exchange(regions_, {})) unregister_memory(address);
  guard([&] { all.waiting.emplace_back(std::move(self), Deadline::after(kRetiredNs)); });
}

void Connection::tend_retired() noexcept {
  Retired& all = *retired.peek();
  const std::unique_lock lock(all.mutex, std::try_to_lock);
  if (!lock) return;
  all.waiting.remove_if([](const auto& entry) { return entry.second.passed() || !entry.first->is_taking_leave(); });
}

bool Connection::dial() {
  if (local_ && !bind(*local_)) return false;
  local_.reset();
  const HcclResult result = raw().HcclRawConnect.unchecked(native_, &dialling_.value());
  if (result == HCCL_E_AGAIN) return false;
  if (result == HCCL_E_UNAVAIL) {
    fail(KEEL_INVALID_STATE, "HCCL allows a process one link to an address, and 512 in all");
  }
  if (result == HCCL_E_TCP_CONNECT) fail(KEEL_NOT_FOUND, "nobody listens there");
  raw().HcclRawConnect.check(result);
  dialling_.reset();
  return true;
}

void Connection::queue(const Frame& frame, std::span<const int64_t> cuts) {
  std::vector<std::byte> bytes(sizeof frame + cuts.size_bytes());
  std::memcpy(bytes.data(), &frame, sizeof frame);
  std::ranges::copy(std::as_bytes(cuts), bytes.begin() + sizeof frame);
  outgoing_.push_back({.frame = std::move(bytes)});
}

void Connection::queue_parts(keel_transfer& transfer, std::span<const int64_t> cuts) {
  for (SpanCursor cursor(transfer); cursor.left() > 0;) {
    const int64_t done = transfer.bytes - cursor.left();
    if (!cuts.empty() && cuts.front() == done) cuts = cuts.subspan(1);
    outgoing_.push_back({.part = cursor.take(std::min(kLargestPart, cuts.empty() ? INT64_MAX : cuts.front() - done))});
  }
  outgoing_.back().finishes = &transfer;
}

void Connection::send(const keel_envelope& envelope, keel_transfer& transfer) {
  if (transfer.bytes <= kEagerBytes) {
    queue({Kind::message, envelope, transfer.bytes});
    queue_parts(transfer, {});
  } else {
    queue({Kind::offer, envelope, transfer.bytes, ++last_offer_});
    offered_[last_offer_] = &transfer;
  }
  post();
}

void Connection::post() {
  while (!dialling_ && !failure_ && sends_.size() < std::min(outgoing_.size(), kMostSends)) {
    Outgoing& next = outgoing_[sends_.size()];
    const std::span<std::byte> bytes = next.frame.empty() ? next.part : next.frame;
    HcclRequest& request = sends_.emplace_back();
    const HcclResult result = raw().HcclRawIsend.unchecked(bytes.data(), static_cast<int>(bytes.size()),
                                                           HCCL_DATA_TYPE_INT8, native_, &request);
    if (result == HCCL_SUCCESS) continue;
    sends_.pop_back();
    if (result != HCCL_E_AGAIN) failure_.emplace(KEEL_PEER_LOST, format("HcclRawIsend gave {}", result));
    return;
  }
}

bool Connection::reap(keel_transport_sink* sink) {
  if (sends_.empty() || failure_) return false;
  int count = 0;
  std::array<int, kMostSends> indices{};
  std::array<HcclStatus, kMostSends> statuses{};
  const HcclResult result = raw().HcclRawTestSome.unchecked(static_cast<int>(sends_.size()), sends_.data(), &count,
                                                            indices.data(), statuses.data());
  for (int i = 0; i < count; ++i) outgoing_[indices[i]].ended = statuses[i].error == HCCL_SUCCESS;
  if (result != HCCL_SUCCESS) failure_.emplace(KEEL_PEER_LOST, "the peer has gone, or cannot be reached");
  for (; !sends_.empty() && outgoing_.front().ended; sends_.erase(sends_.begin())) {
    keel_transfer* const finished = outgoing_.front().finishes;
    outgoing_.pop_front();
    if (finished && sink) sink->finished(sink, finished);
  }
  return count > 0;
}

bool Connection::progress(keel_transport_sink& sink) {
  tend_retired();
  if (dialling_ && !dial()) return false;
  const int64_t now = services->now_ns();
  if (outgoing_.empty() && now - pinged_ns_ >= kPingNs) {
    queue({Kind::ping});
    pinged_ns_ = now;
  }
  // The peer has read a send before it answers it, so this order ends that send before Keel hears the answer.
  const bool sent = reap(&sink);
  const bool heard = receive(&sink);
  post();
  if (failure_ && !heard) throw Error(*failure_);
  if (sent || heard) moved_ns_ = now;
  return sent || heard;
}

int64_t Connection::pause_ns() const noexcept {
  constexpr int64_t kShortestPauseNs = 20'000;
  if (failure_) return 0;
  return std::clamp((services->now_ns() - moved_ns_) / 4, kShortestPauseNs, kLongestPauseNs);
}

void* Connection::add_region(void* address, int64_t bytes) {
  std::multiset<void*> fresh{address};
  if (!register_memory(address, bytes)) return nullptr;
  regions_.merge(fresh);
  return address;
}

void Connection::drop_region(void* address) noexcept {
  regions_.erase(regions_.find(address));
  unregister_memory(address);
}

}  // namespace keel::ascend
