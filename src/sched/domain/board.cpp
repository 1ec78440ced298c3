#include "sched/domain/board.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/error.h"
#include "base/futex.h"
#include "base/linux.h"
#include "base/settings.h"
#include "base/shortage.h"
#include "base/time.h"

namespace keel {
namespace {

constexpr auto kMagic = std::bit_cast<uint64_t>(std::to_array({'K', 'E', 'E', 'L', 'B', 'O', 'R', 'D'}));
constexpr size_t kLongestName = 64;

[[noreturn]] void fail_with_errno(const char* action, const std::string& path) {
  const int code = errno;
  fail_if_short(code, format("{} '{}'", action, path));
  fail(code == EACCES || code == EPERM ? KEEL_PERMISSION_DENIED : KEEL_IO_ERROR, "cannot {} '{}': {}", action, path,
       std::generic_category().message(code));
}

void check_name(std::string_view name) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
  if (name.empty() || name.size() > kLongestName || name.find_first_not_of(kAllowed) != std::string_view::npos) {
    refuse("domain: expected 1 to {} ASCII letters, digits, '_', '-' or '.', got '{}'", kLongestName, name);
  }
}

// After su or sudo, XDG_RUNTIME_DIR is often still the other user's.
std::string runtime_folder() {
  const std::string base = setting("XDG_RUNTIME_DIR");
  struct stat status{};
  const bool own = base.starts_with('/') && stat(base.c_str(), &status) == 0 && status.st_uid == geteuid();
  return own ? base + "/keel" : format("/tmp/keel-{}", geteuid());
}

void check_private(const struct stat& status, mode_t type, const std::string& path) {
  if (status.st_uid != geteuid()) fail(KEEL_PERMISSION_DENIED, "'{}' belongs to another user, {}", path, status.st_uid);
  if ((status.st_mode & S_IFMT) != type) {
    fail(KEEL_IO_ERROR, "'{}' is not a {}", path, type == S_IFDIR ? "folder" : "regular file");
  }
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    fail(KEEL_PERMISSION_DENIED, "other users can write to '{}', whose mode is {:o}", path, status.st_mode & ALLPERMS);
  }
}

uint64_t ipc_namespace() noexcept {
  struct stat status{};
  return stat("/proc/self/ns/ipc", &status) == 0 ? status.st_ino : 0;
}

struct flock seats(int16_t type, size_t first, size_t count) noexcept {
  return {
      .l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(first), .l_len = static_cast<off_t>(count)};
}

BoardMemory* attach_segment(int segment, BoardMemory* over) noexcept {
  void* const address = shmat(segment, over, over ? SHM_REMAP : 0);
  if (reinterpret_cast<intptr_t>(address) == -1) return nullptr;
  madvise(address, sizeof(BoardMemory), MADV_DONTFORK);
  return static_cast<BoardMemory*>(address);
}

}  // namespace

Board::Board(std::string_view domain, Use use) : domain_(domain) {
  check_name(domain);
  path_ = format("{}/{}.board", runtime_folder(), domain);
  file_ = open_file(use);
  if (!file_) return;
  try {
    const Header header = read_header();
    check_header(header);
    const bool attached = attach(header);
    if (use == Use::observer) return;
    seat_ = take_seat(file_.get());
    if (attached) return;
    create_memory();
    write_header();
  } catch (...) {
    leave();
    throw;
  }
}

void Board::leave() noexcept {
  if (memory_) shmdt(memory_);
}

// Gives nothing to an observer if there is none.
shmem::Fd Board::open_file(Use use) const {
  const std::string folder = path_.substr(0, path_.rfind('/'));
  if (use == Use::member && mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) fail_with_errno("create", folder);
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0) {
    if (errno == ENOENT && use == Use::observer) return {};
    fail_with_errno("open", folder);
  }
  check_private(status, S_IFDIR, folder);

  const int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | (use == Use::member ? O_CREAT : 0);
  shmem::Fd file = shmem::Fd::try_open([&] { return open(path_.c_str(), flags, S_IRUSR | S_IWUSR); });
  if (!file && errno == ENOENT && use == Use::observer) return {};
  if (!file) fail_with_errno("open", path_);
  if (fstat(file.get(), &status) != 0) fail_with_errno("open", path_);
  check_private(status, S_IFREG, path_);
  return file;
}

