#include "drivers/cuda/compiler.h"

#include <algorithm>
#include <clocale>
#include <memory>

#include "base/settings.h"
#include "drivers/cuda/driver.h"
#include "vendor/cuda/nvrtc.h"

namespace keel::cuda {
namespace {

struct Nvrtc : Library {
  Nvrtc() : Library({.name = "nvrtc", .package = "cuda_nvrtc", .setting = "KEEL_NVRTC_PATH"}) {}

  [[nodiscard]] Error translate(int status) const override {
    return {status == NVRTC_ERROR_OUT_OF_MEMORY ? KEEL_OUT_OF_MEMORY : KEEL_DEVICE_ERROR,
            nvrtcGetErrorString.unchecked(status)};
  }

  CUDA_NVRTC_CALLS(KEEL_VENDOR_CALL)
};

Nvrtc& nvrtc() {
  static auto* const library = new Nvrtc;
  return *library;
}

// NVRTC opens this by its bare name, which works only if it is in the linker's own folders or loaded already.
void load_builtins() {
  const std::string file = "libnvrtc-builtins.so." + compiler_version();
  for (const std::filesystem::path& folder : folders_of_loaded("libnvrtc.so")) {
    if (std::error_code ignored; !std::filesystem::exists(folder / file, ignored)) continue;
    const keel_library_spec spec{.size = sizeof spec,
                                 .name = "nvrtc-builtins",
                                 .files = file.c_str(),
                                 .folders = folder.c_str(),
                                 .flags = KEEL_LIBRARY_PINNED};
    void* no_functions = nullptr;
    keel_library* library = nullptr;
    return check_keel(services->library_open(services, &spec, static_cast<void*>(&no_functions), &library));
  }
}

std::string log_of(nvrtcProgram program) {
  size_t bytes = 0;
  nvrtc().nvrtcGetProgramLogSize(program, &bytes);
  std::string log(bytes, '\0');
  nvrtc().nvrtcGetProgramLog(program, log.data());
  return std::string(trimmed(log.substr(0, log.find('\0'))));
}

}  // namespace

void load_compiler() {
  // A driver loads the code of its own major release, and of earlier ones.
  nvrtc().find_and_load(cu().version >= 13000 ? "libnvrtc.so.13:libnvrtc.so.12" : "libnvrtc.so.12");
  load_builtins();
}

std::string compiler_version() {
  int major = 0;
  int minor = 0;
  nvrtc().nvrtcVersion(&major, &minor);
  return format("{}.{}", major, minor);
}

void require_compiler_for(int32_t architecture) {
  int count = 0;
  nvrtc().nvrtcGetNumSupportedArchs(&count);
  std::vector<int> known(count);
  nvrtc().nvrtcGetSupportedArchs(known.data());
  if (std::ranges::count(known, architecture) > 0) return;
  fail(KEEL_UNSUPPORTED,
       "NVRTC {} cannot compile for sm_{}: install a newer one, and name its folder in KEEL_NVRTC_PATH",
       compiler_version(), architecture);
}

// Hopper's own instructions need the target with an "a". By default NVRTC lifts the whole process's limit on stacks
// while it compiles.
std::string compiler_options(int32_t architecture) {
  return format(
      "--gpu-architecture=sm_{}{} --std=c++17 --fmad=false --prec-div=true --prec-sqrt=true --ftz=false "
      "--modify-stack-limit=false",
      architecture, architecture == 90 ? "a" : "");
}

std::string compile_to_cubin(const std::string& source, int32_t architecture) {
  std::string words = compiler_options(architecture);
  std::vector<const char*> options;
  for (const std::string_view word : split(words)) options.push_back(word.data());
  std::ranges::replace(words, ' ', '\0');

  nvrtcProgram program = nullptr;
  nvrtc().nvrtcCreateProgram(&program, source.c_str(), "keel.cu", 0, nullptr, nullptr);
  const auto destroy = [](nvrtcProgram made) { nvrtc().nvrtcDestroyProgram.unchecked(&made); };
  const std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, decltype(destroy)> owner(program);
  // NVRTC before 12.6.2 leaves its caller's thread in the C locale, where Python takes files to be ASCII.
  const auto restore = [](locale_t earlier) { uselocale(earlier); };
  const std::unique_ptr<std::remove_pointer_t<locale_t>, decltype(restore)> locale(uselocale(nullptr));
  try {
    nvrtc().nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  } catch (const Error& error) {
    fail(error.status(), "{} (NVRTC {}, sm_{})\n{}", error.what(), compiler_version(), architecture, log_of(program));
  }
  size_t bytes = 0;
  nvrtc().nvrtcGetCUBINSize(program, &bytes);
  std::string cubin(bytes, '\0');
  nvrtc().nvrtcGetCUBIN(program, cubin.data());
  return cubin;
}

}  // namespace keel::cuda
