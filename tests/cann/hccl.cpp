// libhccl.so. In each collective every rank sends all that it has to every other, through the one that made the root
// information, and works out its own result. As in HCCL, a rank that never comes is waited for until a timeout.
#include "vendor/cann/hccl.h"

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <map>
#include <set>
#include <span>
#include <thread>
#include <vector>

#include "halves.h"
#include "state.h"
#include "wire.h"

CANN_HCCL_CALLS(DOUBLE_DECLARE)

namespace cann_double {
namespace {

using Counts = std::vector<uint64_t>;

class Patience {
 public:
  Patience(const char *name, int64_t seconds)
      : end_(std::chrono::steady_clock::now() + std::chrono::seconds(setting(name, seconds))) {}

  // For a moment, or until the socket is ready.
  void wait(int socket, short events) const {
    if (stream_is_aborted()) fail(ACL_ERROR_RT_STREAM_ABORT, "the stream was aborted");
    if (std::chrono::steady_clock::now() > end_) fail(HCCL_E_TIMEOUT, "a rank did not come");
    pollfd wanted{.fd = socket, .events = events};
    poll(&wanted, 1, 2);
  }

  void move(int socket, void *data, size_t bytes, bool sends) const {
    for (auto *next = static_cast<char *>(data); bytes > 0;) {
      const ssize_t moved =
          sends ? send(socket, next, bytes, MSG_DONTWAIT | MSG_NOSIGNAL) : recv(socket, next, bytes, MSG_DONTWAIT);
      if (moved <= 0) wait(moved < 0 && errno == EAGAIN ? socket : -1, sends ? POLLOUT : POLLIN);
      next += std::max<ssize_t>(moved, 0);
      bytes -= std::max<ssize_t>(moved, 0);
    }
  }

  void move(int socket, std::string &text, bool sends) const {
    size_t bytes = text.size();
    move(socket, &bytes, sizeof bytes, sends);
    text.resize(bytes);
    move(socket, text.data(), bytes, sends);
  }

 private:
  std::chrono::steady_clock::time_point end_;
};

struct Comm {
  ~Comm() {
    for (const auto &[other, socket] : sockets) close(socket);
  }

  std::vector<std::string> gather(const Patience &patience, std::string own) const {
    std::vector<std::string> all(ranks);
    all[rank] = std::move(own);
    for (const auto &[other, socket] : sockets) patience.move(socket, all[is_hub ? other : rank], !is_hub);
    for (const auto &[other, socket] : sockets) {
      for (std::string &part : all) patience.move(socket, part, is_hub);
    }
    return all;
  }

