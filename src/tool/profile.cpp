// keel profile. Each process of the program records into a folder, as KEEL_TRACE asks, and these become one trace.
#include "profile.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "library.h"
#include "output.h"
#include "program.h"

namespace keel::tool {
namespace {

namespace fs = std::filesystem;

// The library judges the options, and a refusal is better heard now than once the program has run.
Owned<keel_trace> empty_trace(const ProfileOptions& options) {
  std::vector<keel_attr> attrs;
  const auto add = [&](const char* name, int64_t kind) -> keel_attr& {
    keel_attr& attr = attrs.emplace_back();
    attr.name = name;
    attr.kind = kind;
    return attr;
  };
  if (options.capacity) add("capacity", KEEL_ATTR_INT).integer = *options.capacity;
  if (options.record) add("record", KEEL_ATTR_TEXT).text = options.record->c_str();
  return obtain<keel_trace>(keel_trace_create, attrs.data(), attrs.size());
}

// Leaves the path as it was. A file is replaced by way of a new one in its folder.
void try_writing(keel_trace* empty, const std::string& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) {
    check(keel_trace_write(empty, path.c_str()));
    fs::remove(fs::canonical(path));
  } else if (access(fs::canonical(path).parent_path().c_str(), W_OK) != 0) {
    throw std::system_error(errno, std::generic_category(), "path: '" + path + "'");
  }
}

// Only this user can enter it. Its name is absolute, as the program may change its directory.
std::string make_folder() {
  const char* const chosen = std::getenv("TMPDIR");
  const fs::path parent = fs::absolute(chosen && *chosen ? chosen : "/tmp");
  std::string folder = parent / "keel-profile-XXXXXX";
  if (mkdtemp(folder.data())) return folder;
  throw std::system_error(errno, std::generic_category(), "cannot record in '" + parent.string() + "' (TMPDIR)");
}

// Gives the folder that the program is to record into.
std::string prepare(const ProfileOptions& options) {
  const Owned<keel_trace> empty = empty_trace(options);
  if (options.output) try_writing(empty.get(), *options.output);
  if (options.capacity) set_setting("KEEL_TRACE_CAPACITY", std::to_string(*options.capacity));
  if (options.record) set_setting("KEEL_TRACE_RECORD", *options.record);
  std::string folder = make_folder();
  set_setting("KEEL_TRACE", folder);  // This process has read its own settings by now.
  return folder;
}

// Prints the table even if the trace cannot be written. Gives whether all went well.
bool report(const std::string& folder, const ProfileOptions& options, void (*show)(const std::string&)) {
  try {
    const auto trace = obtain<keel_trace>(keel_trace_load, folder.c_str());
    const bool failed = options.output && keel_trace_write(trace.get(), options.output->c_str()) != KEEL_OK;
    if (failed) complain(std::string("cannot write the trace: ") + keel_last_error());
    show(profile_table(trace.get(), options.json));
    return !failed;
  } catch (const std::exception& error) {
    complain(error.what());
    return false;
  }
}

// Standard output is the program's, and it may have left a line of either stream unfinished.
void show_after_program(const std::string& table) { std::fprintf(stderr, "\n%s", table.c_str()); }

}  // namespace

int profile_program(const ProfileOptions& options, char** program) {
  unsetenv("KEEL_TRACE");
  std::string folder;
  try {
    folder = prepare(options);
  } catch (const std::exception& error) {
    complain(error.what());
    return kOwnFailure;
  }
  const Ending ending = run_to_end(program);
  const bool reported = ending.error != 0 || report(folder, options, show_after_program);
  if (std::error_code ignored; reported) {
    fs::remove_all(folder, ignored);
  } else if (fs::exists(folder, ignored)) {
    complain("the recordings are kept. Convert them with: keel profile -o FILE --from " + folder);
  }
  if (ending.error != 0) return cannot_run(program[0], ending.error);
  if (ending.signal != 0) die_of(ending.signal);
  return ending.status == 0 && !reported ? kOwnFailure : ending.status;
}

int profile_folder(const ProfileOptions& options) {
  unsetenv("KEEL_TRACE");  // It may well name that very folder.
  return report(options.from.value_or(""), options, print) ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace keel::tool
