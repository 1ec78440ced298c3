#include "loader/shared_library.h"

#include <dlfcn.h>
#include <link.h>
#include <cerrno>

#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/shortage.h"

namespace keel {
namespace fs = std::filesystem;
namespace {

// dlopen() maps a truncated library without complaint, and the process then dies of SIGBUS.
void check_complete(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    const int code = errno;
    fail_if_short(code, format("read {}", path.native()));
    fail(KEEL_UNAVAILABLE, "{} cannot be read", path.string());
  }
  const uint64_t size = fs::file_size(path);
  const auto read = [&](auto& record, uint64_t offset) {
    file.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&record), sizeof record);
    if (!file) fail(KEEL_UNAVAILABLE, "{} is truncated: it ends after {} bytes", path.string(), size);
  };
  ElfW(Ehdr) header{};
  read(header, 0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof(ElfW(Phdr))) {
    fail(KEEL_UNAVAILABLE, "{} is not a shared library for this machine", path.string());
  }
  char last = 0;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    ElfW(Phdr) segment{};
    read(segment, header.e_phoff + i * sizeof segment);
    if (segment.p_filesz > 0) read(last, segment.p_offset + segment.p_filesz - 1);
  }
  if (header.e_shnum > 0) read(last, header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize - 1);
}

}  // namespace

SharedLibrary::SharedLibrary(const fs::path& path, int dlopen_flags) {
  std::error_code error;
  path_ = fs::canonical(path, error);
  if (error) fail(KEEL_UNAVAILABLE, "{}: {}", path.string(), error.message());
  if (!fs::is_regular_file(path_)) fail(KEEL_UNAVAILABLE, "{} is not a file", path_);
  check_complete(path_);
  handle_.reset(dlopen(path_.c_str(), dlopen_flags));
  if (!handle_) fail(KEEL_UNAVAILABLE, "{} did not load: {}", path_, dlerror());
}

void* SharedLibrary::find(const std::string& symbol) const noexcept { return dlsym(handle_.get(), symbol.c_str()); }

void SharedLibrary::Close::operator()(void* handle) const noexcept { dlclose(handle); }

}  // namespace keel
