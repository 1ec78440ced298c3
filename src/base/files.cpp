#include "base/files.h"

#include <dirent.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "base/shortage.h"

namespace keel {

namespace fs = std::filesystem;

std::string read_text(const fs::path& file) {
  const std::string action = format("read {}", file.native());
  const std::unique_ptr<FILE, int (*)(FILE*)> stream(std::fopen(file.c_str(), "re"), std::fclose);
  std::string text;
  for (std::array<char, 4096> piece{}; stream && !std::feof(stream.get()) && !std::ferror(stream.get());) {
    text.append(piece.data(), std::fread(piece.data(), 1, piece.size(), stream.get()));
  }
  if (stream && !std::ferror(stream.get())) return text;
  fail_if_short(errno, action);
  return {};
}

std::optional<std::vector<fs::path>> list_folder(const fs::path& folder) {
  const std::string action = format("list {}", folder.native());
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(folder.c_str()), closedir);
  if (!stream) {
    fail_if_short(errno, action);
    return std::nullopt;
  }
  // After a slash, libstdc++ 12's operator/ frees twice if memory runs out.
  const char* const slash = folder.native().ends_with('/') ? "" : "/";
  std::vector<fs::path> paths;
  while (const dirent* entry = readdir(stream.get())) {
    if (const std::string_view name = entry->d_name; name != "." && name != "..")
      paths.emplace_back(format("{}{}{}", folder.native(), slash, name));
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace keel