Board::Header Board::read_header() const noexcept {
  Header header;
  const auto through_version = static_cast<ssize_t>(offsetof(Header, segment));
  return pread(file_.get(), &header, sizeof header, 0) >= through_version && header.magic == kMagic ? header : Header{};
}

void Board::check_header(const Header& header) const {
  if (header.magic != kMagic) return;
  if (header.version < kBoardVersion && !is_taken(0, kSeats)) return;  // Left from before an upgrade.
  if (header.version != kBoardVersion) {
    fail(KEEL_PROTOCOL_ERROR,
         "the board '{}' has layout version {}, and this Keel has {}: use another domain, or remove the file once no "
         "program uses it",
         path_, header.version, kBoardVersion);
  }
  if (header.ipc_namespace != ipc_namespace() && is_taken(0, kSeats)) {
    fail(KEEL_UNAVAILABLE, "the board '{}' is in use in another IPC namespace, such as a container's", path_);
  }
}

bool Board::attach(const Header& header) {
  shmid_ds status{};
  if (header.version != kBoardVersion || shmctl(header.segment, IPC_STAT, &status) != 0) return false;
  const bool own = status.shm_perm.cuid == geteuid() && (status.shm_perm.mode & ACCESSPERMS) == (S_IRUSR | S_IWUSR);
  if (!own || status.shm_segsz != sizeof(BoardMemory)) return false;
  BoardMemory* const found = attach_segment(header.segment, nullptr);
  if (!found) {
    fail_if_short(errno, "attach a domain's board");  // Making another in its place would split the domain.
    return false;
  }
  const bool named = found->token.load() == header.token && (!memory_ || attach_segment(header.segment, memory_));
  if (named) header_ = header;
  if (named && !memory_) {
    memory_ = found;
  } else {
    shmdt(found);
  }
  return named;
}

void Board::create_memory() {
  const int segment = shmget(IPC_PRIVATE, sizeof(BoardMemory), S_IRUSR | S_IWUSR);
  if (segment < 0) fail_with_errno("get shared memory for", path_);
  memory_ = attach_segment(segment, nullptr);
  const int code = errno;
  shmctl(segment, IPC_RMID, nullptr);  // Linux still lets others attach it.
  errno = code;
  if (!memory_) fail_with_errno("attach shared memory for", path_);
  header_ = {kMagic, kBoardVersion, segment, static_cast<uint64_t>(now_ns()), ipc_namespace()};
  memory_->token.store(header_.token);
}

void Board::write_header() const {
  if (pwrite(file_.get(), &header_, sizeof header_, 0) != sizeof header_) fail_with_errno("write", path_);
}

size_t Board::take_seat(int file) const {
  for (size_t step = 0; step < kSeats; ++step) {
    const size_t wanted = (seat() + step) % kSeats;
    const struct flock lock = seats(F_WRLCK, wanted, 1);
    if (fcntl(file, sys::kSetFileLock, &lock) == 0) return wanted;
    if (errno != EAGAIN && errno != EACCES) fail_with_errno("lock", path_);
  }
  fail(KEEL_LIMIT_EXCEEDED, "the domain '{}' is full, with {} members", domain_, kSeats);
}

bool Board::is_taken(size_t seat, size_t count) const noexcept {
  struct flock lock = seats(F_WRLCK, seat, count);
  const std::lock_guard same_file(file_mutex_);
  return fcntl(file_.get(), sys::kGetFileLock, &lock) == 0 && lock.l_type != F_UNLCK;
}

void Board::mend() {
  struct stat named{};
  struct stat held{};
  if (lstat(path_.c_str(), &named) != 0 || fstat(file_.get(), &held) != 0 || named.st_ino != held.st_ino ||
      named.st_dev != held.st_dev) {
    shmem::Fd file = open_file(Use::member);
    seat_ = take_seat(file.get());
    const std::lock_guard lock(file_mutex_);
    file_ = std::move(file);
  }
  if (const Header header = read_header(); header != header_ && !attach(header)) write_header();
  if (memory_->token.load() != header_.token) memory_->token.store(header_.token);
}

void ring(std::atomic<uint32_t>& bell) noexcept {
  bell.fetch_add(1);
  futex_wake(bell);
}

void await_ring(std::atomic<uint32_t>& bell, uint32_t seen, int64_t timeout_ns) noexcept {
  futex_wait(bell, seen, Deadline::after(timeout_ns));
}

}  // namespace keel
