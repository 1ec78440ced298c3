#include "device.h"

#include <array>
#include <utility>

#include "stream.h"
#include "vendor/opencl/own_context.h"

namespace keel::opencl {
namespace {

template <class Value>
Value fact(cl_device_id device, cl_device_info name) {
  return info<Value>(cl().clGetDeviceInfo, device, name);
}

int64_t bytes_fact(cl_device_id device, cl_device_info name) {
  return static_cast<int64_t>(fact<cl_ulong>(device, name));
}

std::string text_fact(cl_device_id device, cl_device_info name) {
  return text_info(cl().clGetDeviceInfo, device, name);
}

bool has_extension(cl_device_id device, std::string_view name) {
  return has_word(text_fact(device, CL_DEVICE_EXTENSIONS), name);
}

bool floats_have(cl_device_id device, cl_device_fp_config property) {
  return (fact<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) & property) != 0;
}

void require_usable(cl_device_id device) {
  const auto refuse_if = [&](bool lacks, std::string_view what) {
    if (lacks) fail(KEEL_UNSUPPORTED, "{} lacks {}", text_fact(device, CL_DEVICE_NAME), what);
  };
  refuse_if(text_fact(device, CL_DEVICE_VERSION) < "OpenCL 1.2", "OpenCL 1.2");
  refuse_if(!fact<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE), "a compiler");
  refuse_if(!fact<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE), "little-endian memory");
  refuse_if(text_fact(device, CL_DEVICE_PROFILE) != "FULL_PROFILE" && !has_extension(device, "cles_khr_int64"),
            "64-bit integers");
  // The embedded profile may do without either.
  refuse_if(!floats_have(device, CL_FP_INF_NAN), "infinities and NaN");
  refuse_if(!floats_have(device, CL_FP_ROUND_TO_NEAREST), "rounding to nearest");
}

// OpenCL does not tell a device's speed. These are only for the first slices, so they err on the slow side.
gpu::Traits traits_of(cl_device_id device) {
  require_usable(device);
  const bool is_cpu = (fact<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
  const auto units = static_cast<int32_t>(std::max(fact<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS), 1U));
  return {.dialect = gpu::Dialect::opencl,
          .is_cpu = is_cpu,
          .has_f64 = has_extension(device, "cl_khr_fp64"),
          .architecture = 0,
          .units = units,
          .most_shared_bytes = bytes_fact(device, CL_DEVICE_LOCAL_MEM_SIZE),
          .memory_bytes = bytes_fact(device, CL_DEVICE_GLOBAL_MEM_SIZE),
          .bytes_per_ns = (is_cpu ? 1.5 : 5.0) * units,
          .flops_per_ns = (is_cpu ? 2.0 : 50.0) * units};
}

}  // namespace

// Without -w, PoCL prints the compiler's warnings.
Device::Device(cl_device_id id)
    : gpu::Device(traits_of(id)),
      id_(id),
      platform_(fact<cl_platform_id>(id, CL_DEVICE_PLATFORM)),
      options_(format("-cl-std=CL1.2 -w{}", floats_have(id, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)
                                                ? " -cl-fp32-correctly-rounded-divide-sqrt"
                                                : "")),
      identity_(format("{}\n{}\n{}\n{}\n{}", text_info(cl().clGetPlatformInfo, platform_, CL_PLATFORM_VERSION),
                       text_fact(id, CL_DEVICE_NAME), text_fact(id, CL_DEVICE_VERSION),
                       text_fact(id, CL_DRIVER_VERSION), options_)),
      has_priorities_(cl().clCreateCommandQueueWithProperties && text_fact(id, CL_DEVICE_VERSION) >= "OpenCL 2" &&
                      has_extension(id, "cl_khr_priority_hints")),
      largest_bytes_(bytes_fact(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE)) {
  const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM,
                                                        reinterpret_cast<cl_context_properties>(platform_), 0};
  context_ = create(cl().clCreateContext, properties.data(), 1, &id_, nullptr, nullptr);
  tell_shim(CL_TRUE);
  try {
    allocating_ = create(cl().clCreateCommandQueue, context(), id_, 0);
  } catch (...) {
    tell_shim(CL_FALSE);
    throw;
  }
}

Device::~Device() {
  release();
  tell_shim(CL_FALSE);
}

// Under `keel run`, the shim would otherwise hold work that already has its turn. Nothing else has this call.
void Device::tell_shim(cl_bool is_keels) const noexcept {
  void* const call = cl().clGetExtensionFunctionAddressForPlatform.unchecked(platform_, kOpenclOwnContextCall);
  if (call) reinterpret_cast<OpenclOwnContext>(call)(context(), is_keels);
}

void Device::describe(const Reporter& facts) {
  gpu::Device::describe(facts);
  facts.text("model", text_fact(id_, CL_DEVICE_NAME));
  facts.text("vendor", text_fact(id_, CL_DEVICE_VENDOR));
  facts.text("platform", text_info(cl().clGetPlatformInfo, platform_, CL_PLATFORM_NAME));
  facts.text("opencl_version", text_fact(id_, CL_DEVICE_VERSION));
  facts.text("driver_version", text_fact(id_, CL_DRIVER_VERSION));
  facts.integer("is_cpu", traits().is_cpu);
  if (traits().is_cpu) facts.text("takes_turns_on", "host");
  facts.integer("f64", traits().has_f64);
  facts.integer("subnormals", floats_have(id_, CL_FP_DENORM));
  facts.integer("exact_division", floats_have(id_, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT));
  facts.integer("priority_hints", has_priorities_);
  facts.integer("largest_block_bytes", largest_bytes_);
  facts.integer("cl_context", reinterpret_cast<intptr_t>(context()));
  facts.integer("cl_device_id", reinterpret_cast<intptr_t>(id_));
}

