// A strict double of libnccl.so.2, for ranks that are processes. They meet through files in NCCL_DOUBLE_FOLDER.
//
// Where NCCL would hang or give wrong results, as for ranks whose calls differ, it prints why and aborts.
// NCCL_DOUBLE_FAULT is "refuse" or "stall", for connecting, or "network", after which no collective ends.
// With NCCL_COMM_BLOCKING=0, connecting and each call take effect only after some calls of ncclCommGetAsyncError.
#pragma GCC visibility push(default)
#include "vendor/cuda/nccl.h"
#define DECLARE(Result, name, parameters, need) extern "C" Result name parameters;
CUDA_NCCL_CALLS(DECLARE)
#pragma GCC visibility pop

#include <unistd.h>

#include <atomic>
#include <bit>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <sstream>
#include <utility>
#include <vector>

#include "control.h"
#include "vendor/cuda/driver.h"

extern "C" CUresult cuCtxGetDevice(CUdevice *device);

struct ncclComm {
  std::string prefix;
  int ranks, rank;
  CUdevice device;
  std::vector<int> sent, received;  // How many letters, by peer.
  std::atomic<int> unfinished{0};
  std::atomic<bool> ended{false};
  std::function<ncclResult_t()> in_progress;
  int polls = 0;
};

namespace {

[[noreturn]] void broken(const char *rule) {
  fprintf(stderr, "NCCL double: %s\n", rule);
  abort();
}

void demand(bool holds, const char *rule) {
  if (!holds) broken(rule);
}

bool has_fault(std::string_view name) {
  const char *const fault = getenv("NCCL_DOUBLE_FAULT");
  return fault && name == fault;
}

ncclResult_t now_or_later(ncclComm &comm, const std::function<ncclResult_t()> &work) {
  const char *const blocking = getenv("NCCL_COMM_BLOCKING");
  if (!blocking || *blocking != '0') return work();
  comm.in_progress = work;
  return ncclInProgress;
}

// NCCL frees a communicator that did not connect only when it is aborted.
struct Unconnected {
  ~Unconnected() { demand(!comm || comm.load()->ended, "a communicator that did not connect was not aborted"); }
  std::atomic<ncclComm *> comm;
} unconnected;

std::string letter_path(const ncclComm &comm, int from, int to, int number) {
  return comm.prefix + " " + std::to_string(from) + " " + std::to_string(to) + " " + std::to_string(number);
}

void post(ncclComm &comm, int peer, const std::string &letter) {
  const std::string path = letter_path(comm, comm.rank, peer, comm.sent[peer]++);
  std::ofstream(path + " draft") << letter;
  std::filesystem::rename(path + " draft", path);
}

// Nothing, once the communicator has been aborted.
std::optional<std::string> collect(ncclComm &comm, int peer) {
  const std::string path = letter_path(comm, peer, comm.rank, comm.received[peer]++);
  for (; !std::filesystem::exists(path); usleep(200)) {
    if (comm.ended) return std::nullopt;
  }
  std::string letter = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  std::filesystem::remove(path);
  return letter;
}

size_t size_of(ncclDataType_t type) {
  constexpr size_t kSizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2};
  demand(type >= 0 && type <= ncclBfloat16, "there is no such type");
  return kSizes[type];
}

struct Bfloat {
  explicit Bfloat(float value = 0) {
    const auto whole = std::bit_cast<uint32_t>(value);
    bits = (whole + 0x7FFF + (whole >> 16 & 1)) >> 16;
  }
  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
  uint16_t bits;
};

template <class Stored, class Wide = Stored>
void combine_as(ncclRedOp_t op, char *target, const char *source, size_t bytes) {
  for (size_t at = 0; at < bytes; at += sizeof(Stored)) {
    Stored pair[2];
    memcpy(&pair[0], target + at, sizeof(Stored));
    memcpy(&pair[1], source + at, sizeof(Stored));
    const auto a = static_cast<Wide>(pair[0]), b = static_cast<Wide>(pair[1]);
    const Wide results[] = {static_cast<Wide>(a + b), static_cast<Wide>(a * b), std::max(a, b), std::min(a, b)};
    pair[0] = static_cast<Stored>(results[op]);
    memcpy(target + at, &pair[0], sizeof(Stored));
  }
}

void combine(ncclDataType_t type, ncclRedOp_t op, char *target, const char *source, size_t bytes) {
  constexpr decltype(&combine_as<float>) kByType[] = {
      combine_as<int8_t>,  combine_as<uint8_t>,      combine_as<int32_t>,         combine_as<uint32_t>,
      combine_as<int64_t>, combine_as<uint64_t>,     combine_as<_Float16, float>, combine_as<float>,
      combine_as<double>,  combine_as<Bfloat, float>};
  kByType[type](op, target, source, bytes);
}

