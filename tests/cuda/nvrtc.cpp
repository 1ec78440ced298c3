// NVRTC, by way of the host's GCC. The text of each file named ptx*.cu gives way to its twin in device/.
#include <glob.h>
#include <unistd.h>

#include <clocale>
#include <cstring>

#include "shell.h"
#include "state.h"

namespace cuda_double {
namespace {

// -Og compiles quickly, and leaves each access as wide as it was written and each barrier in one place.
constexpr const char *kCompiler =
    "g++ -x c++ -std=c++17 -Og -g1 -w -pipe -fmax-errors=5 -Wno-narrowing -ffp-contract=off -fno-strict-aliasing "
    "-fwrapv "
    "-fsigned-char -fno-builtin -fno-math-errno -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-gnu-unique "
    "-fno-stack-protector -fno-omit-frame-pointer -fno-asynchronous-unwind-tables -fvisibility=hidden -fPIC -shared "
    "-nostdlib -fsanitize=thread --param=tsan-instrument-func-entry-exit=0";

struct Program : Object {
  std::string source, log, image;
};

std::string read_file(const std::string &path) {
  std::string text;
  if (FILE *const file = fopen(path.c_str(), "re")) {
    char part[4096];
    while (!feof(file) && !ferror(file)) text.append(part, fread(part, 1, sizeof part, file));
    fclose(file);
  }
  return text;
}

bool write_file(const std::string &path, const std::string &text) {
  FILE *const file = fopen(path.c_str(), "we");
  if (!file) return false;
  const bool whole = fwrite(text.data(), 1, text.size(), file) == text.size();
  return fclose(file) == 0 && whole;
}

std::string_view between(std::string_view text, std::string_view opening, const char *closings) {
  const size_t start = text.find(opening);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + opening.size());
  return text.substr(0, text.find_first_of(closings));
}

// A twin stands where the last part of its file did, which is after all that the file includes.
std::string with_twins(std::string_view source) {
  std::string text = "#include \"builtins.cu\"\n", exports;
  std::string_view file;
  while (!source.empty()) {
    const std::string_view line = source.substr(0, source.find('\n'));
    source.remove_prefix(std::min(line.size() + 1, source.size()));
    if (line.starts_with("#line ")) {
      file = between(line, "\"", "\"");
      if (file.starts_with("ptx") && source.find(line.substr(line.find('"'))) == std::string_view::npos)
        text.append("#include \"").append(file).append("\"\n");
    }
    if (!file.starts_with("ptx")) text.append(line).append("\n");
    if (!line.starts_with("extern \"C\" __global__ void ")) continue;
    const std::string_view bounds = between(line, "__launch_bounds__(", ",)");
    exports.append("EXPORT_KERNEL(").append(between(line, bounds.empty() ? "void " : ") ", "("));
    exports.append(", ").append(bounds.empty() ? "1024" : bounds).append(")\n");
  }
  return text + exports;
}

// Gives the shared object, or nothing.
std::string compile_for_host(Program &program, int64_t chip) {
  const char *const temporary = getenv("TMPDIR");
  std::string folder = std::string(temporary ? temporary : "/tmp") + "/cuda-double-XXXXXX";
  if (!mkdtemp(folder.data())) return {};
  const std::string source = folder + "/kernel.cpp", object = folder + "/kernel.so";
  write_file(source, with_twins(program.source));
  const Outcome outcome = run_command(std::string(kCompiler) + " -D__CUDA_ARCH__=" + std::to_string(10 * chip) +
                                      " '-I" DEVICE_FOLDER "' '" + source + "' -o '" + object + "' -l:libm.so.6 -lgcc");
  program.log = outcome.output;
  std::string binary = outcome.succeeded ? read_file(object) : "";
  unlink(source.c_str());
  unlink(object.c_str());
  rmdir(folder.c_str());
  return binary;
}

// Keel's cache goes by the version, so this must change with whatever a kernel is built from.
int fingerprint() {
  std::string all = std::string(kCompiler) + (getenv("CUDA_DOUBLE_SOURCES") ? "sources" : "");
  glob_t files{};
  glob(DEVICE_FOLDER "/*", 0, nullptr, &files);
  for (size_t i = 0; i < files.gl_pathc; ++i) all += read_file(files.gl_pathv[i]);
  globfree(&files);
  return 1000 + static_cast<int>(std::hash<std::string>()(all) % 10'000'000);
}

nvrtcResult with_program(const char *name, nvrtcProgram handle, const std::function<void(Program &)> &body) {
  return call(name, Needs::nothing, [&] {
    require(state().objects.contains(reinterpret_cast<uintptr_t>(handle)), NVRTC_ERROR_INVALID_PROGRAM,
            "there is no such program");
    body(*find<Program>(handle));
  });
}

std::vector<int> known_architectures() {
  std::vector<int> known{75, 80, 86, 87, 89, 90};
  if (setting("CUDA_DOUBLE_VERSION", 13000) >= 12080) known.insert(known.end(), {100, 120});
  return known;
}

}  // namespace
}  // namespace cuda_double

