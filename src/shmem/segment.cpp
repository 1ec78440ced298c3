#include "shmem/segment.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <map>

#include "base/error.h"
#include "base/linux.h"
#include "base/process.h"
#include "shmem/room.h"

namespace keel::shmem {
namespace {

struct TensorSegments {
  std::mutex mutex;
  std::map<uintptr_t, std::pair<int64_t, std::weak_ptr<Segment>>> by_address;  // With their sizes.
  std::atomic<size_t> count{0};
};

constinit PerProcess<TensorSegments> tensor_segments;
constinit std::atomic<uint64_t> segments_so_far{0};

// The kernel has no empty mappings.
int64_t mapped_bytes(int64_t bytes) { return std::max<int64_t>(bytes, 1); }

// Growing a file past this limit raises SIGXFSZ.
void check_file_size_limit(int64_t bytes) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && std::cmp_greater(bytes, limit.rlim_cur)) {
    fail(KEEL_OUT_OF_MEMORY,
         "{} bytes of shared memory are more than this process's file size limit of {} (`ulimit -f`)", bytes,
         limit.rlim_cur);
  }
}

// When memory runs out here, the kernel kills some process rather than fail the call. So look first, and again as the
// pages come, since others allocate too.
void take_pages(const Fd& fd, int64_t bytes) {
  constexpr int64_t kWorthLooking = 1 << 20;
  constexpr int64_t kBetweenLooks = 64 << 20;
  constexpr int64_t kStep = 1 << 20;  // On older kernels a signal undoes a call, so a long one might never finish.
  for (int64_t taken = 0; taken < bytes; taken += kStep) {
    if (bytes >= kWorthLooking && taken % kBetweenLooks == 0) {
      if (const Room room = memory_room(); bytes - taken > room.bytes) {
        fail(KEEL_OUT_OF_MEMORY, "could not allocate {} bytes of shared memory: {} has room for {}", bytes, room.owner,
             room.bytes + taken);
      }
    }
    while (fallocate(fd.get(), 0, taken, std::min(kStep, bytes - taken)) != 0) {
      if (errno != EINTR) fail_system(format("allocate {} bytes of shared memory", bytes));
    }
  }
}

void check_peers_segment(const Fd& fd, int64_t bytes, Access access) {
  const int seals = fcntl(fd.get(), sys::kGetSeals);
  struct statfs system{};
  // Sealed huge pages are still only promised, and raise SIGBUS when there are none.
  if (seals < 0 || !(seals & sys::kSealShrink) || fstatfs(fd.get(), &system) != 0 || system.f_type != TMPFS_MAGIC) {
    fail(KEEL_PROTOCOL_ERROR, "the peer sent something other than sealed shared memory");
  }
  struct stat status{};
  if (fstat(fd.get(), &status) != 0 || bytes < 0 || status.st_size < mapped_bytes(bytes)) {
    fail(KEEL_PROTOCOL_ERROR, "expected {} bytes of shared memory from the peer, got {}", bytes, status.st_size);
  }
  const int mode = fcntl(fd.get(), F_GETFL) & O_ACCMODE;
  const bool writable = mode == O_RDWR && !(seals & (sys::kSealWrite | sys::kSealFutureWrite));
  if (mode == O_WRONLY || (access == Access::read_write && !writable)) {
    fail(KEEL_PROTOCOL_ERROR, "the peer sent shared memory that does not allow the access agreed");
  }
}

}  // namespace

std::shared_ptr<Segment> Segment::create(int64_t bytes, Use use) {
  check_file_size_limit(mapped_bytes(bytes));
  const char* label = use == Use::plumbing ? "keel" : "keel-tensor";
  Fd fd = Fd::open("create shared memory", [&] { return sys::create_sealable_memory(label); });
  take_pages(fd, mapped_bytes(bytes));
  if (fcntl(fd.get(), sys::kAddSeals, sys::kSealShrink | sys::kSealGrow | sys::kSealSeal) != 0)
    fail_system("seal shared memory");
  fchmod(fd.get(), S_IRUSR);  // So that a read-only descriptor cannot simply be opened again for writing.
  return map(std::move(fd), bytes, Access::read_write, use);
}

