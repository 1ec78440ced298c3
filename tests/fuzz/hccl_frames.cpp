// The frames and parts of hccl://. The fuzzer plays the peer of the real plugin, with the test double for CANN between
// them in place of HCCL. Whatever it sends, the connection ends with a reason, Keel breaks none of the double's rules,
// and the listener serves the next caller.
#include <keel/link.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include "../cann/control.h"
#include "checks.h"
#include "drivers/ascend/links/address.h"
#include "peer.h"
#include "target.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): these are declarators.
#define DECLARE_RAW_CALL(Result, name, parameters, need) extern "C" Result name parameters;
CANN_HCCL_RAW_CALLS(DECLARE_RAW_CALL)

namespace keel::fuzz {
namespace {

enum class RawKind : uint64_t { message = 0x6B48'0001'0000'0000, offer, pull, data, decline, ping };
struct RawFrame {
  RawKind kind;
  keel_envelope envelope;
  int64_t bytes;
  uint64_t offer;
};
using Cuts = std::vector<int64_t>;

const keel_transport *hccl = nullptr;
void *hccl_listener = nullptr;
HcclAddr hccl_door{};

void require_raw(HcclResult result) { require(result == HCCL_SUCCESS, "the double refused the fuzzer's own call"); }

int64_t large_size() { return hccl->eager_bytes + pick({1, 4000}); }

// HCCL scatters a part into at most 64 spans.
int64_t span_count() { return one_in(8) ? pick({64, 65, 130}) : pick({1, 3}); }

// Up to three more offsets within a message, in order.
Cuts cut_further(int64_t bytes, const Cuts &given = {}) {
  std::set cuts(given.begin(), given.end());
  for (uint64_t more = bytes > 1 ? below(4) : 0; more > 0; --more) {
    cuts.insert(pick({int64_t{1}, bytes - 1, 1 + static_cast<int64_t>(below(bytes - 1))}));
  }
  return {cuts.begin(), cuts.end()};
}

class HcclPeer : TransportPeer {
 public:
  HcclPeer() : TransportPeer(*hccl) {
    HcclAddr local = hccl_door;
    local.info.tcp.port = 0;
    require_raw(HcclRawOpen(&own_));
    while (HcclRawBind(own_, &local) == HCCL_E_AGAIN) continue;
    require_raw(HcclRawConnect(own_, &hccl_door));
    require_ok(hccl->accept(hccl_listener, &theirs_));
    require(theirs_ != nullptr, "a caller was not accepted");
  }
  ~HcclPeer() override { hang_up(); }

  void converse() {
    for (uint64_t turns = 1 + below(4); turns > 0; --turns) take_turn();
    await([&] { return !pump(); });
    require_unbroken();
    if (ended_) return;
    if (one_in(50)) return cross_farewells();
    hang_up();
    start_send(0, 0);  // Only a sender learns that its peer has gone, and Keel's own ping is 200 ms away.
    while (!ended_) progress();
  }

 private:
  void take_turn() {
    if (ended_) return;
    if (one_in(8)) say({RawKind::ping});
    (this->*pick({&HcclPeer::tell, &HcclPeer::offer, &HcclPeer::offer, &HcclPeer::pull, &HcclPeer::pull}))();
  }

  // So offers overlap, and are answered in any order. Gives whether the connection lives.
  bool digress() {
    if (one_in(4)) take_turn();
    return !ended_;
  }

  void hang_up() {
    if (own_) require_raw(HcclRawClose(std::exchange(own_, nullptr)));
  }

  bool pump() override {
    bool moved = !ended_ && progress();
    for (;; moved = true) {
      int found = 0;
      HcclMessage message = nullptr;
      HcclStatus status{};
      HcclRequest request = nullptr;
      require_raw(HcclRawImprobe(own_, &found, &message, &status));
      if (found == 0) return moved;
      std::string &room = heard_.emplace_back(status.count, '\0');
      require_raw(HcclRawImrecv(room.data(), status.count, HCCL_DATA_TYPE_INT8, &message, &request));
    }
  }

