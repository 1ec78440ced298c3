#include "profile/recording.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "base/linux.h"
#include "base/time.h"

namespace keel {
namespace {

constexpr auto kMagic = std::bit_cast<uint64_t>(std::to_array({'K', 'E', 'E', 'L', 'T', 'R', 'A', 'C'}));
constexpr int64_t kGrowthBytes = 1 << 20;
constexpr int64_t kLatestNs = INT64_MAX / 4;

uint32_t parse_categories(std::string_view text) {
  constexpr std::string_view kNames = "commands nodes messages memory marks";
  const std::vector<std::string_view> names = split(kNames);
  uint32_t categories = 0;
  for (const std::string_view word : split(text, " ,")) {
    const auto found = std::ranges::find(names, word);
    if (found == names.end()) refuse("options: 'record': expected some of '{}', got '{}'", kNames, word);
    categories |= 1U << (found - names.begin());
  }
  return categories != 0 ? categories : kEverything;
}

// False if the bytes are no record. `earlier` is what comes before it in its chunk.
bool decode(RecordWord word, std::string_view earlier, std::string_view bytes, Record& record) {
  const auto take = [&]<class T>(T& value) {
    if (bytes.size() < sizeof value) return false;
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    bytes.remove_prefix(sizeof value);
    return true;
  };
  const auto take_text = [&](std::string_view& text) {
    const size_t end = bytes.find('\0');
    text = bytes.substr(0, end);
    bytes.remove_prefix(std::min(text.size() + 1, bytes.size()));
    return end != std::string_view::npos;
  };
  const auto find_texts = [&] {
    if ((word.flags & kEarlierTexts) == 0) return true;
    uint16_t distance = 0;
    if (!take(distance) || distance > earlier.size()) return false;
    bytes = earlier.substr(earlier.size() - distance);
    return true;
  };
  const auto is_time = [](int64_t ns) { return ns >= 0 && ns <= kLatestNs; };
  record = {.kind = word.kind, .flags = word.flags, .thread = word.thread};
  return word.kind < RecordKind::count && take(record.start_ns) && (!has_body(word.kind) || take(record.body)) &&
         find_texts() && take_text(record.name) && take_text(record.detail) && is_time(record.start_ns) &&
         is_time(record.body.end_ns) && is_time(record.body.queue);
}

}  // namespace

Recording::Recording(std::span<const keel_attr> options) {
  static constexpr keel_attr_spec kSpecs[] = {spec::integer("capacity", 1 << 28, {1 << 16, 0x1p40}, ""),
                                              spec::text("record", "", "", ""), spec::text("folder", "", "", "")};
  const Attrs bound = bind_attrs(kSpecs, options, "options", "a trace");
  capacity_ = bound.view().integer("capacity") / kChunkBytes * kChunkBytes;
  categories_ = parse_categories(bound.view().text("record"));
  try {
    if (const std::string folder(bound.view().text("folder")); !folder.empty()) create_file(folder.c_str());
    if (file_ < 0) provided_ = capacity_;
    map(PROT_READ | PROT_WRITE);
  } catch (...) {
    if (file_ >= 0) unlink(path_.c_str());
    let_go();
    throw;
  }
  header() = {.version = kRecordingVersion,
              .categories = categories_,
              .pid = getpid(),
              .command = FixedText<64>(program_invocation_short_name),
              .chunks = 1};
  std::atomic_ref(header().magic).store(kMagic);
}

Recording::Recording(const std::filesystem::path& file) : path_(file.string()) {
  try {
    file_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status{};
    if (file_ < 0 || fstat(file_, &status) != 0) fail_with(errno);
    provided_ = status.st_size / kChunkBytes * kChunkBytes;
    capacity_ = std::max(provided_.load(), kChunkBytes);
    if (provided_ == 0) close(std::exchange(file_, -1));  // Its process died in making it, and it reads as zeros.
    map(PROT_READ);
    if (file_ >= 0) close(std::exchange(file_, -1));
    if (header().magic != kMagic && (header().magic != 0 || (status.st_size != 0 && provided_ == 0))) {
      fail(KEEL_IO_ERROR, "'{}' is not a recording", path_);
    }
    if (header().magic == kMagic && header().version != kRecordingVersion) {
      fail(KEEL_IO_ERROR, "'{}' has version {}, and this Keel reads {}", path_, header().version, kRecordingVersion);
    }
    categories_ = header().categories;
  } catch (...) {
    let_go();
    throw;
  }
}

void Recording::create_file(const char* folder) {
  path_ = format("{}/{}-{}{}", folder, getpid(), now_ns(), kSuffix);
  file_ = open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file_ < 0) fail_with(errno);
  if (const int code = provide(kChunkBytes)) fail_with(code);
}

