"""Changes to Keel's interface, each with what the ABI check must say of it."""

from dataclasses import dataclass, field

from stub import Edit


@dataclass(frozen=True)
class Mutation:
    """A change to the stub library. The check must make every one of `complaints`, or pass if there are none."""

    name: str
    edits: list[Edit]
    complaints: list[str]
    flags: list[str] = field(default_factory=list)


def _schemas(old: str, new: str) -> Edit:
    return Edit("stub_schemas.c", old, new)


def _append(header: str, struct: str, member: str) -> Edit:
    return Edit(f"keel/{header}", f"}} {struct};", f"  {member};\n}} {struct};")


def _swap(file: str, first: str, second: str) -> list[Edit]:
    return [Edit(file, first, "SWAPPED"), Edit(file, second, first), Edit(file, "SWAPPED", second)]


DECLARE_NEW = Edit("keel/event.h", "KEEL_END_DECLS", "KEEL_API keel_status keel_new(void);\nKEEL_END_DECLS")
NEW_NODE = Edit("keel.map", "*;\n};", "*;\n};\nKEEL_1.999 { global: keel_new; } KEEL_1.0;")
UNIQUE_OBJECT = (
    r'__asm__(".pushsection .data\n.globl once\n.type once, %gnu_unique_object\nonce: .long 0\n.popsection");'
)

BREAKING = [
    Mutation(
        "a removed symbol",
        [
            Edit("keel.map", "keel_event_cancel;", ""),
            Edit("keel/event.h", "KEEL_API keel_status keel_event_cancel(keel_event *event) KEEL_NOEXCEPT;", ""),
        ],
        ["symbols: keel_event_cancel was removed", "abidiff: Functions changes summary: 1 Removed"],
    ),
    Mutation(
        "a changed parameter",
        [Edit("keel/event.h", "*event, int64_t timeout_ns", "*event, int32_t timeout_ns")],
        ["symbols: keel_event_wait: type changed", "abidiff:", "parameter 2 of type"],
    ),
    Mutation(
        "one kind of handle for another",
        [Edit("keel/event.h", "keel_event_cancel(keel_event *", "keel_event_cancel(keel_queue *")],
        ["symbols: keel_event_cancel: type changed", "abidiff:"],
    ),
    Mutation(
        "a changed callback",
        [Edit("keel/base.h", "(*keel_release_fn)(void *user)", "(*keel_release_fn)(void *user, size_t bytes)")],
        ["types: keel_release_fn: type changed", "abidiff:"],
    ),
    Mutation(
        "a reordered plugin table",
        _swap("keel/driver.h", "(*device_close)", "(*device_rest)"),
        ["types: keel_driver.device_close: offset changed", "types: keel_driver.device_rest: offset changed"],
    ),
    Mutation(
        "a changed parameter in a plugin table",
        [Edit("keel/driver.h", "(*device_open)(int32_t index", "(*device_open)(int64_t index")],
        ["types: keel_driver.device_open: type changed"],
    ),
    Mutation(
        "a reordering hidden behind growth",
        [
            *_swap("keel/tensor.h", "*shape;", "*strides;"),
            _append("tensor.h", "keel_tensor_desc", "int64_t added"),
        ],
        ["types: keel_tensor_desc.shape: offset changed"],
    ),
    Mutation(
        "a grown array element",
        [_append("driver_program.h", "keel_buffer", "int64_t added")],
        ["types: keel_buffer.added was added"],
    ),
    Mutation(
        "hidden padding",
        [_append("driver.h", "keel_driver", "int32_t added")],
        ["types: keel_driver has hidden padding"],
    ),
    Mutation(
        "changed and removed constants",
        [
            Edit("keel/base.h", "KEEL_TIMEOUT 7", "KEEL_TIMEOUT 70"),
            Edit("keel/schema.h", "(1) << (dtype))", "(2) << (dtype))"),
            Edit("keel/attr.h", "KEEL_MAX_ATTRS 256", "KEEL_MAX_ATTRS 255"),
            Edit("keel/share.h", "KEEL_MAX_TOKEN_BYTES 256", "KEEL_MAX_TOKEN_BYTES 512"),
            Edit("keel/driver_program.h", "#define KEEL_PREPARE_NO_FUSION 1U", ""),
        ],
        [
            "KEEL_TIMEOUT changed from 7 to 70",
            "KEEL_DTYPE_BIT changed",
            "KEEL_PREPARE_NO_FUSION was removed",
            "KEEL_MAX_ATTRS changed",
            "KEEL_MAX_TOKEN_BYTES changed",
        ],
    ),
    Mutation(
        "a changed default",
        [_schemas(".real = 1e-6", ".real = 1e-5")],
        ['schemas: norm attribute epsilon: default changed from "1e-06" to "1e-05"'],
    ),
    Mutation(
        "narrowed schemas",
        [
            _schemas(" | KEEL_DTYPE_BIT(KEEL_F16)", ""),
            _schemas("FLOATS, KEEL_PORT_OPTIONAL", "FLOATS, 0"),
            _schemas('"x", "x"', '"x", ""'),
            _schemas("mean peak", "mean"),
            _schemas("0.0, 1.0", "0.0, 0.5"),
            _schemas("&copy, ", ""),
            _schemas("COUNT(attrs), 0", "COUNT(attrs), KEEL_SCHEMA_COLLECTIVE"),
        ],
        [
            "norm input x: dtypes lost f16",
            "norm input bias became required",
            "norm output y: may_alias lost x",
            "norm attribute mode: choices lost peak",
            "norm attribute epsilon: bounds narrowed",
            "schemas: copy was removed",
            "norm: collective changed",
        ],
    ),
    Mutation(
        "reordered ports and a new required attribute",
        [
            *_swap("stub_schemas.c", '{"x", "... d"', '{"bias", "d"'),
            _schemas("/* more attributes */", '{{"axis", KEEL_ATTR_INT}, "", "", 0, 9, KEEL_ATTR_SPEC_REQUIRED},'),
        ],
        ["norm input x is no longer at position 0", "norm attribute axis is new, so it cannot be required"],
    ),
    Mutation("missing debug information", [], ["abidiff: there is no debug information"], flags=["-g0"]),
    Mutation(
        "a declared function that the map lacks",
        [DECLARE_NEW],
        ["exports: keel_new is in the headers, but not in the symbol map or the library"],
    ),
    Mutation(
        "a new symbol in a released node",
        [DECLARE_NEW, Edit("keel.map", "keel_version;", "keel_version; keel_new;")],
        ["symbols: keel_new was added to the released node KEEL_1.0"],
    ),
    Mutation(
        "a leaked unique symbol",
        [_schemas("/* more definitions */", UNIQUE_OBJECT), Edit("keel.map", "local:\n    *;", "")],
        ["once is exported, and only keel_ symbols may be", "loading: once is STB_GNU_UNIQUE"],
    ),
    Mutation(
        "a library that is a bad guest",
        [_schemas("/* more definitions */", "__thread int slot;\nint *own_slot(void) { return &slot; }")],
        ["flag STATIC_TLS", "flag NODELETE", "needs libffi.so", "the soname is 'libkeel.so.2'"],
        flags=["-ftls-model=initial-exec", "-Wl,-z,nodelete,-soname,libkeel.so.2,--no-as-needed", "-lffi"],
    ),
]

