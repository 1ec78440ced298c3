#include "process.h"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <system_error>

#include "base/error.h"

namespace keel::ucx {
namespace {

std::recursive_mutex the_mutex;
bool exiting = false;
HiddenFromChildren* newest_hidden = nullptr;

ino_t identity_of(int socket) noexcept {
  struct stat status{};
  return fstat(socket, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

}  // namespace

std::recursive_mutex& process_mutex() noexcept { return the_mutex; }

void watch_process() {
  const auto in_child = [] {
    HiddenFromChildren::close_all();
    std::construct_at(&the_mutex);  // Its owner was a thread of the parent.
  };
  const auto at_exit = [] {
    const std::lock_guard lock(the_mutex);
    exiting = true;
  };
  static const bool watching =
      pthread_atfork([] { the_mutex.lock(); }, [] { the_mutex.unlock(); }, in_child) == 0 && std::atexit(at_exit) == 0;
  if (!watching) throw std::bad_alloc();
}

bool ucx_is_gone() noexcept { return exiting; }

void fail_with_errno(std::string_view what) {
  const int code = errno;
  const keel_status status = code == EMFILE || code == ENFILE    ? KEEL_LIMIT_EXCEEDED
                             : code == ENOMEM || code == ENOBUFS ? KEEL_OUT_OF_MEMORY
                             : code == EACCES || code == EPERM   ? KEEL_PERMISSION_DENIED
                                                                 : KEEL_IO_ERROR;
  fail(status, "{}: {}", what, std::generic_category().message(code));
}

HiddenFromChildren::HiddenFromChildren(int socket) noexcept : socket_(socket), identity_(identity_of(socket)) {
  const std::lock_guard lock(the_mutex);
  older_ = std::exchange(newest_hidden, this);
  if (older_) older_->newer_ = this;
}

HiddenFromChildren::~HiddenFromChildren() {
  const std::lock_guard lock(the_mutex);
  (newer_ ? newer_->older_ : newest_hidden) = older_;
  if (older_) older_->newer_ = newer_;
}

void HiddenFromChildren::close_all() noexcept {
  for (const HiddenFromChildren* hidden = newest_hidden; hidden; hidden = hidden->older_) {
    if (hidden->identity_ != 0 && identity_of(hidden->socket_) == hidden->identity_) close(hidden->socket_);
  }
}

Descriptor::Descriptor(int number, std::string_view made_by) : number_(number) {
  if (number < 0) fail_with_errno(made_by);
}

Descriptor::~Descriptor() { close(number_); }

}  // namespace keel::ucx