void Recording::map(int protection) {
  const int flags = file_ >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void* const address = mmap(nullptr, capacity_, protection, flags, file_, 0);
  if (address == MAP_FAILED) fail_with(errno);
  memory_ = static_cast<std::byte*>(address);
  madvise(memory_, capacity_, MADV_DONTFORK);
  // Page faults are most of what a long trace costs. A short one stays small.
  if (file_ < 0 && capacity_ > kGrowthBytes) madvise(memory_ + kGrowthBytes, capacity_ - kGrowthBytes, MADV_HUGEPAGE);
}

void Recording::let_go() noexcept {
  if (file_ >= 0 && memory_) {
    [[maybe_unused]] const int trimmed = ftruncate(file_, bytes());  // What was set aside and never used.
  }
  if (memory_) munmap(memory_, capacity_);
  if (file_ >= 0) close(file_);
}

void Recording::fail_with(int code) const {
  const std::string reason = std::generic_category().message(code);
  if (path_.empty()) fail(KEEL_OUT_OF_MEMORY, "a trace of {} bytes: {}", capacity_, reason);
  fail(code == ENOMEM ? KEEL_OUT_OF_MEMORY : KEEL_IO_ERROR, "folder: '{}': {}", path_, reason);
}

int Recording::provide(int64_t bytes) noexcept {
  const std::lock_guard lock(growing_);
  const int64_t before = provided_.load();
  if (bytes <= before) return 0;
  rlimit limit{};  // Passing it would raise SIGXFSZ.
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && static_cast<rlim_t>(bytes) > limit.rlim_cur) return EFBIG;
  int code = EINTR;
  while (code == EINTR) code = posix_fallocate(file_, before, bytes - before);
  if (code == 0) provided_.store(bytes);
  return code;
}

void Recording::warm_up() {
  if (const int code = provide(capacity_)) fail_with(code);
  std::atomic_ref(header().error).store(0);
  // A kernel before 5.14 lacks this, and then pages come as they are needed.
  if (madvise(memory_, capacity_, sys::kPopulateWrite) != 0 && errno == ENOMEM) fail_with(errno);
}

std::byte* Recording::take_chunk() noexcept {
  const std::atomic_ref chunks(header().chunks);
  const std::atomic_ref error(header().error);
  for (int64_t next = chunks.load(); (next + 1) * kChunkBytes <= capacity_;) {
    if (const int64_t end = (next + 1) * kChunkBytes; end > provided_.load()) {
      if (error.load() == 0 && provide(std::min(end + kGrowthBytes, capacity_)) != 0) error.store(provide(end));
      if (end > provided_.load()) return nullptr;
    }
    if (chunks.compare_exchange_weak(next, next + 1)) return memory_ + next * kChunkBytes;
  }
  return nullptr;
}

std::string_view Recording::command() const noexcept { return header().command.view(); }

int64_t Recording::bytes() const noexcept {
  return std::clamp<int64_t>(std::atomic_ref(header().chunks).load(), 0, provided_.load() / kChunkBytes) * kChunkBytes;
}

std::string Recording::trouble() const {
  if (dropped() == 0) return {};
  const auto code = static_cast<int>(std::atomic_ref(header().error).load());
  if (code != 0) return format("'{}' could not grow: {}", path_, std::generic_category().message(code));
  return format("the trace of process {} reached its capacity, or a queue refused a mark", pid());
}

void Recording::for_each(const std::function<void(const Record&)>& visit) const {
  const int64_t used = bytes();
  const auto* const start = reinterpret_cast<const char*>(memory_);
  for (int64_t chunk = kChunkBytes; chunk < used; chunk += kChunkBytes) {
    for (int64_t at = chunk; at < chunk + kChunkBytes;) {
      const uint64_t bits = std::atomic_ref(*reinterpret_cast<uint64_t*>(memory_ + at)).load(std::memory_order_acquire);
      if (bits == 0) break;
      const auto word = std::bit_cast<RecordWord>(bits);
      const bool fits =
          word.bytes > sizeof word && word.bytes % sizeof word == 0 && at + word.bytes <= chunk + kChunkBytes;
      Record record;
      if (!fits ||
          !decode(word, {start + chunk, start + at}, {start + at + sizeof word, start + at + word.bytes}, record)) {
        fail(KEEL_IO_ERROR, "'{}' is damaged at byte {}", path_, at);
      }
      visit(record);
      at += word.bytes;
    }
  }
}

}  // namespace keel