// What one call sends to or takes from one rank. Both must give it the same `label`.
struct Part {
  int peer;
  std::string label;
  char *memory;
  size_t bytes;
  ncclDataType_t type = 0;
  std::optional<ncclRedOp_t> op;  // It is combined with what an earlier part has left there.
};

// One call, or a group of them.
struct Work {
  ncclComm *comm = nullptr;
  cudaStream_t stream = nullptr;
  std::vector<Part> out, in;
  bool may_overlap = false;
};

thread_local int depth = 0;
thread_local Work pending;

void perform(const Work &work) {
  ncclComm &comm = *work.comm;
  while (has_fault("network") && !comm.ended) usleep(200);
  for (const Part &part : work.out) {
    if (cuda_double_reach(part.memory, part.bytes))
      post(comm, part.peer, part.label + std::string(part.memory, part.bytes));
  }
  for (const Part &part : work.in) {
    const std::optional<std::string> letter = collect(comm, part.peer);
    if (!letter || !cuda_double_reach(part.memory, part.bytes)) break;
    demand(letter->starts_with(part.label), "the ranks' calls differ");
    const char *const data = letter->data() + part.label.size();
    part.op ? combine(part.type, *part.op, part.memory, data, part.bytes) : (void)memcpy(part.memory, data, part.bytes);
  }
  --comm.unfinished;
}

ncclResult_t submit() {
  if (depth > 0 || !pending.comm) return ncclSuccess;
  auto *const work = new Work(std::exchange(pending, {}));
  for (const Part &out : work->out) {
    for (const Part &in : work->in) {
      const bool apart = out.memory + out.bytes <= in.memory || in.memory + in.bytes <= out.memory;
      demand(apart || work->may_overlap, "buffers overlap, and not as working in place allows");
    }
  }
  return now_or_later(*work->comm, [work] {
    ++work->comm->unfinished;
    const int status = cuda_double_enqueue(
        work->stream, [](void *given) { perform(*static_cast<Work *>(given)); },
        [](void *given) { delete static_cast<Work *>(given); }, work);
    return status == 0 ? ncclSuccess : ncclUnhandledCudaError;
  });
}

// Gathers one call's parts. All that ranks must agree on goes into its label.
class Request {
 public:
  Request(const char *name, size_t count, ncclDataType_t type, ncclRedOp_t op, int root, ncclComm_t comm,
          cudaStream_t stream)
      : bytes(count * size_of(type)), type_(type), op_(op) {
    CUdevice device = -1;
    if (!comm || comm->ended) broken("the communicator is gone");
    demand(!comm->in_progress, "the call before is still in progress");
    demand(cuCtxGetDevice(&device) == 0 && device == comm->device, "the thread is not on the communicator's device");
    demand(op >= ncclSum && op <= ncclMin && root >= 0 && root < comm->ranks, "there is no such operation or rank");
    demand(!pending.comm || (pending.comm == comm && pending.stream == stream), "a group has several streams");
    pending.comm = comm;
    pending.stream = stream;
    label_ = (std::ostringstream() << name << ' ' << count << ' ' << type << ' ' << op << ' ' << root << ':').str();
  }

  void send(int peer, const void *source, size_t index = 0) const {
    pending.out.push_back({peer, label_, static_cast<char *>(const_cast<void *>(source)) + index * bytes, bytes});
  }
  void take(int peer, void *target, size_t index = 0) const {
    pending.in.push_back({peer, label_, static_cast<char *>(target) + index * bytes, bytes, type_});
  }
  // Backwards, since NCCL promises no order.
  void reduce(void *target) const {
    for (int peer = pending.comm->ranks - 1; peer >= 0; --peer) {
      take(peer, target);
      if (peer < pending.comm->ranks - 1) pending.in.back().op = op_;
    }
  }
  [[nodiscard]] ncclResult_t finish(const void *whole = nullptr, size_t index = 0, const void *part = nullptr) const {
    pending.may_overlap = depth == 0 && whole && static_cast<const char *>(whole) + index * bytes == part;
    return submit();
  }

  const size_t bytes;

 private:
  ncclDataType_t type_;
  ncclRedOp_t op_;
  std::string label_;
};

}  // namespace

const char *ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError ? "remote error" : "some error";
}
const char *ncclGetLastError(ncclComm_t /*comm*/) { return "the double was told to fail"; }