std::unique_ptr<gpu::Stream> Device::make_stream(int32_t priority) {
  if (!has_priorities_ || priority == 0) {
    return std::make_unique<Stream>(*this,
                                    create(cl().clCreateCommandQueue, context(), id_, CL_QUEUE_PROFILING_ENABLE));
  }
  const std::array<cl_queue_properties, 5> properties{
      CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_PRIORITY_KHR,
      static_cast<cl_queue_properties>(priority > 0 ? CL_QUEUE_PRIORITY_HIGH_KHR : CL_QUEUE_PRIORITY_LOW_KHR), 0};
  return std::make_unique<Stream>(*this,
                                  create(cl().clCreateCommandQueueWithProperties, context(), id_, properties.data()));
}

// A runtime may promise more than the device has, and allocate only at the first use. Migrating is such a use.
void* Device::allocate(int64_t bytes) {
  if (bytes > largest_bytes_) {
    fail(KEEL_OUT_OF_MEMORY, "this device allows at most {} bytes in one allocation", largest_bytes_);
  }
  const int64_t before = allocated_bytes_.fetch_add(bytes);
  try {
    if (bytes > traits().memory_bytes - before) {
      fail(KEEL_OUT_OF_MEMORY, "Keel already holds {} of the device's {} bytes", before, traits().memory_bytes);
    }
    Owned<cl_mem> memory = create(cl().clCreateBuffer, context(), CL_MEM_READ_WRITE, bytes, nullptr);
    cl_mem handle = memory.get();
    cl_event event = nullptr;
    cl_int status = cl().clEnqueueMigrateMemObjects.unchecked(
        allocating_.get(), 1, &handle, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, nullptr, &event);
    if (status == CL_SUCCESS) {
      const Owned<cl_event> migration(event);
      status = cl().clWaitForEvents.unchecked(1, &event);
      if (const cl_int ended = status_of(event); ended < CL_COMPLETE) status = ended;
    }
    cl().clEnqueueMigrateMemObjects.check(status == CL_OUT_OF_RESOURCES ? CL_MEM_OBJECT_ALLOCATION_FAILURE : status);
    return memory.release();
  } catch (...) {
    allocated_bytes_ -= bytes;
    throw;
  }
}

void Device::free(void* memory) noexcept {
  const Owned<cl_mem> owned(static_cast<cl_mem>(memory));
  guard([&] {
    allocated_bytes_ -= static_cast<int64_t>(info<size_t>(cl().clGetMemObjectInfo, owned.get(), CL_MEM_SIZE));
  });
}

void Device::build_program(cl_program program) const {
  try {
    cl().clBuildProgram(program, 1, &id_, options_.c_str(), nullptr, nullptr);
  } catch (const Error& error) {
    std::string log;
    guard([&] { log = text_info(cl().clGetProgramBuildInfo, program, id_, CL_PROGRAM_BUILD_LOG); });
    fail(error.status(), "{}\n{}", error.what(), log);
  }
}

Owned<cl_program> Device::program_from(const std::string& source) const {
  const char* text = source.c_str();
  Owned<cl_program> program = create(cl().clCreateProgramWithSource, context(), 1, &text, nullptr);
  build_program(program.get());
  return program;
}

// Asked for a binary, PoCL compiles each kernel once more, into a form that it never runs. It has its own cache.
std::unique_ptr<gpu::Function> Device::load_source(const std::string& source, const gpu::Kernel& kernel) {
  if (text_info(cl().clGetPlatformInfo, platform_, CL_PLATFORM_NAME) != "Portable Computing Language") return nullptr;
  return function_in(program_from(source).get(), kernel);
}

std::string Device::compile(const std::string& source) {
  const Owned<cl_program> program = program_from(source);
  std::string binary(info<size_t>(cl().clGetProgramInfo, program.get(), CL_PROGRAM_BINARY_SIZES), '\0');
  char* place = binary.data();
  cl().clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof place, static_cast<void*>(&place), nullptr);
  return binary;
}

std::unique_ptr<gpu::Function> Device::load(const std::string& binary, const gpu::Kernel& kernel) {
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const Owned<cl_program> program = create(cl().clCreateProgramWithBinary, context(), 1, &id_, &size, &bytes, nullptr);
  build_program(program.get());
  return function_in(program.get(), kernel);
}

std::unique_ptr<gpu::Function> Device::function_in(cl_program program, const gpu::Kernel& kernel) const {
  auto function = std::make_unique<Function>();
  function->kernel = create(cl().clCreateKernel, program, kernel.entry().c_str());
  function->lanes = kernel.lanes;
  const auto most = info<size_t>(cl().clGetKernelWorkGroupInfo, function->kernel.get(), id_, CL_KERNEL_WORK_GROUP_SIZE);
  if (most < function->lanes) {
    fail(KEEL_UNSUPPORTED, "it needs groups of {} work items, and this device allows it {}", kernel.lanes, most);
  }
  // The launch would fail with CL_OUT_OF_RESOURCES, which is also what a lost device gives.
  const auto local =
      info<cl_ulong>(cl().clGetKernelWorkGroupInfo, function->kernel.get(), id_, CL_KERNEL_LOCAL_MEM_SIZE);
  if (std::cmp_greater(local, traits().most_shared_bytes)) {
    fail(KEEL_UNSUPPORTED, "it needs {} bytes of local memory, and this device has {}", local,
         traits().most_shared_bytes);
  }
  return function;
}

}  // namespace keel::opencl