std::shared_ptr<Segment> Segment::open(Fd fd, int64_t bytes, Access access, Use use) {
  check_peers_segment(fd, bytes, access);
  std::shared_ptr<Segment> segment = map(std::move(fd), bytes, access, use);
  if (use != Use::tensor) segment->fd_ = {};
  return segment;
}

std::shared_ptr<Segment> Segment::map(Fd fd, int64_t bytes, Access access, Use use) {
  auto segment = std::make_shared<Segment>(Private{}, std::move(fd), bytes, access, use);
  if (use == Use::tensor) {
    TensorSegments& all = tensor_segments.get();
    const std::lock_guard lock(all.mutex);
    all.by_address[reinterpret_cast<uintptr_t>(segment->data_)] = {bytes, segment};
    all.count = all.by_address.size();
  }
  return segment;
}

std::shared_ptr<Segment> Segment::containing(const void* address, int64_t bytes) {
  TensorSegments* all = tensor_segments.peek();
  if (!all || all->count == 0) return nullptr;
  const auto first = reinterpret_cast<uintptr_t>(address);
  const std::lock_guard lock(all->mutex);
  const auto after = all->by_address.upper_bound(first);
  if (after == all->by_address.begin()) return nullptr;
  const auto& [start, entry] = *std::prev(after);
  return bytes <= entry.first && std::cmp_less_equal(first - start, entry.first - bytes) ? entry.second.lock()
                                                                                         : nullptr;
}

Segment::Segment(Private, Fd fd, int64_t bytes, Access access, Use use)
    : fd_(std::move(fd)), size_(bytes), access_(access), use_(use), id_(++segments_so_far) {
  const int protection = access == Access::read_only ? PROT_READ : PROT_READ | PROT_WRITE;
  const Fd::NoForks held;
  void* data = mmap(nullptr, mapped_bytes(bytes), protection, MAP_SHARED, fd_.get(), 0);
  if (data == MAP_FAILED) fail_system("map shared memory");
  if (use == Use::plumbing) madvise(data, mapped_bytes(bytes), MADV_DONTFORK);
  data_ = static_cast<std::byte*>(data);
}

Segment::~Segment() {
  if (TensorSegments* all = use_ == Use::tensor ? tensor_segments.peek() : nullptr) {
    const std::lock_guard lock(all->mutex);
    all->by_address.erase(reinterpret_cast<uintptr_t>(data_));
    all->count = all->by_address.size();
  }
  for (const std::weak_ptr<Lender>& entry : lenders_) {
    if (const std::shared_ptr<Lender> lender = entry.lock()) lender->segment_freed(id_);
  }
  fd_ = {};  // First, so that the slow freeing of pages does not happen under the descriptors' lock.
  munmap(data_, mapped_bytes(size_));
}

Fd Segment::descriptor(Access access) const {
  if (access == Access::read_only) {
    const std::string path = format("/proc/thread-self/fd/{}", fd_.get());
    Fd fd = Fd::try_open([&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); });
    if (fd) return fd;
    // Without /proc, only the protection of the peer's mapping is left.
    if (errno != ENOENT && errno != EACCES) fail_system("open shared memory for reading");
  }
  return Fd::duplicate(fd_.get());
}

void Segment::tell_when_freed(std::weak_ptr<Lender> lender) {
  const std::lock_guard lock(lenders_mutex_);
  std::erase_if(lenders_, [&](const std::weak_ptr<Lender>& entry) {
    return entry.expired() || (!entry.owner_before(lender) && !lender.owner_before(entry));
  });
  lenders_.push_back(std::move(lender));
}

void unload_segments() noexcept {
  if (const TensorSegments* all = tensor_segments.peek(); all && all->count == 0) tensor_segments.destroy();
}

}  // namespace keel::shmem
