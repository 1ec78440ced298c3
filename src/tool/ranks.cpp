// The process that the user sees only passes signals to a keeper, which is the ranks' parent. So whichever of the two
// is killed, the ranks end. All stay in one process group, where the terminal and Ctrl-Z reach them.
#include "ranks.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <utility>

#include "cores.h"
#include "library.h"
#include "output.h"
#include "program.h"

namespace keel::tool {
namespace {

using Clock = std::chrono::steady_clock;

// A survivor hears of a failure from its group within this time, and may have something to say about it.
constexpr std::chrono::seconds kTimeToNotice(1);

int checked(int result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

// What is ignored, as under nohup, stays so.
sigset_t signals_to_hold() {
  sigset_t held;
  sigemptyset(&held);
  sigaddset(&held, SIGCHLD);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&held, number);
  }
  return held;
}

std::string fresh_name() {
  std::random_device random("/dev/urandom");
  return "run-" + std::to_string(std::uniform_int_distribution<uint64_t>()(random));
}

// A rank that is bound would divide its share by the count of ranks again, so it is told what it would have had.
void settle_threads() { set_setting("KEEL_THREADS", std::to_string(host_threads())); }

class Keeper {
 public:
  Keeper(const Ranks& options, std::vector<ProcessorSet> shares, pid_t front, const sigset_t& held,
         const sigset_t& programs_mask)
      : options_(options), shares_(std::move(shares)), front_(front), held_(held), programs_mask_(programs_mask) {}

  int run(char** program) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);  // A rank may be a script, whose children must end with it.
    prctl(PR_SET_PDEATHSIG, SIGCHLD);
    for (int rank = 0; rank < options_.count && status_ == 0; ++rank) {
      if (const int error = start(rank, program)) {
        status_ = cannot_run(program[0], error);
        end_with(SIGKILL, Clock::now());
      }
    }
    while (reap(), !ranks_.empty() || (ending_ && !children().empty())) wait();
    if (interrupted_by_ && (status_ == kKilledBy + interrupted_by_ || (status_ == 0 && forced_))) {
      die_of(interrupted_by_);
    }
    return status_;
  }

 private:
  struct Step {
    int signal;
    Clock::time_point due;
  };

  // Gives the errno that kept it from starting, or 0.
  int start(int rank, char** program) {
    set_setting("KEEL_RANK", std::to_string(rank));
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0) return errno;
    const pid_t keeper = getpid();
    const pid_t child = fork();
    int error = child < 0 ? errno : 0;
    if (child == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      if (getppid() != keeper) _exit(kOwnFailure);
      if (rank > 0) {
        close(STDIN_FILENO);
        open("/dev/null", O_RDONLY);
      }
      sigprocmask(SIG_SETMASK, &programs_mask_, nullptr);
      if (shares_.empty() || sched_setaffinity(0, sizeof(ProcessorSet), shares_[rank].data()) == 0) {
        execvp(program[0], program);
      }
      error = errno;
      std::ignore = write(report[1], &error, sizeof error);
      _exit(kOwnFailure);
    }
    close(report[1]);
    if (child > 0 && read(report[0], &error, sizeof error) == 0) ranks_[child] = rank;
    close(report[0]);
    return error;
  }

  // The ranks, and the orphans of their descendants.
  [[nodiscard]] std::set<pid_t> children() const {
    std::set<pid_t> found;
    for (const auto& [pid, rank] : ranks_) found.insert(pid);
    std::ifstream list("/proc/thread-self/children");
    for (pid_t pid = 0; list >> pid;) {
      siginfo_t ignored{};  // /proc may count in another namespace.
      if (waitid(P_PID, pid, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0) found.insert(pid);
    }
    return found;
  }

  void end_with(int signal, Clock::time_point due) {
    ending_ = true;
    if (sent_ != SIGKILL) next_ = {signal, due};
  }

  void start_grace() {
    end_with(SIGKILL, Clock::now() + std::chrono::nanoseconds(static_cast<int64_t>(options_.grace_ns)));
  }

  void reap() {
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      told_.erase(pid);
      if (const auto ended = ranks_.extract(pid); ended && status != 0) note_failure(ended.mapped(), status);
    }
  }

  void note_failure(int rank, int status) {
    const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (signal != 0 && (signal == sent_ || signal == interrupted_by_)) {
      forced_ = true;
      return;
    }
    // One that was killed is the likelier cause, though it may take longer to go than those that noticed.
    if (status_ == 0 || (signal != 0 && !std::exchange(blames_signal_, true))) {
      status_ = signal != 0 ? kKilledBy + signal : WEXITSTATUS(status);
    }
    blames_signal_ |= signal != 0;
    if (interrupted_by_) return;
    if (signal != SIGPIPE) {  // As in a shell, where it means only that a reader has had enough.
      complain("rank " + std::to_string(rank) +
               (signal != 0 ? " was killed by signal " + std::to_string(signal) + " (" + strsignal(signal) + ")"
                            : " exited with status " + std::to_string(WEXITSTATUS(status))));
    }
    if (!options_.keep_going && !ending_) end_with(SIGTERM, Clock::now() + kTimeToNotice);
  }

  void pass_on(int signal, bool has_reached_ranks) {
    if (!has_reached_ranks) {
      for (const auto& [pid, rank] : ranks_) kill(pid, signal);
    }
    if (signal == SIGUSR1 || signal == SIGUSR2 || interrupted_by_) return;
    interrupted_by_ = signal;
    if (sent_ != 0) return;
    if (!has_reached_ranks) {
      sent_ = signal;
      for (const auto& [pid, rank] : ranks_) told_.insert(pid);
    }
    start_grace();
  }

  void wait() {
    if (getppid() != front_) end_with(SIGKILL, Clock::now());
    if (next_ && Clock::now() >= next_->due) {
      sent_ = next_->signal;
      next_.reset();
      told_.clear();
      if (sent_ != SIGKILL) start_grace();
    }
    for (const pid_t pid : sent_ != 0 ? children() : std::set<pid_t>()) {
      if (told_.insert(pid).second) kill(pid, sent_);
    }

    // Nothing announces an orphan whose parent was not a child of this process.
    constexpr timespec kLookAgain{0, 20'000'000};
    siginfo_t signal{};
    const int number = sigtimedwait(&held_, &signal, ending_ ? &kLookAgain : nullptr);
    if (number > 0 && signal.si_code == SI_QUEUE && signal.si_pid == front_) {
      pass_on(signal.si_value.sival_int / 2, signal.si_value.sival_int % 2 != 0);
    }
  }

  const Ranks options_;
  const std::vector<ProcessorSet> shares_;  // Empty unless ranks are bound.
  const pid_t front_;
  const sigset_t held_;
  const sigset_t programs_mask_;

  std::map<pid_t, int> ranks_;
  int status_ = 0;
  bool blames_signal_ = false;
  int interrupted_by_ = 0;
  bool ending_ = false;
  bool forced_ = false;  // A rank has died of a signal that was meant to end it.
  std::optional<Step> next_;
  int sent_ = 0;          // The signal that every child is to get,
  std::set<pid_t> told_;  // and those that have had it.
};

