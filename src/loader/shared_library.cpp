#include "loader/shared_library.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <cerrno>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <fstream>

#include "base/error.h"
#include "base/settings.h"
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

// After a slash, libstdc++ 12's operator/ frees twice if memory runs out.
fs::path without_last_slash(std::string_view folder) {
  while (folder.size() > 1 && folder.ends_with('/')) folder.remove_suffix(1);
  return folder;
}

void add_configured_folders(const std::string& pattern, int depth, Folders& folders) {
  glob_t found{};
  const std::unique_ptr<glob_t, decltype(&globfree)> free_found(&found, globfree);
  if (depth > 4 || glob(pattern.c_str(), 0, nullptr, &found) != 0) return;
  for (size_t i = 0; i < found.gl_pathc; ++i) {
    const std::string text = read_text(found.gl_pathv[i]);
    for (const std::string_view line : split(text, "\n")) {
      const auto words = split(line, " \t");
      if (words.size() == 2 && words[0] == "include") {
        add_configured_folders(fs::path(found.gl_pathv[i]).parent_path() / words[1], depth + 1, folders);
      } else if (!words.empty() && words[0].starts_with('/')) {
        folders.push_back(without_last_slash(words[0]));
      }
    }
  }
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

Folders absolute_folders(std::string_view list) {
  Folders folders;
  for (const std::string_view entry : split(list, ":")) {
    std::string folder(entry);
    if (folder.starts_with('$')) {
      const size_t end = std::min(folder.find('/'), folder.size());
      const std::string value = setting(folder.substr(1, end - 1).c_str());
      if (value.empty()) continue;
      folder.replace(0, end, value);
    }
    if (folder.starts_with('/')) folders.push_back(without_last_slash(folder));
  }
  return folders;
}

Folders system_folders() {
  Folders folders = absolute_folders(setting("LD_LIBRARY_PATH"));
  add_configured_folders("/etc/ld.so.conf", 0, folders);
  folders.insert(folders.end(), {"/lib64", "/usr/lib64", "/lib", "/usr/lib"});
  return folders;
}

fs::path own_folder() {
  // The linker recorded the folder at load time, so this is right even after a relative dlopen() and a chdir().
  Dl_info info{};
  void* module = nullptr;
  std::array<char, PATH_MAX> origin{};
  if (dladdr1(reinterpret_cast<void*>(&own_folder), &info, &module, RTLD_DL_LINKMAP) == 0 ||
      dlinfo(module, RTLD_DI_ORIGIN, origin.data()) != 0) {
    fail(KEEL_INTERNAL, "the dynamic linker does not know where libkeel is");
  }
  return without_last_slash(fs::path(origin.data()).lexically_normal().native());
}

std::string join(const Folders& folders) {
  std::string list;
  for (const fs::path& folder : folders) append_item(list, folder.native(), ":");
  return list;
}

}  // namespace keel
