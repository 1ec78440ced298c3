"""What the double for CUDA claims of CUDA. Give it the double's folder, or none to hold a real GPU to the same.

A real GPU skips the cases in which only the double finds fault, and runs each that loses the device in a new process.
"""

import ctypes
import subprocess
import sys
from ctypes import byref, c_float, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16

from .nvrtc import Nvrtc, kernel_files

DOUBLE = Path(sys.argv[1]) if sys.argv[1:] and Path(sys.argv[1]).is_dir() else None
INVALID_VALUE, INVALID_CONTEXT, INVALID_HANDLE, ILLEGAL_STATE = 1, 201, 400, 401
ILLEGAL_ADDRESS, ILLEGAL_INSTRUCTION, MISALIGNED, LAUNCH_FAILED = 700, 715, 716, 719
CAPTURE_UNSUPPORTED, CAPTURE_INVALIDATED, CAPTURED_EVENT = 900, 901, 907

cuda = ctypes.CDLL(DOUBLE / "libcuda.so.1" if DOUBLE else "libcuda.so.1")
nvrtc = Nvrtc(DOUBLE) if DOUBLE else Nvrtc()
rng = np.random.default_rng(0)


class Attribute(ctypes.Structure):
    _fields_ = [("id", c_int), ("pad", c_int), ("value", c_int * 16)]


class Config(ctypes.Structure):
    _fields_ = [("sizes", c_uint * 7), ("stream", c_void_p), ("attrs", ctypes.POINTER(Attribute)), ("count", c_uint)]


def ok(status):
    assert status == 0, status


def made(call, *arguments, kind=c_void_p):
    result = kind()
    ok(call(byref(result), *arguments))
    return result


def flat(name, seen):
    """A file's text with those that it includes, marked as the driver marks them."""
    if name in seen:
        return ""
    seen.add(name)
    lines = [f'#line 1 "{name}"']
    for number, line in enumerate(FILES[name].splitlines(), 2):
        included = line.startswith('#include "')
        lines.append(flat(line.split('"')[1], seen) + f'#line {number} "{name}"' if included else line)
    return "\n".join(lines) + "\n"


def kernel(body):
    """In `body`, `w` is the memory as words, `s` is shared memory and `l` is the lane."""
    source = f"""{flat("dialect.cl", set())}{flat("ptx_matrix.cu", set())}#line 1 "case"
extern "C" __global__ void entry(u32* w) {{
  u32* const s = (u32*)dynamic_shared();
  const int l = threadIdx.x;
  {body}
}}
"""
    image = nvrtc.compile(
        "#define LANES 32\n" + source,
        [f"--gpu-architecture=sm_{ARCHITECTURE}", "-w", "--fmad=false", "--modify-stack-limit=false"],
    )
    return made(cuda.cuModuleGetFunction, made(cuda.cuModuleLoadData, image), b"entry")


def launch(function, lanes=32, shared=1024, groups=1, early=False):
    config = Config((groups, 1, 1, lanes, 1, 1, shared), STREAM, ctypes.pointer(Attribute(6, 0, (1,))), early)
    return cuda.cuLaunchKernelEx(byref(config), function, (c_void_p * 1)(ctypes.addressof(MEMORY)), None)


def computed(body, given, count, dtype):
    """Gives what 32 lanes leave in `out`."""
    size = c_size_t(given.nbytes)
    ok(cuda.cuMemcpyHtoDAsync_v2(MEMORY, given.tobytes(), size, STREAM))
    ok(launch(kernel(f"u32* const out = w + {given.nbytes // 4}; {body}")))
    results = np.empty(count, dtype)
    source = c_void_p(MEMORY.value + given.nbytes)
    ok(cuda.cuMemcpyDtoHAsync_v2(c_void_p(results.ctypes.data), source, c_size_t(results.nbytes), STREAM))
    ok(cuda.cuStreamSynchronize(STREAM))
    return results


def matrices_are_copied_loaded_and_multiplied():
    for name, dtype in ("bf16", bfloat16), ("f16", np.float16):
        given = rng.integers(-9, 9, (2, 16, 16)).astype(dtype)
        body = f"""
          copy_async(s + 4 * l, w + 4 * l);
          copy_async(s + 128 + 4 * l, w + 128 + 4 * l, l == 31);
          commit_copies(); await_copies<0>(); __syncwarp();
          u32 a[4], b[4];
          load_matrices(a, s + l % 16 * 8 + l / 16 * 4);
          load_matrices_transposed(b, s + 128 + l % 16 * 8 + l / 16 * 4);
          for (int half = 0; half < 2; ++half) {{
            float c[4] = {{1, 1, 1, 1}};
            mma_{name}(c, a, b + 2 * half);
            for (int i = 0; i < 4; ++i) out[(l / 4 + i / 2 * 8) * 16 + half * 8 + l % 4 * 2 + i % 2] = as_uint(c[i]);
          }}"""
        a, b = given.astype(np.float32)
        b[15, 8:] = 0
        np.testing.assert_array_equal(computed(body, given, (16, 16), np.float32), a @ b + 1)