  // The double copies at once, so no request needs waiting for. False if it has no room.
  bool post(const std::string &bytes) {
    HcclRequest request = nullptr;
    const auto count = static_cast<int>(bytes.size());
    return HcclRawIsend(bytes.data(), count, HCCL_DATA_TYPE_INT8, own_, &request) == HCCL_SUCCESS;
  }

  void write(std::string bytes) {
    if (strikes(50)) {
      bytes.resize(pick<size_t>({0, below(bytes.size()), bytes.size() + 1, bytes.size() + 8,
                                 sizeof(RawFrame) + (KEEL_MAX_PIECES + 1) * sizeof(int64_t)}));
    }
    for (int copies = strikes(40) ? pick({0, 2, 2}) : 1; copies > 0; --copies) await([&] { return post(bytes); });
    if (one_in(2)) pump();
  }

  static std::string pack(const RawFrame &frame, const Cuts &cuts = {}) {
    std::string bytes(reinterpret_cast<const char *>(&frame), sizeof frame);
    if (!cuts.empty()) bytes.append(reinterpret_cast<const char *>(cuts.data()), cuts.size() * sizeof(int64_t));
    return bytes;
  }

  void say(RawFrame frame, const Cuts &cuts = {}) {
    if (strikes(30)) frame.kind = RawKind{static_cast<uint64_t>(RawKind::message) + below(7)};
    if (strikes(30)) frame.offer = below(4);
    if (strikes(30)) frame.bytes = one_in(2) ? awkward_number() : hccl->eager_bytes + pick({0, 1});
    if (strikes(40)) spoil(frame);
    write(pack(frame, cuts));
  }

  void say_parts(int64_t bytes, Cuts cuts) {
    if (!cuts.empty() && strikes(4)) cuts.clear();
    cuts = cut_further(bytes, cuts);
    if (bytes > 0) cuts.push_back(bytes);
    for (int64_t start = 0; const int64_t end : cuts) {
      if (end > bytes || end <= start) return;  // Damage has changed the size that Keel expects.
      write(std::string(end - std::exchange(start, end), static_cast<char>(kFilling)));
    }
  }

  // Reads Keel's raw messages, up to a frame of this kind. Gives the cuts that follow it.
  Cuts hear(RawKind kind, uint64_t number) {
    Cuts cuts;
    RawFrame frame{};
    await([&] {
      for (; frame.kind != kind && !heard_.empty(); heard_.pop_front()) {
        const std::string &bytes = heard_.front();
        if (bytes.copy(reinterpret_cast<char *>(&frame), sizeof frame) < sizeof frame || frame.kind != kind) continue;
        cuts.resize((bytes.size() - sizeof frame) / sizeof(int64_t));
        bytes.copy(reinterpret_cast<char *>(cuts.data()), cuts.size() * sizeof(int64_t), sizeof frame);
      }
      return frame.kind == kind;
    });
    require((frame.kind == kind && frame.offer == number) || has_struck(), "Keel's frame is missing or wrong");
    return cuts;
  }

  void hear_parts(int64_t bytes, const Cuts &cuts) {
    std::set<int64_t> ends;
    int64_t heard = 0;
    for (; heard < bytes && await([&] { return !heard_.empty(); }); heard_.pop_front()) {
      require(heard_.front().find_first_not_of(static_cast<char>(kFilling)) == std::string::npos || has_struck(),
              "a wrong part");
      ends.insert(heard += std::ssize(heard_.front()));
    }
    require((heard == bytes && std::ranges::includes(ends, cuts)) || has_struck(), "the parts ignore the cuts");
  }

  void tell() {
    const std::vector body(pick<int64_t>({0, 1, 100, hccl->eager_bytes}), kFilling);
    arrived_bytes_ = -1;
    say({.kind = RawKind::message, .bytes = std::ssize(body)});
    say_parts(std::ssize(body), {});
    require_message(body);
  }

