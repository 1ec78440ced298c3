#include "library.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <future>
#include <list>
#include <mutex>
#include <span>
#include <vector>

#include "base/error.h"
#include "process.h"

namespace keel::ucx {

Functions functions;
uct_component_h tcp_component;

namespace {

keel_library* library;

// UCX reads these as it loads, and from nowhere but the environment and its files. Left to itself it takes five
// signals, rewrites libc's mmap() and prints.
constexpr std::array kQuietSettings{"UCX_HANDLE_ERRORS=none", "UCX_DEBUG_SIGNO=0", "UCX_MEM_EVENTS=no",
                                    "UCX_LOG_LEVEL=fatal"};

// Lends the process an environment that ends with kQuietSettings, so that the user's own settings still come first.
// Unlike setenv(), this frees nothing that getenv() on another thread may be reading.
class QuietEnvironment {
 public:
  QuietEnvironment() {
    static std::list<std::vector<char*>> ever_lent;
    std::vector<char*> entries;
    for (char** entry = original_; entry && *entry; ++entry) entries.push_back(*entry);
    for (const char* entry : kQuietSettings) entries.push_back(const_cast<char*>(entry));
    entries.push_back(nullptr);
    // This plugin outlives Keel, and each load of that comes here again.
    if (ever_lent.empty() || ever_lent.back() != entries) ever_lent.push_back(std::move(entries));
    environ = lent_ = ever_lent.back().data();
  }
  ~QuietEnvironment() {
    if (environ == lent_) environ = original_;
  }
  QuietEnvironment(const QuietEnvironment&) = delete;
  QuietEnvironment& operator=(const QuietEnvironment&) = delete;

 private:
  char** original_ = environ;
  char** lent_;
};

void open_library() {
  static constexpr std::array kSymbols{
#define KEEL_AS_SYMBOL(name) keel_symbol{#name, nullptr, offsetof(Functions, name), KEEL_SYMBOL_REQUIRED},
      KEEL_UCX_SYMBOLS(KEEL_AS_SYMBOL)
#undef KEEL_AS_SYMBOL
  };
  static constexpr keel_library_spec kSpec{.size = sizeof(keel_library_spec),
                                           .name = "ucx",
                                           .files = "libuct.so.0",
                                           .folders = KEEL_UCX_FOLDER,
                                           .setting = "KEEL_UCX_PATH",
                                           .flags = KEEL_LIBRARY_PINNED | KEEL_LIBRARY_SYSTEM,
                                           .symbols = kSymbols.data(),
                                           .symbol_count = kSymbols.size()};
  const QuietEnvironment quiet;
  if (services->library_open(services, &kSpec, &functions, &library) != KEEL_OK) {
    fail(KEEL_UNAVAILABLE, "UCX's libuct.so.0 did not load. Install UCX, or set KEEL_UCX_PATH to its folder");
  }
}

// UCX obeys ./ucx.conf, which can name code to load. A thread can have a working directory of its own.
void open_library_elsewhere() {
  std::async(std::launch::async, [] {
    if (unshare(CLONE_FS) != 0 || chdir("/") != 0) {
      fail(KEEL_UNAVAILABLE, "UCX would obey ./ucx.conf. Move that file, and set UCX_CONFIG_DIR if it is wanted");
    }
    open_library();
  }).get();
}

uct_component_h find_tcp_component() {
  uct_component_h* components = nullptr;
  unsigned count = 0;
  KEEL_UCX_CHECKED(uct_query_components, &components, &count);
  const std::span all(components, count);
  const auto found = std::ranges::find_if(all, [](uct_component_h component) {
    uct_component_attr_t attr{.field_mask = UCT_COMPONENT_ATTR_FIELD_NAME};
    return KEEL_UCX(uct_component_query, component, &attr) == UCS_OK && std::strcmp(attr.name, "tcp") == 0;
  });
  uct_component_h component = found == all.end() ? nullptr : *found;
  KEEL_UCX(uct_release_component_list, components);
  if (!component) fail(KEEL_UNAVAILABLE, "this UCX was built without TCP");
  return component;
}

}  // namespace

void load_ucx() {
  watch_process();
  const std::lock_guard lock(process_mutex());
  if (access("ucx.conf", F_OK) == 0) {
    open_library_elsewhere();
  } else {
    open_library();
  }
  tcp_component = find_tcp_component();
}

CountedCall::~CountedCall() {
  services->library_called(library, static_cast<size_t>(symbol_), started_ns_, failed ? 1 : 0);
}

void check(const char* name, ucs_status_t status) {
  if (status == UCS_OK) return;
  fail(status == UCS_ERR_NO_MEMORY ? KEEL_OUT_OF_MEMORY : KEEL_IO_ERROR, "UCX's {} failed: {}", name,
       KEEL_UCX(ucs_status_string, status));
}

}  // namespace keel::ucx