def tensor_cores_truncate():
    body = "u32 a[4] = {0x3380}, b[2] = {0x3FC0}; float c[4] = {1}; mma_bf16(c, a, b); out[l] = as_uint(c[0]);"
    assert (computed(body, np.zeros(4, np.uint32), 32, np.float32) == 1 + 6 * 2.0**-24).all()
    body = body.replace("0x3380", "l % 4 ? 0u : 0x3380u")  # Three quarters of a unit in the last place.
    assert (computed(body, np.zeros(4, np.uint32), 32, np.float32) == 1).all()


def halves_are_converted():
    edges = [0, -0.0, np.inf, -np.inf, 65519.996, 65520, 2.0**-25, 1.5 * 2.0**-24, 1 + 2.0**-11, 1 + 2.0**-8, 1e-40]
    x = np.array([*edges, *rng.normal(size=1024 - len(edges)) * 2.0 ** rng.integers(-28, 18, 1013)], np.float32)
    body = """for (int i = l; i < 512; i += 32) {
      const float low = as_float(w[2 * i]), high = as_float(w[2 * i + 1]);
      out[i] = pack_f16(low, high);
      out[512 + i] = pack_bf16(low, high);
      out[1024 + i] = pack_f16(from_f16(to_f16(low)), from_f16(to_f16(high)));
    }"""
    with np.errstate(over="ignore"):
        expected = [x.astype(dtype).view(np.uint16) for dtype in (np.float16, bfloat16, np.float16)]
    np.testing.assert_array_equal(computed(body, x, (3, 1024), np.uint16), expected)


def lanes_shuffle_and_vote():
    lane = np.arange(32)
    cases = {
        "__shfl_xor_sync(~0u, l, 5)": lane ^ 5,
        "__shfl_sync(~0u, l, 11, 8)": lane // 8 * 8 + 3,
        "__shfl_up_sync(~0u, l, 3, 16)": np.where(lane % 16 < 3, lane, lane - 3),
        "__shfl_down_sync(~0u, l, 3)": np.where(lane > 28, lane, lane + 3),
        "__ballot_sync(~0u, l % 4 == 1)": np.full(32, 0x22222222),
        "l < 8 ? __ballot_sync(0xFF, 1) : __all_sync(~0xFFu, l > 7)": np.where(lane < 8, 255, 1),
        "__syncthreads_count(l < 5)": np.full(32, 5),
        "__byte_perm(0x03020100, 0x07060504, 0x2750)": np.full(32, 0x02070500),
        "as_uint(fmax(as_float(w[0] << 31), as_float(~w[0] << 31)))": np.zeros(32),
    }
    body = "".join(f"out[{32 * i} + l] = {code};" for i, code in enumerate(cases))
    results = computed(body, np.ones(4, np.uint32), (len(cases), 32), np.uint32)
    np.testing.assert_array_equal(results, list(cases.values()))


def launches_have_limits():
    function = kernel("")
    assert [launch(function, lanes=1025), launch(function, groups=0)] == [INVALID_VALUE] * 2
    assert [launch(function, shared=48 << 10), launch(function, shared=49 << 10)] == [0, INVALID_VALUE]
    most = made(cuda.cuDeviceGetAttribute, 97, 0, kind=c_int).value
    assert [cuda.cuFuncSetAttribute(function, 8, size) for size in (most + 1, most)] == [INVALID_VALUE, 0]
    ok(launch(function, shared=most))


def memory_needs_a_context_and_its_own_address():
    assert cuda.cuMemAlloc_v2(byref(c_void_p()), c_size_t(0)) == INVALID_VALUE
    assert cuda.cuMemFree_v2(c_void_p(MEMORY.value + 256)) == INVALID_VALUE
    assert cuda.cuMemsetD8Async(MEMORY, 0, c_size_t(1 << 30), STREAM) == INVALID_VALUE
    context = made(cuda.cuCtxPopCurrent_v2)
    status = cuda.cuMemAlloc_v2(byref(c_void_p()), c_size_t(8))
    ok(cuda.cuCtxPushCurrent_v2(context))
    assert status == INVALID_CONTEXT


def events_must_be_timed_and_recorded():
    timed, unrecorded, untimed = (made(cuda.cuEventCreate, flags) for flags in (0, 0, 2))
    ok(cuda.cuEventRecord(timed, STREAM) or cuda.cuEventRecord(untimed, STREAM) or cuda.cuStreamSynchronize(STREAM))
    ok(cuda.cuEventQuery(unrecorded))
    statuses = [cuda.cuEventElapsedTime(byref(c_float()), timed, end) for end in (timed, unrecorded, untimed)]
    assert statuses == [0, INVALID_HANDLE, INVALID_HANDLE]


