// Keel's messages over one raw connection.
//
// A raw message has no tag, comes from one buffer, and is read by its receiver straight from there. So each of Keel's
// is a frame, and then a raw message, a part, for each span. Only HCCL ever touches a span, which may be on a device. A
// large message is offered, and its parts are sent when it is pulled, so raw messages are always received in order.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>

#include "base/spans.h"
#include "endpoint.h"

namespace keel::ascend {

class Connection final : public Endpoint {
 public:
  static constexpr int64_t kEagerBytes = 16 << 10;

  explicit Connection(HcclConn accepted);
  Connection(const HcclAddr& local, const HcclAddr& peer);
  ~Connection() override;
  void retire() noexcept override;

  void send(const keel_envelope& envelope, keel_transfer& transfer);
  void fetch(uint64_t offer, keel_transfer& transfer);
  void decline(uint64_t offer) noexcept;
  // Whether it did anything.
  bool progress(keel_transport_sink& sink);
  [[nodiscard]] int64_t pause_ns() const noexcept override;

  // Null if the memory stays unregistered.
  void* add_region(void* address, int64_t bytes);
  void drop_region(void* address) noexcept;

 private:
  enum class Kind : uint64_t {
    message = 0x6B48'0001'0000'0000,  // Its parts follow.
    offer,
    pull,  // The frame goes on with its cuts: the rising offsets, inside the message, at which a part must end.
    data,  // The parts of what was pulled follow.
    decline,
    ping,  // HCCL tells only a sender that its peer has gone.
  };
  struct Frame {
    Kind kind;
    keel_envelope envelope;
    int64_t bytes;
    uint64_t offer;  // Each side counts its own from 1.
  };
  // One raw message. The last of a transfer's finishes it.
  struct Outgoing {
    std::vector<std::byte> frame;
    std::span<std::byte> part;
    keel_transfer* finishes;
    bool ended;
  };

  // In sending.cpp.
  bool dial();
  void queue(const Frame& frame, std::span<const int64_t> cuts = {});
  void queue_parts(keel_transfer& transfer, std::span<const int64_t> cuts);
  void post();
  bool reap(keel_transport_sink* sink);
  bool is_taking_leave() noexcept;
  static void tend_retired() noexcept;

  // In receiving.cpp.
  bool receive(keel_transport_sink* sink);
  bool start_receive();
  void hear_frame(keel_transport_sink& sink);
  void hear_parts(keel_transport_sink& sink);
  keel_transfer& take_offered(uint64_t offer);

  std::optional<HcclAddr> local_;  // Until it is bound.
  std::optional<HcclAddr> dialling_;
  std::optional<Error> failure_;  // It is reported once nothing more comes.
  int64_t moved_ns_ = services->now_ns();
  int64_t pinged_ns_ = moved_ns_;
  std::multiset<void*> regions_;

  std::deque<Outgoing> outgoing_;
  std::vector<HcclRequest> sends_;  // Of the first of those.
  uint64_t last_offer_ = 0;
  std::map<uint64_t, keel_transfer*> offered_;

  uint64_t last_offer_heard_ = 0;
  std::map<uint64_t, keel_transfer*> pulled_;
  HcclMessage probed_ = nullptr;
  int probed_bytes_ = 0;
  HcclRequest receiving_ = nullptr;
  std::vector<std::byte> incoming_;  // A frame, and then the parts of a message.
  keel_span incoming_span_{};
  std::optional<Frame> awaiting_;  // The frame whose parts are coming,
  SpanCursor cursor_;              // and where they go.
};

}  // namespace keel::ascend