  void offer() {
    const int64_t bytes = large_size();
    const uint64_t number = ++offers_made_;
    offer_ = nullptr;
    say({.kind = RawKind::offer, .bytes = bytes, .offer = number});
    if (!await([&] { return offer_ != nullptr; })) return;
    void *const name = offer_;
    const int64_t expected = arrived_bytes_;
    if (!digress()) return;
    if (expected > 2 * bytes || one_in(6)) {
      hccl->decline(theirs_, name);
      hear(RawKind::decline, number);
      return;
    }
    const Parcel &parcel = start_fetch(name, expected, span_count());
    const Cuts cuts = hear(RawKind::pull, number);
    digress();
    say({.kind = RawKind::data, .offer = number});
    say_parts(bytes, cuts);
    require_fetched(parcel);
  }

  void pull() {
    if (ended_) return;
    const int64_t bytes = large_size();
    const uint64_t number = ++offers_heard_;
    const Parcel &parcel = start_send(bytes, span_count());
    hear(RawKind::offer, number);
    digress();
    Cuts cuts = cut_further(bytes);
    if (!has_struck() && strikes(12)) {
      // Whatever the others are, this one is outside the message or not after them.
      cuts.push_back(pick<int64_t>({INT64_MIN, -1, 0, cuts.empty() ? 0 : cuts.front(), bytes, bytes + 1, INT64_MAX}));
      post(pack({.kind = RawKind::pull, .offer = number}, cuts));
      require(await([&] { return ended_; }), "wrong cuts were taken");
    } else if (one_in(6)) {
      say({.kind = RawKind::decline, .offer = number});
    } else {
      say({.kind = RawKind::pull, .offer = number}, cuts);
      hear(RawKind::data, number);
      hear_parts(bytes, cuts);
    }
    await([&] { return parcel.finished; });
  }

  // Keel closes while its last frame is unread. It lingers for 50 ms, and must read what comes, or two that close at
  // once would wait for each other.
  void cross_farewells() {
    start_send(0, 0);
    post(pack({.kind = RawKind::message, .bytes = hccl->eager_bytes}));
    post(std::string(hccl->eager_bytes, static_cast<char>(kFilling)));
    const int64_t before = cann_double_calls("HcclRawImrecv");
    hccl->destroy(std::exchange(theirs_, nullptr));
    require(cann_double_calls("HcclRawImrecv") == before + 2 || has_struck(), "a closing connection stopped reading");
    if (!has_struck()) reach("closed first");
  }

  HcclConn own_ = nullptr;
  std::deque<std::string> heard_;
  uint64_t offers_made_ = 0;
  uint64_t offers_heard_ = 0;
};

void open_hccl_door() {
  setenv("KEEL_ASCEND_PATH", KEEL_CANN_DOUBLE, 1);
  setenv("CANN_DOUBLE_ABORT", "1", 1);
  hccl = &built_transport("hccl");
  const char *address = nullptr;
  require_ok(hccl->listen("hccl://127.0.0.1:0", nullptr, 0, &hccl_listener, &address));
  hccl_door = ascend::parse_address(address);
}

void close_hccl_door() {
  hccl->destroy(hccl_listener);
  require(cann_double_live("HcclConn") == 0, "connections were left open");
}

void try_hccl_frames() { HcclPeer().converse(); }

constexpr const char *kHcclDepths[] = {"faultless",
                                       "unharmed",
                                       "closed first",
                                       "has gone",
                                       "unknown kind",
                                       "a frame of the wrong",
                                       "a message of the wrong",
                                       "an offer of the wrong",
                                       "an offer out of turn",
                                       "not on offer",
                                       "cuts that",
                                       "not pulled",
                                       "a part of the wrong",
                                       "runs past a cut"};

}  // namespace

const Target kHcclFrames{"hccl", 500, try_hccl_frames, kHcclDepths, open_hccl_door, close_hccl_door};

}  // namespace keel::fuzz