COMPATIBLE = [
    Mutation("no change", [], []),
    Mutation("a new symbol in a new node", [DECLARE_NEW, NEW_NODE], []),
    Mutation(
        "fields appended to structs that start with their size",
        [
            _append("tensor.h", "keel_tensor_desc", "int64_t added"),
            _append("schema.h", "keel_schema", "const char *added"),
            _append("driver.h", "keel_driver", "void (*added)(void *device)"),
        ],
        [],
    ),
    Mutation(
        "a new constant, a raised limit, a new release and a renamed parameter",
        [
            Edit("keel/base.h", "#define KEEL_OK 0", "#define KEEL_OK 0\n#define KEEL_ADDED 99"),
            Edit("keel/attr.h", "KEEL_MAX_ATTRS 256", "KEEL_MAX_ATTRS 512"),
            Edit("keel/base.h", "#define KEEL_VERSION_PATCH ", "#define KEEL_VERSION_PATCH 1"),
            Edit("keel/event.h", "*event, int64_t timeout_ns", "*event, int64_t nanoseconds"),
        ],
        [],
    ),
    Mutation(
        "a new operator, optional additions, wider schemas and new documentation",
        [
            _schemas("/* more definitions */", 'static const keel_schema added = {sizeof added, "added", ""};'),
            _schemas("&copy, ", "&added, &copy, "),
            _schemas("/* more inputs */", '{"scale", "d", "", "", "", FLOATS, KEEL_PORT_OPTIONAL},'),
            _schemas("/* more attributes */", '{{"axis", KEEL_ATTR_INT}, "", "", 0, 9, 0},'),
            _schemas("KEEL_DTYPE_BIT(KEEL_F16)", "KEEL_DTYPE_BIT(KEEL_F16) | KEEL_DTYPE_BIT(KEEL_BF16)"),
            _schemas("mean peak", "mean median peak"),
            _schemas("0.0, 1.0", "0.0, 2.0"),
            _schemas("Keeps zeros finite.", "Is added to the mean square."),
        ],
        [],
    ),
]
