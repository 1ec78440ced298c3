// A terminal, taken over for a live display and given back as it was, also on a signal.
#pragma once

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <optional>

#include "output.h"

namespace keel::tool {

class Terminal {
 public:
  Terminal() {
    if (tcgetattr(STDIN_FILENO, &before_) != 0) throw std::system_error(errno, std::generic_category(), "the terminal");
    print("\033[?1049h\033[?25l\033[?7l");  // The other screen, with no cursor and no wrapping.
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) std::signal(number, give_back_and_end);
    termios raw = before_;
    raw.c_lflag &= ~(ICANON | ECHO);
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VSUSP] = _POSIX_VDISABLE;
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() { give_back(); }

  static size_t height() {
    winsize size{};
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? size.ws_row : 24;
  }

  // What is typed within so long, which may be nothing. No value means that the terminal has gone.
  static std::optional<std::string> keys(int timeout_ms) {
    pollfd input{.fd = STDIN_FILENO, .events = POLLIN, .revents = 0};
    if (poll(&input, 1, timeout_ms) <= 0) return "";
    char typed[64];
    const ssize_t count = read(STDIN_FILENO, typed, sizeof typed);
    return count > 0 ? std::optional(std::string(typed, count)) : std::nullopt;
  }

 private:
  static void give_back() {
    constexpr char kRestore[] = "\033[?7h\033[?25h\033[?1049l";
    [[maybe_unused]] const ssize_t written = write(STDOUT_FILENO, kRestore, sizeof kRestore - 1);
    tcsetattr(STDIN_FILENO, TCSANOW, &before_);
  }
  static void give_back_and_end(int number) {
    give_back();
    std::signal(number, SIG_DFL);
    std::raise(number);
  }

  static inline termios before_{};
};

}  // namespace keel::tool
