#include "loader/vendor_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/shortage.h"
#include "loader/folders.h"

namespace keel {
namespace {

Folders search_folders(const keel_library_spec& spec) {
  if (const std::string chosen = spec.setting ? setting(spec.setting) : ""; !chosen.empty()) {
    return absolute_folders(chosen);
  }
  Folders folders = absolute_folders(spec.folders ? spec.folders : "");
  if (spec.flags & KEEL_LIBRARY_SYSTEM) std::ranges::copy(system_folders(), std::back_inserter(folders));
  return folders;
}

int dlopen_flags(uint64_t flags) {
  return ((flags & KEEL_LIBRARY_GLOBAL) ? RTLD_GLOBAL : RTLD_LOCAL) |
         ((flags & KEEL_LIBRARY_LAZY) ? RTLD_LAZY : RTLD_NOW) | ((flags & KEEL_LIBRARY_PINNED) ? RTLD_NODELETE : 0);
}

}  // namespace

VendorLibrary::VendorLibrary(const keel_library_spec& spec, bool only_locate)
    : name_(spec.name), only_located_(only_locate), symbols_(spec.symbol_count) {
  for (size_t i = 0; i < symbols_.size(); ++i) {
    symbols_[i].name = spec.symbols[i].name;
    symbols_[i].offset = spec.symbols[i].offset;
    symbols_[i].timing = &vendor_timing(name_, symbols_[i].name);
  }
  const Folders folders = search_folders(spec);
  searched_ = join(folders);
  for (const auto& folder : folders) {
    for (const std::string_view file : split(spec.files, ":")) {
      if (std::error_code ignored; !std::filesystem::exists(folder / file, ignored)) continue;
      if (only_locate) {
        path_ = folder / file;
        return;
      }
      try {
        load(folder / file, spec);
        return;
      } catch (const Error& error) {
        if (is_shortage(error)) throw;
        append_item(reason_, error.what(), "; ");
      }
    }
  }
  if (reason_.empty()) {
    reason_ = format("{} was not found in {}", spec.files, searched_.empty() ? "any absolute folder" : searched_);
    if (spec.setting) reason_ += format("; set {} to its folder", spec.setting);
  }
  log(KEEL_LOG_WARNING, "{}: {}", name_, reason_);
}

void VendorLibrary::load(const std::filesystem::path& path, const keel_library_spec& spec) {
  SharedLibrary library(path, dlopen_flags(spec.flags));
  std::vector<std::string> found_as(symbols_.size());
  std::string missing;
  for (size_t i = 0; i < symbols_.size(); ++i) {
    const keel_symbol& symbol = spec.symbols[i];
    const std::string names = format("{} {}", symbol.name, symbol.fallbacks ? symbol.fallbacks : "");
    for (const std::string_view name : split(names)) {
      if (found_as[i].empty() && library.find(std::string(name))) found_as[i] = name;
    }
    if (found_as[i].empty() && !(symbol.flags & KEEL_SYMBOL_OPTIONAL)) append_item(missing, symbol.name);
  }
  if (!missing.empty()) fail(KEEL_UNAVAILABLE, "{} lacks {}", library.path(), missing);

  for (size_t i = 0; i < symbols_.size(); ++i) {
    symbols_[i].address = found_as[i].empty() ? nullptr : library.find(found_as[i]);
    symbols_[i].found_as = std::move(found_as[i]);
  }
  path_ = library.path();
  library_ = std::move(library);
}

void VendorLibrary::bind(void* functions) const {
  if (path_.empty()) fail(KEEL_UNAVAILABLE, "{}: {}", name_, reason_);
  if (!functions) return;
  for (const Symbol& symbol : symbols_) {
    std::memcpy(static_cast<std::byte*>(functions) + symbol.offset, static_cast<const void*>(&symbol.address),
                sizeof symbol.address);
  }
}

void VendorLibrary::count_call(size_t symbol, int64_t nanoseconds, bool failed) noexcept {
  if (symbol < symbols_.size()) symbols_[symbol].timing->add(nanoseconds, failed);
}

void VendorLibrary::describe(Facts& facts) const {
  facts.add_text("path", path_);
  facts.add_text("searched", searched_);
  if (path_.empty()) facts.add_text("reason", reason_);
  Facts& symbols = facts.add_group("symbols");
  if (only_located_) return;
  for (const Symbol& symbol : symbols_) {
    Facts& entry = symbols.add_group(symbol.name.c_str());
    entry.add_text("found_as", symbol.found_as);
    entry.add_int("calls", symbol.timing->count());
    entry.add_int("total_ns", symbol.timing->total_ns());
  }
}

}  // namespace keel
