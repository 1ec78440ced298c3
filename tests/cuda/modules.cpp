// Modules, and the limits on a launch.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "state.h"

namespace cuda_double {
namespace {

constexpr int kSharedWithoutAsking = 48 << 10;
// Assumed of a kernel that was not compiled: the most that an entry point can declare, a word for each of 32 warps.
constexpr int kUnknownStaticShared = 256;

struct Module : Object {
  ~Module() override {
    if (library) dlclose(library);
    if (file >= 0) close(file);
  }
  int file = -1;
  void *library = nullptr;
  std::map<std::string, CUfunction> functions;
};

struct Function : Object {
  [[nodiscard]] int static_shared_bytes() const {
    return image ? static_cast<int>(image->end - image->static_shared) : kUnknownStaticShared;
  }
  std::shared_ptr<Module> module;
  const KernelImage *image = nullptr;  // Null if kernels do nothing.
  int most_dynamic_bytes = 0;
};

bool starts_early(const CUlaunchConfig &config) {
  bool early = false;
  for (unsigned i = 0; i < config.numAttrs; ++i) {
    require(config.attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, CUDA_ERROR_INVALID_VALUE,
            "the double does not know an attribute");
    early = config.attrs[i].value.programmaticStreamSerializationAllowed != 0;
  }
  require(!early || architecture() >= 90, CUDA_ERROR_NOT_SUPPORTED, "a kernel can start early only from sm_90 on");
  return early;
}

void require_within_limits(const CUlaunchConfig &config, const Function &function) {
  require(function.context == &current(), CUDA_ERROR_INVALID_HANDLE, "the function is another context's");
  require(config.gridDimX - 1 < INT32_MAX && config.gridDimY - 1 < 65535 && config.gridDimZ - 1 < 65535,
          CUDA_ERROR_INVALID_VALUE, "the grid is empty or too large");
  require(config.blockDimY == 1 && config.blockDimZ == 1, CUDA_ERROR_NOT_SUPPORTED,
          "the double's blocks have one axis");
  require(config.blockDimX - 1 < std::min(function.image ? function.image->most_lanes : 1024, 1024U),
          CUDA_ERROR_INVALID_VALUE, "the block is empty, or larger than the kernel's bounds");
  require(config.sharedMemBytes <= static_cast<unsigned>(function.most_dynamic_bytes), CUDA_ERROR_INVALID_VALUE,
          "it needs more shared memory than the function's attribute allows");
}

}  // namespace
}  // namespace cuda_double

using namespace cuda_double;

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  return call(__func__, Needs::context, [&] {
    ImageHeader header;
    require(strncmp(static_cast<const char *>(image), header.magic, sizeof header.magic) == 0, CUDA_ERROR_INVALID_IMAGE,
            "");
    memcpy(&header, image, sizeof header);
    require(header.architecture / 10 == architecture() / 10 && header.architecture <= architecture(),
            CUDA_ERROR_NO_BINARY_FOR_GPU, "it was compiled for another chip");
    const auto made = make_object<Module>("module", &current());
    if (header.bytes > 0) {
      made->file = memfd_create("cuda-double-module", MFD_CLOEXEC);
      const auto written = write(made->file, static_cast<const char *>(image) + sizeof header, header.bytes);
      require(written == static_cast<ssize_t>(header.bytes), CUDA_ERROR_OUT_OF_MEMORY, "the double has no file for it");
      made->library = dlopen(("/proc/self/fd/" + std::to_string(made->file)).c_str(), RTLD_NOW);
      if (!made->library) throw Failure{CUDA_ERROR_INVALID_IMAGE, dlerror()};
    }
    publish(module, made);
  });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  return call(__func__, Needs::context, [&] {
    const auto found = find<Module>(module);
    if (!found->functions.contains(name)) {
      const auto made = make_object<Function>("function", found->context);
      made->module = found;
      if (found->library) {
        made->image = static_cast<const KernelImage *>(dlsym(found->library, (std::string("double_") + name).c_str()));
        require(made->image, CUDA_ERROR_NOT_FOUND, "");
      }
      made->most_dynamic_bytes = kSharedWithoutAsking - made->static_shared_bytes();
      publish(&found->functions[name], made);
    }
    *function = found->functions[name];
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return call(__func__, Needs::cleanup, [&] {
    const auto found = find<Module>(module);
    require(found->context == &current(), CUDA_ERROR_INVALID_CONTEXT, "the module is another context's");
    require_no_capture();
    for (const auto &[name, function] : found->functions) destroy<Function>(function);
    destroy<Module>(module);
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  return call(__func__, Needs::context, [&] {
    const auto found = find<Function>(function);
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
      return require(value >= -1 && value <= 100, CUDA_ERROR_INVALID_VALUE, "it is not a percentage");
    require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CUDA_ERROR_INVALID_VALUE,
            "the double does not know this attribute");
    require(value >= 0 && value <= most_shared_bytes() - found->static_shared_bytes(), CUDA_ERROR_INVALID_VALUE,
            "with its static shared memory, that is more than a block may have");
    found->most_dynamic_bytes = value;
  });
}

Task cuda_double::kernel_task(const CUlaunchConfig &config, CUfunction function, void **parameters, void **extra) {
  const auto found = find<Function>(function);
  require_within_limits(config, *found);
  require(parameters && !extra, CUDA_ERROR_INVALID_VALUE, "the double takes parameters only as a list");
  const size_t bytes = found->image ? found->image->parameter_bytes : 0;
  require(bytes <= 4096, CUDA_ERROR_INVALID_VALUE, "the parameters are larger than CUDA 12.0 allows");
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): require() has thrown.
  const char *const parameter = static_cast<const char *>(parameters[0]);
  Launch launch = {found->image,
                   found->module->file,
                   {config.gridDimX, config.gridDimY, config.gridDimZ},
                   {config.blockDimX, 1, 1},
                   config.sharedMemBytes,
                   {parameter, parameter + bytes}};
  const auto run = [module = std::weak_ptr(found->module), launch = std::move(launch)] {
    const auto kept = module.lock();
    require(kept != nullptr, CUDA_ERROR_INVALID_PC, "its module has been unloaded");
    if (launch.image) run_kernel(launch);
  };
  return {run, true, starts_early(config)};
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra) {
  return call(__func__, Needs::context,
              [&] { enqueue(config->hStream, kernel_task(*config, function, parameters, extra)); });
}
