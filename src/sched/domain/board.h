// A domain's board: a private file in the user's runtime folder, and the shared memory that it names.
//
// The memory is System V's and not the file's own, since cutting a mapped file short would kill every member with
// SIGBUS. It goes when its last user does. The file's locks say whose seat is whose, and cannot be scribbled on.
#pragma once

#include <mutex>
#include <string>

#include "sched/domain/layout.h"
#include "shmem/fd.h"

namespace keel {

class Board {
 public:
  enum class Use : uint8_t { member, observer };

  // A member makes what is missing, and takes a seat. An observer changes nothing.
  Board(std::string_view domain, Use use);
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;
  ~Board() { leave(); }

  [[nodiscard]] const std::string& domain() const noexcept { return domain_; }
  [[nodiscard]] const std::string& path() const noexcept { return path_; }
  // Null for an observer of a domain that nobody is in. It stays at one address.
  [[nodiscard]] BoardMemory* memory() const noexcept { return memory_; }
  [[nodiscard]] size_t seat() const noexcept { return seat_.load(std::memory_order_relaxed); }
  // By someone else.
  [[nodiscard]] bool is_taken(size_t seat, size_t count = 1) const noexcept;

  // Gives up the seat, and keeps the memory.
  void vacate() noexcept { file_ = {}; }
  // For a member. Puts back a file that was removed or overwritten, or follows it to the memory that it now names.
  void mend();

 private:
  struct Header {
    uint64_t magic = 0;
    uint32_t version = 0;
    int32_t segment = -1;
    uint64_t token = 0;
    uint64_t ipc_namespace = 0;

    bool operator==(const Header&) const = default;
  };

  [[nodiscard]] shmem::Fd open_file(Use use) const;
  [[nodiscard]] Header read_header() const noexcept;
  void check_header(const Header& header) const;
  [[nodiscard]] bool attach(const Header& header);
  void create_memory();
  void write_header() const;
  [[nodiscard]] size_t take_seat(int file) const;
  void leave() noexcept;

  std::string domain_;
  std::string path_;
  shmem::Fd file_;                 // A forked child would otherwise keep the seat.
  mutable std::mutex file_mutex_;  // The keeper may replace it while another thread asks about a seat.
  Header header_;
  BoardMemory* memory_ = nullptr;
  std::atomic<size_t> seat_{0};
};

void ring(std::atomic<uint32_t>& bell) noexcept;
// Sleeps until the bell is no longer `seen`, or for so long.
void await_ring(std::atomic<uint32_t>& bell, uint32_t seen, int64_t timeout_ns) noexcept;

}  // namespace keel
