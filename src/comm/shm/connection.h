// One side of a `shm:` connection. connection.cpp has its life and its socket, sending.cpp and receiving.cpp its rings.
//
// A small message goes through the ring. A large one is offered, and the receiver then copies it straight from a lent
// segment, or has the kernel read it from the sender, or pulls it through the ring in parts. Neither side ever writes
// to the other's own memory, so once a transfer has failed, nothing touches its memory.
#pragma once

#include <deque>
#include <list>

#include "comm/copies.h"
#include "comm/shm/loans.h"
#include "comm/shm/ring.h"

namespace keel::shm {

// What the table's `destroy` and `arm` take.
class Endpoint {
 public:
  Endpoint() = default;
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  virtual ~Endpoint() = default;

  virtual void arm(int32_t& descriptor, int64_t& timeout_ns) = 0;
};

class Connection final : public Endpoint {
 public:
  struct Offer {
    Record::Large large;
    std::list<Offer>::iterator place;
  };

  Connection(std::unique_ptr<shmem::Channel> channel, bool single_copy)
      : channel_(std::move(channel)), may_lend_(single_copy), may_read_peer_(single_copy) {}
  ~Connection() override;
  // For the side that connects. The other waits for the segment.
  void make_segment();

  // True if it has finished.
  [[nodiscard]] bool send(const keel_envelope& envelope, keel_transfer& transfer);
  [[nodiscard]] bool send_now(const keel_envelope& envelope, const void* data, int64_t bytes);
  void fetch(Offer& offer, keel_transfer& transfer);
  void decline(Offer& offer) noexcept;
  // Lends the segment that holds these bytes, if there is one.
  Source locate(const void* address, int64_t bytes) noexcept {
    return may_lend_ ? lender_->locate(address, bytes) : Source{};
  }

  [[nodiscard]] int32_t progress(keel_transport_sink& sink);
  void arm(int32_t& descriptor, int64_t& timeout_ns) override;
  void describe(keel_fact_fn add, void* sink) const;

 private:
  // A record that waits for room.
  struct Outgoing {
    Record::Kind kind;
    Record record;
    keel_transfer* transfer = nullptr;  // Of a message.

    [[nodiscard]] int64_t data_bytes() const noexcept { return transfer ? message_data_bytes(record.bytes) : 0; }
  };
  struct Offered {
    keel_transfer* transfer;
    bool pulled = false;
    bool streaming = false;
  };
  struct Stream {
    Offered* offered;
    SpanCursor cursor;
  };
  struct Fetch {
    Record::Large large;
    keel_transfer* transfer;
    SpanCursor cursor;
    bool borrowed = false;  // Some of it came straight from the sender's memory.
  };

  void use_segment(std::shared_ptr<shmem::Segment> segment, size_t side);
  void read_socket();
  void take_packet(const Packet& packet, std::vector<shmem::Fd> descriptors);
  void wake_peer(uint32_t if_it_wants) noexcept {
    if (peer_->asleep.load() >= if_it_wants) ring_bell();
  }
  void ring_bell() noexcept;
  [[nodiscard]] bool shares_core() const noexcept;
  [[nodiscard]] bool has_work();

  // True if it was written now.
  bool post(const Outgoing& outgoing);
  void write(const Outgoing& outgoing) noexcept;
  void write_message(const keel_envelope& envelope, const keel_transfer& transfer) noexcept;
  bool write_waiting(keel_transport_sink& sink);
  void write_part(Stream& stream);
  void hear_pull(uint64_t id, int64_t bytes);
  void hear_done(uint64_t id, keel_transport_sink& sink);

  bool read_records(keel_transport_sink& sink);
  // False if nothing waits for a further message.
  bool take_record(Record::Kind kind, const Record& record, keel_transport_sink& sink);
  void take_part(Record::Kind kind, const Record& record, keel_transport_sink& sink);
  [[nodiscard]] const std::byte* find_lent(const Source& source, int64_t bytes);
  [[nodiscard]] bool prefers_kernel(const Fetch& fetch) const noexcept;
  void copy_lent(Fetch& fetch, const std::byte* source, int64_t bytes) noexcept;
  void pull(const Fetch& fetch);
  void copy_directly(keel_transport_sink& sink);
  [[nodiscard]] bool read_peer(Fetch& fetch) noexcept;
  void finish_first(std::deque<Fetch>& fetches, keel_transport_sink& sink);

  std::unique_ptr<shmem::Channel> channel_;
  std::shared_ptr<shmem::Segment> segment_;
  Side* own_ = nullptr;
  Side* peer_ = nullptr;
  uint64_t cookie_ = 0;
  bool may_lend_;
  bool may_read_peer_;
  bool crowded_ = false;
  bool armed_ = false;
  uint32_t idle_polls_ = 0;
  std::optional<Error> lost_;  // Reported once the ring is empty.

  RingWriter writer_;
  comm::RingFiller filler_;
  std::deque<Outgoing> outgoing_;
  std::unordered_map<uint64_t, Offered> offered_;
  uint64_t last_offered_ = 0;
  std::deque<Stream> streams_;
  std::shared_ptr<Lender> lender_;

  RingReader reader_;
  std::list<Offer> offers_;
  std::deque<Fetch> direct_;
  std::deque<Fetch> pulled_;
  Borrower borrower_;
  int64_t mapped_bytes_ = 0;
  int64_t kernel_bytes_ = 0;
};

}  // namespace keel::shm