ncclResult_t ncclGetUniqueId(ncclUniqueId *id) {
  static std::atomic<int> made{0};
  memset(id, 0xA5, sizeof *id);
  snprintf(id->internal, sizeof id->internal, "%d-%d", getpid(), ++made);
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t *comm, int ranks, ncclUniqueId id, int rank) {
  const char *const folder = getenv("NCCL_DOUBLE_FOLDER");
  CUdevice device = -1;
  if (!folder) broken("NCCL_DOUBLE_FOLDER is not set");
  demand(id.internal[sizeof id - 1] == static_cast<char>(0xA5), "the id is not from ncclGetUniqueId");
  demand(cuCtxGetDevice(&device) == 0, "the thread is on no device");
  auto *const made = *comm = new ncclComm{
      std::string(folder) + "/" + id.internal, ranks, rank, device, std::vector(ranks, 0), std::vector(ranks, 0)};
  const ncclResult_t status = now_or_later(*made, [=]() -> ncclResult_t {
    if (has_fault("refuse")) {
      unconnected.comm = made;
      return ncclSystemError;
    }
    while (has_fault("stall")) pause();
    for (int peer = 0; peer < ranks; ++peer) post(*made, peer, std::to_string(device));
    for (int peer = 0; peer < ranks; ++peer) {
      demand((collect(*made, peer) == std::to_string(device)) == (peer == rank), "two ranks are on one GPU");
    }
    return ncclSuccess;
  });
  return status == ncclInProgress ? ncclSuccess : status;  // NCCL's hides that it is still connecting.
}

// These two keep its memory, so that a later use is caught.
ncclResult_t ncclCommAbort(ncclComm_t comm) {
  demand(!comm->ended.exchange(true), "the communicator is gone");
  return ncclSuccess;
}
ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  demand(comm->unfinished == 0 && !comm->in_progress, "a communicator is destroyed with work under way");
  return ncclCommAbort(comm);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *error) {
  if (!comm || comm->ended) broken("the communicator is gone");
  *error = has_fault("network") && comm->unfinished > 0 ? ncclRemoteError : ncclSuccess;
  if (comm->in_progress) *error = ++comm->polls % 3 == 0 ? std::exchange(comm->in_progress, {})() : ncclInProgress;
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  ++depth;
  return ncclSuccess;
}
ncclResult_t ncclGroupEnd() {
  demand(--depth >= 0, "no group was started");
  return submit();
}

ncclResult_t ncclAllReduce(const void *source, void *target, size_t count, ncclDataType_t type, ncclRedOp_t op,
                           ncclComm_t comm, cudaStream_t stream) {
  const Request request(__func__, count, type, op, 0, comm, stream);
  for (int peer = 0; peer < comm->ranks; ++peer) request.send(peer, source);
  request.reduce(target);
  return request.finish(source, 0, target);
}

ncclResult_t ncclReduceScatter(const void *source, void *target, size_t count, ncclDataType_t type, ncclRedOp_t op,
                               ncclComm_t comm, cudaStream_t stream) {
  const Request request(__func__, count, type, op, 0, comm, stream);
  for (int peer = 0; peer < comm->ranks; ++peer) request.send(peer, source, peer);
  request.reduce(target);
  return request.finish(source, comm->rank, target);
}

ncclResult_t ncclReduce(const void *source, void *target, size_t count, ncclDataType_t type, ncclRedOp_t op, int root,
                        ncclComm_t comm, cudaStream_t stream) {
  const Request request(__func__, count, type, op, root, comm, stream);
  request.send(root, source);
  if (root == comm->rank) request.reduce(target);
  return request.finish(source, 0, target);
}

ncclResult_t ncclBroadcast(const void *source, void *target, size_t count, ncclDataType_t type, int root,
                           ncclComm_t comm, cudaStream_t stream) {
  const Request request(__func__, count, type, ncclSum, root, comm, stream);
  for (int peer = 0; peer < comm->ranks && root == comm->rank; ++peer) request.send(peer, source);
  request.take(root, target);
  return request.finish(source, 0, target);
}

ncclResult_t ncclAllGather(const void *source, void *target, size_t count, ncclDataType_t type, ncclComm_t comm,
                           cudaStream_t stream) {
  const Request request(__func__, count, type, ncclSum, 0, comm, stream);
  for (int peer = 0; peer < comm->ranks; ++peer) {
    request.send(peer, source);
    request.take(peer, target, peer);
  }
  return request.finish(target, comm->rank, source);
}

ncclResult_t ncclSend(const void *source, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  demand(depth > 0, "outside a group, a send waits for its receive");
  const Request request("ncclSend", count, type, ncclSum, peer, comm, stream);
  request.send(peer, source);
  return request.finish();
}

ncclResult_t ncclRecv(void *target, size_t count, ncclDataType_t type, int peer, ncclComm_t comm, cudaStream_t stream) {
  const Request request("ncclSend", count, type, ncclSum, comm->rank, comm, stream);
  request.take(peer, target);
  return request.finish();
}