using namespace cuda_double;

nvrtcResult nvrtcVersion(int *major, int *minor) {
  return call(__func__, Needs::nothing, [&] {
    static const int kMinor = fingerprint();
    *major = static_cast<int>(setting("CUDA_DOUBLE_VERSION", 13000) / 1000);
    *minor = kMinor;
  });
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
  return call(__func__, Needs::nothing, [&] { *count = static_cast<int>(known_architectures().size()); });
}

nvrtcResult nvrtcGetSupportedArchs(int *architectures) {
  return call(__func__, Needs::nothing, [&] { std::ranges::copy(known_architectures(), architectures); });
}

const char *nvrtcGetErrorString(nvrtcResult result) {
  return result == NVRTC_ERROR_COMPILATION ? "NVRTC_ERROR_COMPILATION" : "an error of the double for NVRTC";
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *, int header_count,
                               const char *const *, const char *const *) {
  return call(__func__, Needs::nothing, [&] {
    require(source && header_count == 0, NVRTC_ERROR_INVALID_INPUT, "the double takes a source and no headers");
    const auto made = make_object<Program>("program", nullptr);
    made->source = source;
    publish(program, made);
  });
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char *const *options) {
  Program *found = nullptr;
  ImageHeader header;
  std::string all_options;
  const nvrtcResult status = with_program(__func__, program, [&](Program &its) {
    found = &its;
    for (int i = 0; i < option_count; ++i) all_options.append(" ").append(options[i]);
    header.architecture = strtol(std::string(between(all_options, "=sm_", " ")).c_str(), nullptr, 10);
    require(header.architecture > 0, NVRTC_ERROR_INVALID_OPTION, "there is a cubin only for a real architecture");
    require(between(all_options, "--modify-stack-limit=", " ") == "false", NVRTC_ERROR_INVALID_OPTION,
            "NVRTC would call setrlimit() for the whole process");
  });
  if (status != NVRTC_SUCCESS) return status;
  // NVRTC before 12.6.2 leaves its caller's thread in this locale.
  if (setting("CUDA_DOUBLE_VERSION", 13000) < 12070) uselocale(newlocale(LC_ALL_MASK, "C", nullptr));

  std::string binary;
  if (const char *const folder = getenv("CUDA_DOUBLE_SOURCES")) {
    const std::string text = "//" + all_options + "\n" + found->source;
    if (!write_file(folder + ("/" + std::to_string(std::hash<std::string>()(text))) + ".cu", text))
      return NVRTC_ERROR_BUILTIN_OPERATION_FAILURE;
  } else {
    binary = compile_for_host(*found, header.architecture);
    if (binary.empty()) return NVRTC_ERROR_COMPILATION;
  }
  header.bytes = binary.size();
  found->image = std::string(reinterpret_cast<const char *>(&header), sizeof header) + binary;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *bytes) {
  return with_program(__func__, program, [&](Program &its) { *bytes = its.log.size() + 1; });
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *log) {
  return with_program(__func__, program, [&](Program &its) { memcpy(log, its.log.c_str(), its.log.size() + 1); });
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *bytes) {
  return with_program(__func__, program, [&](Program &its) { *bytes = its.image.size(); });
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *cubin) {
  return with_program(__func__, program, [&](Program &its) { its.image.copy(cubin, its.image.size()); });
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
  return with_program(__func__, *program, [&](Program &) { destroy<Program>(std::exchange(*program, nullptr)); });
}
