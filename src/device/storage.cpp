#include "device/storage.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/files.h"

namespace keel {
namespace {

class Allocation final : public Storage {
 public:
  Allocation(Processor& processor, int64_t bytes, Budget* budget) : Storage(processor, nullptr, {0, bytes}) {
    if (budget) charge_.emplace(*budget).add(bytes);
    processor.driver().check(processor.table().allocate(processor.native(), allocated(), &memory_));
    if (charge_) charge_->confirm();
  }
  ~Allocation() override { processor().table().deallocate(processor().native(), memory_, allocated()); }

 private:
  // Vendors refuse to allocate nothing.
  [[nodiscard]] int64_t allocated() const noexcept { return std::max<int64_t>(bounds_.high, 1); }

  std::optional<Charge> charge_;
};

class Mapping final : public Storage {
 public:
  Mapping(Processor& host, const char* path, int64_t offset, int64_t bytes) : Storage(host, nullptr, {}) {
    const auto fail_with_errno = [&] {
      fail(errno == ENOMEM ? KEEL_OUT_OF_MEMORY : KEEL_IO_ERROR, "path: '{}': {}", path,
           std::generic_category().message(errno));
    };
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    const OpenFile file(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (file.descriptor < 0 || fstat(file.descriptor, &status) != 0) fail_with_errno();
    if (!S_ISREG(status.st_mode)) fail(KEEL_IO_ERROR, "path: '{}' is not a regular file", path);
    if (bytes == kWholeFile) bytes = status.st_size;
    if (offset > status.st_size - bytes) {
      fail(KEEL_IO_ERROR, "path: expected '{}' to have {} bytes from offset {}, but it ends at {}", path, bytes, offset,
           status.st_size);
    }
    const int64_t into_page = offset % sysconf(_SC_PAGESIZE);
    bounds_ = {into_page, into_page + bytes};
    memory_ = mmap(nullptr, length(), PROT_READ, MAP_PRIVATE, file.descriptor, offset - into_page);
    if (memory_ == MAP_FAILED) fail_with_errno();
  }
  ~Mapping() override { munmap(memory_, length()); }

  [[nodiscard]] bool is_file() const noexcept override { return true; }
  void trim() const noexcept override { madvise(memory_, length(), MADV_DONTNEED); }

 private:
  [[nodiscard]] size_t length() const noexcept { return std::max<int64_t>(bounds_.high, 1); }
};

}  // namespace

Ref<Storage> Storage::allocate(Device& device, int64_t bytes) {
  return make<Allocation>(device.processor(), bytes, &device.budget());
}

Ref<Storage> Storage::allocate(Processor& processor, int64_t bytes) {
  return make<Allocation>(processor, bytes, nullptr);
}

Ref<Storage> Storage::borrow(Processor& processor, void* memory, Extent bounds) {
  return make<Storage>(processor, memory, bounds);
}

Ref<Storage> Storage::map(Processor& host, const char* path, int64_t offset, int64_t bytes) {
  return make<Mapping>(host, path, offset, bytes);
}

}  // namespace keel
