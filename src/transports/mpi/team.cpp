#include "team.h"

#include <climits>
#include <utility>

#include "base/error.h"

namespace keel::mpi {
namespace {

// A message this short is copied, so that a group can send its farewell and go.
constexpr int64_t kLongestCopied = 512;

// Lends one of the program's communicators the handler that returns errors.
class ErrorsReturned {
 public:
  explicit ErrorsReturned(MPI_Comm communicator) : communicator_(communicator) {
    check("MPI_Comm_get_errhandler", KEEL_MPI(MPI_Comm_get_errhandler, communicator, &before_));
    KEEL_MPI(MPI_Comm_set_errhandler, communicator, constants.errors_return);
  }
  ErrorsReturned(const ErrorsReturned&) = delete;
  ErrorsReturned& operator=(const ErrorsReturned&) = delete;
  ~ErrorsReturned() {
    KEEL_MPI(MPI_Comm_set_errhandler, communicator_, before_);
    KEEL_MPI(MPI_Errhandler_free, &before_);
  }

 private:
  MPI_Comm communicator_;
  MPI_Errhandler before_{};
};

bool has_finished(MPI_Request& request) {
  int finished = 0;
  KEEL_MPI_CHECKED(MPI_Test, &request, &finished, MPI_STATUS_IGNORE);
  return finished != 0;
}

}  // namespace

void check_communicator(MPI_Comm communicator) {
  if (communicator == constants.no_communicator) refuse("communicator: expected a communicator, got MPI_COMM_NULL");
  // A bad handle has no handler. MPI 3 then uses the world's, and MPI 4 that of MPI_COMM_SELF.
  const ErrorsReturned world(constants.world);
  const ErrorsReturned self(constants.self);
  int inter = 0;
  if (KEEL_MPI(MPI_Comm_test_inter, communicator, &inter) != MPI_SUCCESS) {
    refuse("communicator: expected a live communicator, got a handle that {} does not know", KEEL_MPI_TITLE);
  }
  if (inter) refuse("communicator: expected an intracommunicator, got an intercommunicator. Merge it first");
}

Team::Team(MPI_Comm origin) : origin_(origin) {
  const ErrorsReturned lent(origin);
  int size = 0;
  KEEL_MPI_CHECKED(MPI_Comm_rank, origin, &rank_);
  KEEL_MPI_CHECKED(MPI_Comm_size, origin, &size);
  sent_.resize(size);
  KEEL_MPI_CHECKED(MPI_Comm_idup, origin, &own_, &collective_);
}

bool Team::has_formed() {
  if (state == State::forming && has_finished(collective_)) {
    KEEL_MPI_CHECKED(MPI_Comm_set_errhandler, own_, constants.errors_return);
    state = State::formed;
  }
  return state != State::forming;
}

Team::Request& Team::add_request(bool receiving) {
  const auto place = requests_.emplace(requests_.end());
  place->receiving = receiving;
  place->place = place;
  return *place;
}

Team::Request& Team::started(const char* call, int code, Request& request) {
  if (code != MPI_SUCCESS) requests_.erase(request.place);
  check(call, code);
  return request;
}

Team::Request& Team::send(int32_t peer, int32_t channel, const void* data, int64_t bytes) {
  if (bytes > INT_MAX) fail(KEEL_LIMIT_EXCEEDED, "MPI takes messages of at most {} bytes, not {}", INT_MAX, bytes);
  int64_t& count = sent_.at(peer);
  std::vector<char> copy;
  if (bytes <= kLongestCopied) {
    copy.assign(static_cast<const char*>(data), static_cast<const char*>(data) + bytes);
    data = copy.data();
  }
  Request& request = add_request(false);
  request.own_bytes = std::move(copy);
  const int code =
      KEEL_MPI(MPI_Isend, data, static_cast<int>(bytes), constants.byte, peer, channel, own_, &request.native);
  count += code == MPI_SUCCESS ? 1 : 0;
  return started("MPI_Isend", code, request);
}

Team::Request& Team::receive(int32_t peer, int32_t channel, void* data, int64_t capacity) {
  const int most = capacity > INT_MAX ? INT_MAX : static_cast<int>(capacity);
  Request& request = add_request(true);
  const int code = KEEL_MPI(MPI_Irecv, data, most, constants.byte, peer, channel, own_, &request.native);
  return started("MPI_Irecv", code, request);
}

bool Team::test(Request& request) {
  int finished = 0;
  MPI_Status status{};
  const int code = KEEL_MPI(MPI_Test, &request.native, &finished, &status);
  if (code == MPI_SUCCESS && !finished) return false;
  int withdrawn = 0;
  if (request.cancelled && code == MPI_SUCCESS) KEEL_MPI(MPI_Test_cancelled, &status, &withdrawn);
  if (request.receiving && !withdrawn) ++received_;
  requests_.erase(request.place);
  check("MPI_Test", code, KEEL_PEER_LOST);
  return true;
}

// MPI 4 deprecates cancelling a send, which is left for the peer to drain.
bool Team::cancel(Request& request) {
  if (request.receiving && !std::exchange(request.cancelled, true)) KEEL_MPI(MPI_Cancel, &request.native);
  return test(request);
}

bool Team::take_leftover(int peer, int channel) {
  int found = 0;
  MPI_Status status{};
  KEEL_MPI_CHECKED(MPI_Iprobe, peer, channel, own_, &found, &status);
  if (!found) return false;
  int bytes = 0;
  KEEL_MPI_CHECKED(MPI_Get_count, &status, constants.byte, &bytes);
  std::vector<char> leftover(bytes);
  Request& request = receive(status.MPI_SOURCE, status.MPI_TAG, leftover.data(), bytes);
  request.own_bytes = std::move(leftover);
  request.unwanted = true;
  test(request);
  return true;
}

// Each call adds one and looks for two, so the list stays about as long as the messages that have yet to be sent.
void Team::drop(int32_t peer, int32_t channel) {
  to_drop_.emplace_back(peer, channel);
  for (int looks = 0; looks < 2 && !to_drop_.empty(); ++looks) {
    const auto oldest = to_drop_.front();
    if (!take_leftover(oldest.first, oldest.second)) to_drop_.push_back(oldest);
    to_drop_.pop_front();
  }
  for (auto next = requests_.begin(); next != requests_.end();) {
    if (Request& request = *next++; request.unwanted) cancel(request);
  }
}

bool Team::drain() {
  if (state != State::draining) {
    KEEL_MPI_CHECKED(MPI_Ireduce_scatter_block, sent_.data(), &expected_, 1, constants.int64, constants.sum, own_,
                     &collective_);
    state = State::draining;
  }
  for (auto next = requests_.begin(); next != requests_.end();) cancel(*next++);
  while (take_leftover(MPI_ANY_SOURCE, MPI_ANY_TAG)) {
  }
  if (!has_finished(collective_) || received_ < expected_ || !requests_.empty()) return false;
  KEEL_MPI(MPI_Comm_free, &own_);
  return true;
}

}  // namespace keel::mpi
