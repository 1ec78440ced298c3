#include "program.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "output.h"

namespace keel::tool {
namespace {

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

// The terminal sends its keys' signals to the program too, and a program that signals its group knows already.
bool has_reached(pid_t child, const siginfo_t& signal) {
  if (signal.si_code == SI_KERNEL) return signal.si_signo == SIGINT || signal.si_signo == SIGQUIT;
  return signal.si_pid == child;
}

}  // namespace

void set_setting(const char* name, const std::string& value) {
  if (setenv(name, value.c_str(), 1) != 0) throw std::system_error(errno, std::generic_category(), name);
}

int cannot_run(const char* name, int error) {
  complain("cannot run '" + std::string(name) + "': " + std::generic_category().message(error));
  return error == ENOENT ? kNotFound : kCannotRun;
}

Ending run_to_end(char** program) {
  sigset_t held, before;
  sigemptyset(&held);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE, SIGXFSZ}) {
    sigaddset(&held, number);
  }
  pthread_sigmask(SIG_BLOCK, &held, &before);
  std::signal(SIGCHLD, SIG_DFL);  // If it was inherited as ignored, there would be no status to wait for.

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &before);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error = posix_spawnp(&child, program[0], nullptr, &attributes, program, environ);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return {.error = error};

  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t signal{};
    const int number = sigwaitinfo(&held, &signal);
    if (number > 0 && number != SIGCHLD && !has_reached(child, signal)) kill(child, number);
  }
  if (WIFSIGNALED(status)) return {.status = kKilledBy + WTERMSIG(status), .signal = WTERMSIG(status)};
  return {.status = WEXITSTATUS(status)};
}

void die_of(int signal) {
  prctl(PR_SET_DUMPABLE, 0);  // A core of this process would replace the program's.
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(signal);
  _exit(kKilledBy + signal);  // The first process of a container cannot signal itself.
}

}  // namespace keel::tool
