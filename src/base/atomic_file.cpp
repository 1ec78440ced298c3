#include "base/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"
#include "base/time.h"

namespace keel {

AtomicFile::AtomicFile(const char* path) : name_(path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  target_ = std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  // That leaves a link alone if what it points to is yet to be made.
  std::error_code absent;
  for (int links = 0; !error && std::filesystem::is_symlink(target_, absent); ++links) {
    if (links == kMostLinks) fail_with(ELOOP);
    target_ = target_.parent_path() / std::filesystem::read_symlink(target_, error);
  }
  if (error || target_.empty()) fail_with(error ? error.value() : ENOENT);
  struct stat old{};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  if (replaces && !S_ISREG(old.st_mode)) fail(KEEL_IO_ERROR, "path: '{}' is not a regular file", path);

  // mkstemp() would ignore the umask.
  while (descriptor_ < 0) {
    temporary_ = target_.parent_path() / format(".keel-{}-{}.tmp", getpid(), now_ns());
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
    if (descriptor_ < 0 && errno != EEXIST) fail_with(errno);
  }
  if (replaces) fchmod(descriptor_, old.st_mode & 0777);  // Some file systems have no permissions to set.
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(const void* data, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t written = ::write(descriptor_, static_cast<const char*>(data) + done, bytes - done);
    if (written < 0 && errno != EINTR) fail_with(errno);
    if (written > 0) done += written;
  }
}

void AtomicFile::commit() {
  const std::filesystem::path parent = target_.parent_path();
  if (fsync(descriptor_) != 0 || close(std::exchange(descriptor_, -1)) != 0) fail_with(errno);
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail_with(errno);
  temporary_.clear();
  // The file is in place, so nothing may fail now. This makes the new name outlast a power cut.
  descriptor_ = open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor_ >= 0) fsync(descriptor_);
}

void AtomicFile::fail_with(int code) const {
  fail(KEEL_IO_ERROR, "path: '{}': {}", name_, std::generic_category().message(code));
}

}  // namespace keel
