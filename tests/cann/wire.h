// Sockets on this machine, which stand in for HCCL's network. Nothing that they carry leaves it.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <string>

namespace cann_double {

// Each of these gives a descriptor, or -1.
inline int named_socket(const std::string &name, int type, int (*attach)(int, const sockaddr *, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  ("cann-double-" + std::to_string(getuid()) + "-" + name).copy(address.sun_path + 1, sizeof address.sun_path - 1);
  const int descriptor = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
  if (attach(descriptor, reinterpret_cast<const sockaddr *>(&address), sizeof address) == 0) return descriptor;
  close(descriptor);
  return -1;
}

inline int listen_at(const std::string &name, int type) {
  const int descriptor = named_socket(name, type, bind);
  if (descriptor >= 0) listen(descriptor, SOMAXCONN);
  return descriptor;
}

inline int connect_to(const std::string &name, int type) { return named_socket(name, type, connect); }

}  // namespace cann_double