  uint32_t rank = 0;
  uint32_t ranks = 0;
  int32_t device = 0;
  bool is_hub = false;
  std::map<uint32_t, int> sockets;  // The hub's by rank. Any other has one, to the hub.
  std::atomic<int> unfinished{0};
  std::atomic<bool> running{false};
};

struct Comms {
  std::set<int32_t> connecting;  // Devices.
  std::mutex mutex;
  std::map<std::string, std::pair<int32_t, int>> roots;  // A device, and its listener.
  std::map<HcclComm, std::shared_ptr<Comm>> live;
};

std::shared_ptr<Comm> find(HcclComm handle) {
  const std::lock_guard lock(the<Comms>().mutex);
  expect(the<Comms>().live.contains(handle), HCCL_E_PTR, "the communicator is not a live one");
  return the<Comms>().live.at(handle);
}

size_t size_of(HcclDataType type) {
  static const std::map<HcclDataType, size_t> sizes{
      {HCCL_DATA_TYPE_INT8, 1},  {HCCL_DATA_TYPE_UINT8, 1}, {HCCL_DATA_TYPE_FP16, 2},  {HCCL_DATA_TYPE_BFP16, 2},
      {HCCL_DATA_TYPE_INT32, 4}, {HCCL_DATA_TYPE_FP32, 4},  {HCCL_DATA_TYPE_INT64, 8}, {HCCL_DATA_TYPE_FP64, 8}};
  expect(sizes.contains(type), HCCL_E_PARA, "the type is unknown");
  return sizes.at(type);
}

bool is_310p() { return std::string_view(aclrtGetSocName()).starts_with("Ascend310P"); }

void check_reduction(HcclDataType type, HcclReduceOp op) {
  expect(op >= HCCL_REDUCE_SUM && op <= HCCL_REDUCE_MIN, HCCL_E_PARA, "the operation is unknown");
  expect(type != HCCL_DATA_TYPE_UINT8 && type != HCCL_DATA_TYPE_FP64 &&
             (type != HCCL_DATA_TYPE_BFP16 || op != HCCL_REDUCE_PROD),
         HCCL_E_NOT_SUPPORT, "no chip before the 950 has such a reduction");
  expect((type != HCCL_DATA_TYPE_BFP16 || !is_early_chip()) && (type != HCCL_DATA_TYPE_INT64 || !is_310p()),
         HCCL_E_NOT_SUPPORT, "this chip has no such reduction");
}

template <class Stored, class Wide>
void combine(char *total, const char *term, size_t count, HcclReduceOp op, Wide (*widen)(Stored),
             Stored (*narrow)(Wide)) {
  for (size_t at = 0; at < count * sizeof(Stored); at += sizeof(Stored)) {
    Stored left{};
    Stored right{};
    std::memcpy(&left, total + at, sizeof left);
    std::memcpy(&right, term + at, sizeof right);
    const Wide a = widen(left);
    const Wide b = widen(right);
    left = narrow(op == HCCL_REDUCE_SUM    ? a + b
                  : op == HCCL_REDUCE_PROD ? a * b
                  : op == HCCL_REDUCE_MAX  ? std::max(a, b)
                                           : std::min(a, b));
    std::memcpy(total + at, &left, sizeof left);
  }
}

template <class Stored, class Wide>
void combine(char *total, const char *term, size_t count, HcclReduceOp op) {
  combine<Stored, Wide>(
      total, term, count, op, [](Stored value) -> Wide { return value; },
      [](Wide value) { return static_cast<Stored>(value); });
}

// Each step rounds to the type, and the order is not the ranks'.
std::string reduce(const std::vector<std::string> &terms, HcclDataType type, HcclReduceOp op) {
  __extension__ using Huge = __int128;
  std::string total = terms.back();
  const size_t count = total.size() / size_of(type);
  for (const std::string &term : std::span(terms).first(terms.size() - 1)) {
    if (type == HCCL_DATA_TYPE_INT8) combine<int8_t, Huge>(total.data(), term.data(), count, op);
    if (type == HCCL_DATA_TYPE_INT32) combine<int32_t, Huge>(total.data(), term.data(), count, op);
    if (type == HCCL_DATA_TYPE_INT64) combine<int64_t, Huge>(total.data(), term.data(), count, op);
    if (type == HCCL_DATA_TYPE_FP32) combine<float, float>(total.data(), term.data(), count, op);
    if (type == HCCL_DATA_TYPE_FP16)
      combine<uint16_t, double>(
          total.data(), term.data(), count, op, [](uint16_t bits) { return decode_16(bits, 10); },
          [](double value) { return encode_16(value, 10); });
    if (type == HCCL_DATA_TYPE_BFP16)
      combine<uint16_t, double>(
          total.data(), term.data(), count, op, [](uint16_t bits) { return decode_16(bits, 7); },
          [](double value) { return encode_16(value, 7); });
  }
  return total;
}

// Where each rank's part is, in elements.
struct Parts {
  static Parts same(uint32_t ranks, uint64_t count) { return {Counts(ranks, count), Counts(ranks)}; }
  static Parts end_to_end(uint32_t ranks, uint64_t count) {
    Parts parts = same(ranks, count);
    for (uint32_t rank = 0; rank < ranks; ++rank) parts.offsets[rank] = rank * count;
    return parts;
  }
  static Parts listed(uint32_t ranks, const void *counts, const void *offsets) {
    if (!counts || !offsets) reject(HCCL_E_PTR, "an array is NULL");
    const auto read = [&](const void *first) {
      return Counts(static_cast<const uint64_t *>(first), static_cast<const uint64_t *>(first) + ranks);
    };
    return {read(counts), read(offsets)};
  }

  Counts counts;
  Counts offsets;
};

struct Call {
  std::string name;  // With all that ranks must have in common.
  HcclDataType type;
  const void *source;
  Parts sent;
  const void *target;
  Parts received;
  std::optional<HcclReduceOp> op;