def captures_forbid_some_calls():
    def during_capture(mode, call):
        ok(cuda.cuStreamBeginCapture_v2(STREAM, mode))
        return call(), cuda.cuStreamEndCapture(STREAM, byref(c_void_p()))

    def allocate():
        return cuda.cuMemAlloc_v2(byref(c_void_p()), c_size_t(8))

    event, spoilt = made(cuda.cuEventCreate, 0), (CAPTURE_UNSUPPORTED, CAPTURE_INVALIDATED)
    outcomes = [
        during_capture(1, allocate),
        during_capture(2, allocate),
        during_capture(1, lambda: cuda.cuEventQuery(event)),
        during_capture(2, lambda: cuda.cuStreamSynchronize(STREAM)),
        during_capture(2, lambda: cuda.cuStreamBeginCapture_v2(STREAM, 2)),
        during_capture(2, lambda: cuda.cuEventRecord(event, STREAM) or cuda.cuEventQuery(event)),
    ]
    assert outcomes == [spoilt, (0, 0), spoilt, spoilt, (ILLEGAL_STATE, 0), (CAPTURED_EVENT, CAPTURE_INVALIDATED)], (
        outcomes
    )


def only_the_double_hides_device_memory_and_poisons_it():
    memory, read = made(cuda.cuMemAlloc_v2, c_size_t(4)), ctypes.create_string_buffer(4)
    assert ctypes.CDLL(None).write(sys.stdout.fileno(), memory, c_size_t(4)) == -1
    ok(cuda.cuMemcpyDtoHAsync_v2(read, memory, c_size_t(4), STREAM))
    assert read.raw == b"\xff" * 4
    body = "copy_async(s + 4 * l, w); commit_copies(); commit_copies(); await_copies<2>(); out[l] = s[4 * l];"
    assert (computed(body, np.zeros(4, np.int32), 32, np.int32) == -1).all()


# What 64 lanes do, and the status. Each follows a kernel that writes w[0], and starts before that has ended.
FAULTS = {
    "await_earlier(); w[1L << 40] = 1;": ILLEGAL_ADDRESS,
    "await_earlier(); *(Chunk*)w = *(const Chunk*)(w + 2 + 4 * l);": MISALIGNED,
    "await_earlier(); __trap();": LAUNCH_FAILED,
}
FAULTS_OF_THE_DOUBLE_ALONE = {
    "s[l] = w[64]; await_earlier(); sync(); w[l] = s[l ^ 32];": 0,
    "s[l] = w[0]; await_earlier();": LAUNCH_FAILED,
    "s[l] = 1;": LAUNCH_FAILED,
    "await_earlier(); w[1 << 18] = 1;": ILLEGAL_ADDRESS,
    "await_earlier(); s[256] = 1;": ILLEGAL_ADDRESS,
    "await_earlier(); s[l] = 1; __syncwarp(); w[l] = s[l ^ 1];": 0,
    "await_earlier(); s[l] = 1; __syncwarp(); w[l] = s[l ^ 32];": LAUNCH_FAILED,
    "await_earlier(); if (l < 32) { sync(); w[1] = 1; } else { w[2] = 1; sync(); }": ILLEGAL_INSTRUCTION,
    "await_earlier(); if (l % 2) __syncwarp(); sync();": ILLEGAL_INSTRUCTION,
}


def loses_the_device(body, status):
    first, second = kernel("admit_later(); w[0] = 1;"), kernel(body)
    ok(launch(first))
    launch(second, lanes=64, early=ARCHITECTURE >= 90)
    statuses = [cuda.cuStreamSynchronize(STREAM), cuda.cuMemAlloc_v2(byref(c_void_p()), c_size_t(8))]
    assert statuses == [status] * 2, (body, statuses)


FILES = kernel_files()
ok(cuda.cuInit(0))
ARCHITECTURE = int("".join(str(made(cuda.cuDeviceGetAttribute, which, 0, kind=c_int).value) for which in (75, 76)))
ok(cuda.cuCtxPushCurrent_v2(made(cuda.cuDevicePrimaryCtxRetain, 0)))
STREAM = made(cuda.cuStreamCreateWithPriority, 1, 0)
MEMORY = made(cuda.cuMemAlloc_v2, c_size_t(1 << 20))

if sys.argv[1:] and sys.argv[1] in FAULTS:
    sys.exit(loses_the_device(sys.argv[1], FAULTS[sys.argv[1]]))

failed = False
for case in [
    matrices_are_copied_loaded_and_multiplied,
    tensor_cores_truncate,
    halves_are_converted,
    lanes_shuffle_and_vote,
    launches_have_limits,
    memory_needs_a_context_and_its_own_address,
    events_must_be_timed_and_recorded,
    captures_forbid_some_calls,
    *([only_the_double_hides_device_memory_and_poisons_it] if DOUBLE else []),
]:
    try:
        case()
    except AssertionError:
        failed = True
        sys.excepthook(*sys.exc_info())
if DOUBLE:
    for body, status in (FAULTS | FAULTS_OF_THE_DOUBLE_ALONE).items():
        loses_the_device(body, status)
        cuda.cuda_double_lose(0, 0)
else:
    children = [subprocess.Popen([sys.executable, "-m", __spec__.name, body]) for body in FAULTS]
    failed |= any([child.wait() for child in children])  # noqa: C419
sys.exit(failed)
