// Messages over a channel.
//
// A small message travels with its envelope. A large one is offered, and when the receiver fetches it, UCX writes it
// straight into the receiver's memory; if that is in small pieces, it comes in frames and is copied there.
#pragma once

#include <keel/transport.h>

#include <deque>
#include <exception>
#include <unordered_map>
#include <vector>

#include "base/spans.h"
#include "meeting.h"

namespace keel::ucx {

class Connection final : public Endpoint {
 public:
  static constexpr int64_t kEagerBytes = int64_t{128} << 10;

  Connection(const Address& address, const Options& options);
  Connection(const Socket& greeted, const Options& options);

  // Gives whether the transfer has finished already.
  bool send(const keel_envelope& envelope, keel_transfer& transfer);
  bool send_now(const keel_envelope& envelope, const void* data, size_t bytes) noexcept;
  void fetch(uint64_t offer, keel_transfer& transfer);
  void decline(uint64_t offer) noexcept;
  int32_t progress(keel_transport_sink& sink);
  void arm(int32_t& descriptor, int64_t& timeout_ns) override;
  void describe(keel_fact_fn add, void* sink) const;

 private:
  static constexpr int64_t kMostFrameBytes = int64_t{256} << 10;

  enum class Kind : uint32_t {
    message = 1,  // Its bytes follow.
    offer,        // `number` is its size. Both sides count offers from 1, and below `number` names one.
    fetch,        // The places to write it to follow, or none if it is to come as data.
    data,         // Its next bytes follow.
    done,         // All of it has been written or sent.
    release,      // The receiver has it, or does not want it.
  };
  // What UCX sends at once is a run of these, each followed by its bytes.
  struct Header {
    Kind kind;
    uint32_t bytes;
    uint64_t number;
    keel_envelope envelope;
  };
  struct Place {
    uint64_t address;
    int64_t bytes;
  };
  struct Frame {
    Header header;
    keel_transfer* message;  // Or none.
    const Place* places;
  };
  struct Offered {
    enum class Stage : uint8_t { waiting, moving, moved };
    keel_transfer* transfer;
    SpanCursor unsent;
    Stage stage = Stage::waiting;
    std::deque<Place> places;
  };
  struct Fetched {
    keel_transfer* transfer;
    SpanCursor unfilled;
    std::vector<Place> places;
    bool asked = false;
  };

  static ucs_status_t receive(void* self, void* data, size_t bytes, unsigned flags) noexcept;
  void take_frames(std::span<const std::byte> bytes);
  void take_frame(const Header& header, const std::byte* bytes);
  void start_moving(Offered& offered, const Header& header, const std::byte* bytes);

  [[nodiscard]] bool has_unsent() const noexcept { return !frames_.empty() || !moving_.empty() || !sending_.empty(); }
  bool in_burst() noexcept;
  void count_frame() noexcept;
  bool drain();
  bool flush();
  void flush_unless_in_burst();
  void start_sending();
  void send_frames();
  int64_t send_bulk();
  void add_piece(const void* address, size_t bytes);
  int64_t add_pieces(SpanCursor& cursor, int64_t most_bytes);
  bool report_sent();
  bool peer_shares_core();

  Options options_;
  std::deque<Frame> frames_;
  std::deque<uint64_t> moving_;
  std::vector<uint64_t> unannounced_;  // Moved, with no `done` yet.
  int64_t unannounced_bytes_ = 0;
  std::unordered_map<uint64_t, Offered> offered_;
  std::unordered_map<uint64_t, Fetched> fetched_;
  uint64_t offers_made_ = 0;
  uint64_t offers_taken_ = 0;

  // What the channel is sending.
  std::vector<Header> headers_;
  std::vector<uct_iov_t> pieces_;
  std::vector<std::byte> gathered_;
  std::vector<keel_transfer*> sending_;

  std::vector<keel_transfer*> sent_;  // And not yet reported.
  keel_transport_sink* sink_ = nullptr;
  std::exception_ptr failure_;
  int64_t burst_ = 0;  // Frames in quick succession, since `progress`.
  int64_t last_frame_ns_ = 0;
  bool bulk_is_next_ = false;
  std::optional<bool> peer_is_local_;
  bool crowded_ = false;
  uint32_t idle_calls_ = 0;

  Channel channel_{receive, this};
  std::optional<Dialer> dialer_;
};

}  // namespace keel::ucx
