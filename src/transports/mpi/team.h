// A duplicate of a communicator, and the messages on it. The caller keeps calls from overlapping.
#pragma once

#include <deque>
#include <list>
#include <vector>

#include "library.h"

namespace keel::mpi {

// MPI gives a freed communicator's number to a later one, which would then get any message that was left over. So a
// team that closes learns how many messages it was sent, and takes them all before it frees its own.
class Team {
 public:
  enum class State : uint8_t { forming, formed, open, closed, draining };

  struct Request {
    MPI_Request native{};
    bool receiving = false;
    bool cancelled = false;
    bool unwanted = false;        // Only the team will end it.
    std::vector<char> own_bytes;  // If it does not use the caller's memory.
    std::list<Request>::iterator place;
  };

  // Starts to duplicate `origin`, which has passed `check_communicator`.
  explicit Team(MPI_Comm origin);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  [[nodiscard]] MPI_Comm origin() const noexcept { return origin_; }
  [[nodiscard]] int32_t rank() const noexcept { return rank_; }
  [[nodiscard]] int32_t size() const noexcept { return static_cast<int32_t>(sent_.size()); }

  // Makes progress, and says whether it is past forming.
  bool has_formed();

  Request& send(int32_t peer, int32_t channel, const void* data, int64_t bytes);
  Request& receive(int32_t peer, int32_t channel, void* data, int64_t capacity);
  // Has that peer's next message on that channel dropped, by a later call if it has not come.
  void drop(int32_t peer, int32_t channel);
  // True, or a failure, ends the request.
  bool test(Request& request);
  // The same for one that nobody wants any more.
  bool cancel(Request& request);

  // Makes progress with closing. True once the communicator has been freed.
  bool drain();

  State state = State::forming;

 private:
  Request& add_request(bool receiving);
  Request& started(const char* call, int code, Request& request);
  bool take_leftover(int peer, int channel);

  MPI_Comm origin_;
  MPI_Comm own_{};
  MPI_Request collective_{};  // The duplication, and later the counting.
  int rank_ = 0;
  std::list<Request> requests_;
  std::deque<std::pair<int, int>> to_drop_;  // Peers and channels.
  std::vector<int64_t> sent_;                // To each rank.
  int64_t received_ = 0;
  int64_t expected_ = 0;
};

// Refuses what is no intracommunicator, where MPI would end the program.
void check_communicator(MPI_Comm communicator);

}  // namespace keel::mpi