  void run(const Comm &comm) const {
    const Patience patience("HCCL_EXEC_TIMEOUT", 1836);
    const auto place = [size = size_of(type)](const void *buffer, const Parts &parts, uint32_t rank) {
      const size_t bytes = parts.counts[rank] * size;
      if (bytes == 0) return std::span<char>();
      return std::span(
          reinterpret_cast<char *>(reach(static_cast<const char *>(buffer) + parts.offsets[rank] * size, bytes)),
          bytes);
    };
    const std::vector<std::string> calls =
        comm.gather(patience, name + " " + std::to_string(type) + " " + std::to_string(op.value_or(-1)));
    expect(std::ranges::count(calls, calls[0]) == comm.ranks, HCCL_E_PARA, "the ranks make different calls");
    std::vector<std::string> arrived;
    for (uint32_t rank = 0; rank < comm.ranks; ++rank) {
      const std::span<char> part = place(source, sent, rank);
      std::vector<std::string> all = comm.gather(patience, {part.begin(), part.end()});
      if (rank == comm.rank) arrived = std::move(all);
    }
    for (uint32_t rank = 0; rank < comm.ranks; ++rank) {
      expect(arrived[rank].size() == place(target, received, rank).size(), HCCL_E_PARA,
             "the ranks' counts do not match");
    }
    if (op) arrived = {reduce(arrived, type, *op)};
    for (uint32_t rank = 0; rank < arrived.size(); ++rank)
      std::ranges::copy(arrived[rank], place(target, received, rank).begin());
  }
};

HcclResult queue(Call call, HcclComm handle, aclrtStream stream, bool may_be_in_place = false) {
  const std::shared_ptr<Comm> comm = find(handle);
  expect(stream && call.source && call.target, HCCL_E_PTR, "the stream or a buffer is NULL");
  expect(comm->device == current_device(), HCCL_E_PARA, "the communicator is another device's");
  expect(is_device_address(call.source) && is_device_address(call.target), HCCL_E_PARA,
         "a buffer is not device memory");
  expect(may_be_in_place || call.source != call.target, HCCL_E_PARA, "the two buffers are the same");
  if (call.op) check_reduction(call.type, *call.op);
  expect(
      (reinterpret_cast<uintptr_t>(call.source) | reinterpret_cast<uintptr_t>(call.target)) % size_of(call.type) == 0,
      HCCL_E_PARA, "a buffer is not aligned to its type");
  ++comm->unfinished;
  const std::shared_ptr<Comm> user(comm.get(), [comm](Comm * /*same*/) { --comm->unfinished; });
  enqueue(stream, [user, own = std::move(call)] {
    expect(!user->running.exchange(true), HCCL_E_INTERNAL, "two streams use the communicator at once");
    const std::shared_ptr<Comm> turn(user.get(), [](Comm *used) { used->running = false; });
    own.run(*user);
  });
  return HCCL_SUCCESS;
}

}  // namespace

HcclResult HcclGetRootInfo(HcclRootInfo *info) {
  const int32_t device = current_device();
  const std::string name = std::to_string(getpid()) + "-" + std::to_string(reinterpret_cast<uintptr_t>(new_handle()));
  std::memset(given(info).internal, 0xA5, sizeof info->internal);
  std::memcpy(info->internal, name.c_str(), name.size() + 1);
  const std::lock_guard lock(the<Comms>().mutex);
  the<Comms>().roots[name] = {device, listen_at(name, SOCK_STREAM | SOCK_NONBLOCK)};
  return HCCL_SUCCESS;
}

HcclResult HcclCommInitRootInfo(uint32_t ranks, const HcclRootInfo *info, uint32_t rank, HcclComm *comm) {
  expect(rank < ranks && given(info).internal[sizeof info->internal - 1] == '\xA5', HCCL_E_PARA,
         "the rank or the root information is invalid");
  const auto made = std::make_shared<Comm>();
  made->rank = rank;
  made->ranks = ranks;
  made->device = current_device();
  auto &comms = the<Comms>();
  std::unique_lock lock(comms.mutex);
  expect(comms.connecting.insert(made->device).second, HCCL_E_PARA, "two threads are connecting on one device");
  const std::shared_ptr<void> turn(nullptr, [&comms, device = made->device](void * /*nothing*/) {
    const std::lock_guard again(comms.mutex);
    comms.connecting.erase(device);
  });
  const auto root = comms.roots.find(info->internal);
  made->is_hub = root != comms.roots.end() && root->second.first == made->device;
  const int listener = made->is_hub ? comms.roots.extract(root).mapped().second : -1;
  const std::shared_ptr<void> closer(nullptr, [listener](void * /*nothing*/) { close(listener); });
  lock.unlock();

  const Patience patience("HCCL_CONNECT_TIMEOUT", 120);
  while (made->sockets.size() < (made->is_hub ? ranks - 1 : 1)) {
    const int socket =
        made->is_hub ? accept4(listener, nullptr, nullptr, SOCK_CLOEXEC) : connect_to(info->internal, SOCK_STREAM);
    uint32_t other = rank;
    socket < 0 ? patience.wait(listener, POLLIN) : patience.move(socket, &other, sizeof other, !made->is_hub);
    if (socket >= 0) made->sockets[other] = socket;
  }
  const std::vector<std::string> devices = made->gather(patience, std::to_string(super_pod_device_id(made->device)));
  if (std::set(devices.begin(), devices.end()).size() < ranks) fail(HCCL_E_PARA, "two ranks have one device");
  usleep(ranks == 1 ? 10'000 : 0);  // One rank would otherwise be too quick for another thread to come.
  const std::lock_guard again(comms.mutex);
  comms.live[given(comm) = new_handle()] = made;
  count_live("HcclComm", 1);
  return HCCL_SUCCESS;
}

HcclResult HcclCommDestroy(HcclComm comm) {
  expect(find(comm)->unfinished == 0, HCCL_E_AGAIN, "the communicator is in use");
  const std::lock_guard lock(the<Comms>().mutex);
  the<Comms>().live.erase(comm);
  count_live("HcclComm", -1);
  return HCCL_SUCCESS;
}

HcclResult HcclGetCommAsyncError(HcclComm comm, HcclResult *error) {
  find(comm);
  given(error) = static_cast<HcclResult>(setting("CANN_DOUBLE_NETWORK_ERROR", HCCL_SUCCESS));
  return HCCL_SUCCESS;
}

HcclResult HcclAllReduce(void *source, void *target, uint64_t count, HcclDataType type, HcclReduceOp op, HcclComm comm,
                         aclrtStream stream) {
  const Parts whole = Parts::same(find(comm)->ranks, count);
  return queue({"AllReduce", type, source, whole, target, whole, op}, comm, stream, true);
}

HcclResult HcclAllGather(void *source, void *target, uint64_t count, HcclDataType type, HcclComm comm,
                         aclrtStream stream) {
  const uint32_t ranks = find(comm)->ranks;
  return queue({"AllGather", type, source, Parts::same(ranks, count), target, Parts::end_to_end(ranks, count)}, comm,
               stream);
}

HcclResult HcclBroadcast(void *buffer, uint64_t count, HcclDataType type, uint32_t root, HcclComm comm,
                         aclrtStream stream) {
  const uint32_t ranks = find(comm)->ranks;
  expect(!is_310p(), HCCL_E_NOT_SUPPORT, "this chip has no broadcast");
  expect(root < ranks, HCCL_E_PARA, "the root is no rank");
  Parts received = Parts::same(ranks, 0);
  received.counts[root] = count;
  return queue({"Broadcast " + std::to_string(root), type, buffer,
                Parts::same(ranks, find(comm)->rank == root ? count : 0), buffer, received},
               comm, stream, true);
}

HcclResult HcclReduceScatter(void *source, void *target, uint64_t count, HcclDataType type, HcclReduceOp op,
                             HcclComm comm, aclrtStream stream) {
  const uint32_t ranks = find(comm)->ranks;
  return queue({"ReduceScatter", type, source, Parts::end_to_end(ranks, count), target, Parts::same(ranks, count), op},
               comm, stream);
}

HcclResult HcclReduceScatterV(void *source, const void *counts, const void *offsets, void *target, uint64_t count,
                              HcclDataType type, HcclReduceOp op, HcclComm comm, aclrtStream stream) {
  expect(op != HCCL_REDUCE_PROD && type != HCCL_DATA_TYPE_INT64 && !is_early_chip(), HCCL_E_NOT_SUPPORT,
         "the chip has no such reduction");
  const uint32_t ranks = find(comm)->ranks;
  return queue(
      {"ReduceScatterV", type, source, Parts::listed(ranks, counts, offsets), target, Parts::same(ranks, count), op},
      comm, stream);
}

HcclResult HcclAlltoAll(const void *source, uint64_t count, HcclDataType type, const void *target,
                        uint64_t target_count, HcclDataType target_type, HcclComm comm, aclrtStream stream) {
  expect(count == target_count && type == target_type, HCCL_E_PARA, "the two sides differ");
  const Parts parts = Parts::end_to_end(find(comm)->ranks, count);
  return queue({"AlltoAll", type, source, parts, target, parts}, comm, stream);
}

HcclResult HcclAlltoAllV(const void *source, const void *counts, const void *offsets, HcclDataType type,
                         const void *target, const void *target_counts, const void *target_offsets,
                         HcclDataType target_type, HcclComm comm, aclrtStream stream) {
  expect(type == target_type, HCCL_E_PARA, "the two types differ");
  const uint32_t ranks = find(comm)->ranks;
  return queue({"AlltoAllV", type, source, Parts::listed(ranks, counts, offsets), target,
                Parts::listed(ranks, target_counts, target_offsets)},
               comm, stream);
}

}  // namespace cann_double

CANN_HCCL_CALLS(DOUBLE_EXPORT)