// The keeper gets a signal to the whole group directly too, and obeys only these, which queue and so are never merged.
int pass_signals(pid_t keeper, const sigset_t& held) {
  int status = 0;
  while (waitpid(keeper, &status, WNOHANG) == 0) {
    siginfo_t signal{};
    const int number = sigwaitinfo(&held, &signal);
    if (number <= 0 || number == SIGCHLD || number == SIGPIPE) continue;
    const bool from_keyboard = signal.si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
    sigqueue(keeper, SIGRTMIN, {.sival_int = 2 * number + (from_keyboard ? 1 : 0)});
  }
  if (WIFSIGNALED(status)) die_of(WTERMSIG(status));
  return WEXITSTATUS(status);
}

}  // namespace

int run_ranks(const Ranks& ranks, char** program) {
  try {
    set_setting("KEEL_GROUP", fresh_name());
    set_setting("KEEL_SIZE", std::to_string(ranks.count));
    std::vector<ProcessorSet> shares;
    if (ranks.bind) {
      settle_threads();
      shares = divide_processors(ranks.count);
    }
    sigset_t held = signals_to_hold();
    sigaddset(&held, SIGRTMIN);
    sigset_t before;
    sigprocmask(SIG_BLOCK, &held, &before);
    std::signal(SIGCHLD, SIG_DFL);  // If it was inherited as ignored, there would be no status to wait for.

    const pid_t front = getpid();
    const pid_t keeper = checked(fork(), "cannot start the ranks");
    if (keeper > 0) return pass_signals(keeper, held);
    _exit(Keeper(ranks, std::move(shares), front, held, before).run(program));
  } catch (const std::exception& error) {
    complain(error.what());
    return kOwnFailure;
  }
}

}  // namespace keel::tool
