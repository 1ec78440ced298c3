"""CUDA's kernels, with no GPU: run on the CPU by the double for CUDA, and compiled by the real NVRTC."""

import re
from pathlib import Path

import pytest

from keel import _core

from .compile_kernels import sources_in
from .nvrtc import TOOLKIT, Nvrtc, kernel_files

DOUBLE = Path(_core.__file__).parents[3] / "tests/cuda"
HERE = Path(__file__).parent

# As expressions for `pytest -k`.
SHORT_CAMPAIGN = [
    "test_few_rows.py and (test_one_layer and f32-3-136 or share and 9-1032 or True-2-8328)",
    "test_narrow_attention.py and (any_chunk and 300 or test_dense_sequences and padded)",
    "test_narrow_attention.py and (fused_layer_fails or one_kernel or result_over or bits_of_its_nodes and 259)",
    "test_large_products.py and (gate and first or split_x or any_number or test_quantized_weights and i8 and 8-15)",
]

pytestmark = pytest.mark.skipif(
    not (DOUBLE / "libcuda.so.1").exists(), reason="the package was not built beside the double for CUDA"
)
needs_toolkit = pytest.mark.skipif(not any(TOOLKIT.glob("libnvrtc.so.1[23]")), reason=f"{TOOLKIT} has no NVRTC")


@pytest.fixture
def run(python, monkeypatch):
    monkeypatch.chdir(HERE.parent)

    def run(*arguments, **variables):
        double = {"KEEL_CUDA_PATH": DOUBLE, "KEEL_TEST_DEVICE": "cuda:0", "CUDA_DOUBLE_ABORT": 1}
        process = python("-m", *arguments, **double | variables)
        assert process.returncode == 0, process.stdout + process.stderr
        return process.stdout

    return run


def test_the_double_keeps_cudas_rules(run):
    run("operators.cuda_rules", DOUBLE, CUDA_DOUBLE_ABORT=0)


def test_a_short_campaign_of_the_kernels_that_only_cuda_has(run):
    chosen = " or ".join(f"({words})" for words in SHORT_CAMPAIGN)
    report = run(
        "pytest", "-q", "-x", "--capture=sys", "-p", "no:cacheprovider", "-k", chosen, HERE, KEEL_TEST_EXAMPLES=3
    )
    assert int(re.search(r"(\d+) passed", report)[1]) >= 4


@pytest.mark.parametrize(("architecture", "units"), [(80, 14), (86, 84), (90, 132), (120, 20)])
def test_plans_keep_within_a_chips_limits(run, tmp_path, architecture, units):
    chip = {"CUDA_DOUBLE_ARCH": architecture, "CUDA_DOUBLE_UNITS": units, "CUDA_DOUBLE_MEMORY": 1 << 44}
    seed, rounds = str(architecture), "15"
    run("operators.every_plan", seed, rounds, CUDA_DOUBLE_SOURCES=tmp_path, KEEL_KERNEL_CACHE="off", **chip)


def unreached(sources):
    """The files that no source has, and the functions of a Work that neither a file nor an entry point calls."""
    missed = []
    for name, text in kernel_files().items():
        compiled = "".join(source for source in sources if f'#line 1 "{name}"' in source)
        called = re.findall(r"(\w+)(?:<[^()]*>)?\(\s*work\b", compiled)
        functions = re.findall(r"^DEVICE void (\w+)\(\s*Work\b", text, re.MULTILINE)
        missed += [f"{function} of {name}" for function in functions if function not in called] if compiled else [name]
    return missed


@needs_toolkit
@pytest.mark.parametrize("architecture", [80, 90])
def test_every_kernel_compiles(run, tmp_path, architecture):
    settings = {"KEEL_KERNEL_CACHE": "off", "KEEL_GPU_SPECIALISE": "always" if architecture == 90 else "never"}
    run("operators.every_kernel", CUDA_DOUBLE_SOURCES=tmp_path, CUDA_DOUBLE_ARCH=architecture, **settings)
    missed = unreached(sources_in(tmp_path).values())
    assert not missed, f"every_kernel.py needs calls that reach {', '.join(missed)}"
    run("operators.compile_kernels", tmp_path)


@needs_toolkit
def test_a_kernel_that_does_not_compile_is_named(run, tmp_path):
    (tmp_path / "wrong.cu").write_text("// -arch=sm_80\n#line 1\n__global__ void entry() {\n  missing(work);\n}\n")
    with pytest.raises(AssertionError, match=r'(?s)missing with -arch=sm_80.*"missing" is undefined'):
        run("operators.compile_kernels", tmp_path)


@needs_toolkit
def test_streaming_copies_avoid_the_form_that_the_assembler_gets_wrong(run, tmp_path):
    """Before CUDA 13.4, a copy with a cache hint is an illegal instruction if its address has a uniform register."""
    plain_copy, copy_with_uniform = 0xFAE, 0xDAE  # The opcodes of LDGSTS.
    if (nvrtc := Nvrtc()).version < (12, 8):
        pytest.skip("this NVRTC does not know sm_100, where the fault shows")
    settings = {"CUDA_DOUBLE_SOURCES": tmp_path, "CUDA_DOUBLE_ARCH": 100, "KEEL_KERNEL_CACHE": "off"}
    run("operators.every_kernel", **settings)
    source = next(text for (kernel, _), text in sources_in(tmp_path).items() if kernel.startswith("few_rows<1"))
    cubin = nvrtc.compile(source, source.partition("\n")[0].split()[1:])
    opcodes = {int.from_bytes(cubin[at : at + 2], "little") & 0xFFF for at in range(0, len(cubin), 16)}
    assert opcodes & {plain_copy, copy_with_uniform} == {plain_copy}
