#include "shmem/room.h"

#include <algorithm>

#include "base/cgroups.h"
#include "base/files.h"
#include "base/parsing.h"
#include "base/text.h"

namespace keel::shmem {
namespace {

namespace fs = std::filesystem;

std::optional<int64_t> number_in(const fs::path& file) { return parse_integer(trimmed(read_text(file))); }

// The sum of the lines "NAME NUMBER" that have one of `names`.
std::optional<int64_t> sum_in(const fs::path& file, std::string_view names) {
  std::optional<int64_t> sum;
  const std::string text = read_text(file);
  for (const std::string_view line : split(text, "\n")) {
    const auto words = split(line);
    if (words.size() >= 2 && has_word(names, words[0])) sum = sum.value_or(0) + parse_integer(words[1]).value_or(0);
  }
  return sum;
}

struct CgroupFiles {
  const char* limit;
  const char* usage;
  const char* cached;
};
constexpr CgroupFiles kVersions[] = {
    {"memory.max", "memory.current", "active_file inactive_file"},
    {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file total_inactive_file"}};

}  // namespace

Room memory_room() {
  constexpr int64_t kNoLimit = INT64_MAX / 2;  // Version 1 spells it as nearly INT64_MAX.
  const std::optional<int64_t> available_kib = sum_in("/proc/meminfo", "MemAvailable:");
  Room room{available_kib ? *available_kib * 1024 : kNoLimit, "this machine"};
  for (const fs::path& group : cgroup_folders("memory")) {
    for (const CgroupFiles& files : kVersions) {
      const int64_t limit = number_in(group / files.limit).value_or(kNoLimit);
      if (limit >= kNoLimit) continue;
      const int64_t unused = limit - number_in(group / files.usage).value_or(0);
      const int64_t bytes = std::max<int64_t>(unused + sum_in(group / "memory.stat", files.cached).value_or(0), 0);
      if (bytes < room.bytes) room = {bytes, "this process's cgroup"};
    }
  }
  return room;
}

}  // namespace keel::shmem
