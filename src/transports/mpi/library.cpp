#include "library.h"

#include <dlfcn.h>
#include <keel/transport_ranks.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <optional>

#include "base/error.h"
#include "base/process.h"
#include "base/settings.h"
#include "base/time.h"

namespace keel::mpi {

keel_library* library;
Functions functions;
Constants constants;

namespace {

bool is_set(const char* name) { return !setting(name).empty(); }

#ifdef OPEN_MPI
constexpr const char* kName = "openmpi";
constexpr const char* kFiles = "libmpi.so.40";
constexpr const char* kSetting = "KEEL_OPENMPI_PATH";

int32_t launcher_fit() {
  if (is_set("OMPI_COMM_WORLD_SIZE") || is_set("PMIX_RANK")) return KEEL_FIT_LAUNCHER;
  return is_set("MPI_LOCALNRANKS") ? KEEL_FIT_NONE : KEEL_FIT_POSSIBLE;
}
#else
constexpr const char* kName = "mpich";
constexpr const char* kFiles = "libmpich.so.12:libmpi.so.12";
constexpr const char* kSetting = "KEEL_MPICH_PATH";

int32_t launcher_fit() {
  if (is_set("OMPI_COMM_WORLD_SIZE")) return KEEL_FIT_NONE;
  return is_set("PMI_RANK") || is_set("PMI_PORT") ? KEEL_FIT_LAUNCHER : KEEL_FIT_POSSIBLE;
}
#endif

// A symbol of the copy that is in the process, however it was loaded; or null.
void* loaded_symbol(const char* name) {
  for (const std::string_view file : split(kFiles, ":")) {
    if (void* handle = dlopen(std::string(file).c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
      void* address = dlsym(handle, name);
      dlclose(handle);
      return address;
    }
  }
  return nullptr;
}

// With no `bound`, it only looks.
void open_library(Functions* bound) {
  static constexpr std::array kSymbols{
#define KEEL_AS_SYMBOL(name) keel_symbol{#name, nullptr, offsetof(Functions, name), KEEL_SYMBOL_REQUIRED},
      KEEL_MPI_SYMBOLS(KEEL_AS_SYMBOL)
#undef KEEL_AS_SYMBOL
  };
  // A cluster's modules choose an MPI with LD_LIBRARY_PATH, and that is the one which its launcher belongs to.
  std::string folders = format("{}:{}", setting("LD_LIBRARY_PATH"), KEEL_MPI_FOLDER);
  keel_library_spec spec{.size = sizeof(keel_library_spec),
                         .name = kName,
                         .files = kFiles,
                         .setting = kSetting,
                         .flags = KEEL_LIBRARY_PINNED | KEEL_LIBRARY_SYSTEM,
                         .symbols = kSymbols.data(),
                         .symbol_count = kSymbols.size()};
  if (Dl_info copy{}; dladdr(loaded_symbol("MPI_Initialized"), &copy) != 0) {
    const std::unique_ptr<char, decltype(&std::free)> path(realpath(copy.dli_fname, nullptr), std::free);
    if (!path) fail(KEEL_UNAVAILABLE, "this program's MPI was loaded from {}, which is gone", copy.dli_fname);
    folders = path.get();
    const size_t slash = folders.rfind('/');
    folders[slash] = '\0';
    spec.files = &folders[slash + 1];
    spec.setting = nullptr;
    spec.flags = KEEL_LIBRARY_PINNED;
  }
  spec.folders = folders.c_str();
  keel_library* found = nullptr;
  const keel_status status = services->library_open(services, &spec, bound, bound ? &library : &found);
  if (status != KEEL_OK) throw Error(status, services->last_error());
}

#ifdef OPEN_MPI
// A program that names such an object has its own copy of it, which the library then uses instead of the original.
template <class Handle>
Handle predefined(const char* name) {
  void* address = dlsym(RTLD_DEFAULT, name);
  if (!address) address = loaded_symbol(name);
  if (!address) fail(KEEL_UNAVAILABLE, "{} lacks {}", kFiles, name);
  return static_cast<Handle>(address);
}
#undef OMPI_PREDEFINED_GLOBAL
#define OMPI_PREDEFINED_GLOBAL(type, object) predefined<type>(#object)
#endif

// MPI starts once in a process and ends at its exit. Until then its calls go through `services` and `library`.
void keep_keel_loaded() {
  if (Dl_info keel{}; dladdr(reinterpret_cast<void*>(services->fail), &keel) != 0) {
    dlopen(keel.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  }
}

// Gives back the handlers that an MPI, or the UCX beneath it, takes as it loads and starts.
class SignalsKept {
 public:
  SignalsKept() {
    for (size_t i = 0; i < kTaken.size(); ++i) sigaction(kTaken[i], nullptr, &actions_[i]);
    sigaltstack(nullptr, &stack_);
  }
  SignalsKept(const SignalsKept&) = delete;
  SignalsKept& operator=(const SignalsKept&) = delete;
  ~SignalsKept() {
    for (size_t i = 0; i < kTaken.size(); ++i) sigaction(kTaken[i], &actions_[i], nullptr);
    sigaltstack(&stack_, nullptr);
  }

 private:
  static constexpr std::array kTaken{SIGHUP, SIGILL, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGUSR1};
  std::array<struct sigaction, kTaken.size()> actions_{};
  stack_t stack_{};
};

// An MPI that Keel starts has a main thread of its own: MPI_Init() has no timeout, and MPI_Finalize() belongs on the
// same thread, whichever one calls exit(). The threads that MPI starts inherit its blocked signals.
class MainThread {
 public:
  MainThread() : thread_(start_thread("keel-mpi", [this] { run(); })) {}

  void await_start(Deadline deadline) {
    std::unique_lock lock(mutex_);
    while (!result_ && !deadline.passed()) deadline.sleep(changed_, lock);
    if (!result_) fail(KEEL_TIMEOUT, "MPI_Init has not returned: a rank has not come, and MPI does not say which");
    if (*result_ != MPI_SUCCESS) fail(KEEL_UNAVAILABLE, "MPI_Init_thread failed with code {}", *result_);
  }

  // MPI_Finalize() waits for every rank. A process that is failing skips it, so that its launcher ends the others.
  void at_exit(int status) {
    if (status != 0 || generation_ != fork_generation()) return;
    std::unique_lock lock(mutex_);
    if (result_ != MPI_SUCCESS) return;
    exiting_ = true;
    changed_.notify_all();
    lock.unlock();
    thread_.join();
  }

 private:
  void run() {
    int result = MPI_SUCCESS;
    {
      const SignalsKept kept;
      int level = 0;
      result = KEEL_MPI(MPI_Init_thread, nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
    }
    // Only now, so that it runs before any handler of MPI's own.
    on_exit([](int status, void* self) { static_cast<MainThread*>(self)->at_exit(status); }, this);
    std::unique_lock lock(mutex_);
    result_ = result;
    changed_.notify_all();
    changed_.wait(lock, [this] { return exiting_; });
    lock.unlock();
    if (!is_finalised()) KEEL_MPI(MPI_Finalize);
  }

  const uint32_t generation_ = watch_forks();
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<int> result_;
  bool exiting_ = false;
  std::thread thread_;
};

}  // namespace

int32_t fit() { return loaded_symbol("MPI_Initialized") ? KEEL_FIT_LOADED : launcher_fit(); }

void locate_library() { open_library(nullptr); }

void load_library() {
  static bool loaded = false;
  if (loaded) return;
  const SignalsKept kept;
  open_library(&functions);
  constants = {MPI_COMM_WORLD, MPI_COMM_SELF, MPI_COMM_NULL, MPI_BYTE, MPI_INT64_T, MPI_SUM, MPI_ERRORS_RETURN};
  keep_keel_loaded();
  loaded = true;
}

void initialise(int64_t timeout_ns) {
  static MainThread* const started = is_initialised() || is_finalised() ? nullptr : new MainThread;
  if (started) started->await_start(Deadline::after(timeout_ns));
}

bool is_initialised() {
  int answer = 0;
  KEEL_MPI(MPI_Initialized, &answer);
  return answer != 0;
}

bool is_finalised() {
  int answer = 0;
  KEEL_MPI(MPI_Finalized, &answer);
  return answer != 0;
}

MPI_Comm from_fortran(int32_t handle) {
#ifdef OPEN_MPI
  return KEEL_MPI(MPI_Comm_f2c, handle);
#else
  return MPI_Comm_f2c(handle);
#endif
}

void check(const char* name, int code, keel_status status) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  KEEL_MPI(MPI_Error_string, code, text.data(), &length);
  std::ranges::replace(text, '\n', ' ');
  fail(status, "{}: {} failed: {}", KEEL_MPI_TITLE, name, text.data());
}

}  // namespace keel::mpi
