"""Limits of tensors and operators."""

import numpy as np

import keel
from keel import Status
from limits.trial import as_power, out_of_range, refused, trial

F32, I8, I32 = np.float32, np.int8, np.int32


@trial("Axes of a tensor")
def axes(most):
    x = np.arange(2**most, dtype=F32).reshape([2] * most)
    assert np.array_equal(keel.run("elementwise", x, x.T, op="sub"), x - x.T)
    for make in (
        lambda: keel.empty([1] * (most + 1)),
        lambda: keel.from_dlpack(x[None]),
        lambda: keel.from_dlpack(x).reshape(1, *x.shape),
        lambda: keel.Graph().input("x", "f32", [1] * (most + 1)),
    ):
        with refused(most):
            make()


@trial("Bytes that a tensor")
def bytes_of_a_tensor(most):
    one = keel.empty(1, "u8")
    assert one.view([most], [0]).nbytes == most
    assert keel.from_address(one.address, [2], "u8", "host", strides=[most - 1]).strides == (most - 1,)
    with refused(most, Status.OUT_OF_MEMORY):
        keel.empty(most, "u8")
    for make in (
        lambda: keel.empty(most + 1, "u8"),
        lambda: keel.empty(most // 4 + 1, "f32"),
        lambda: keel.empty([2**32, 2**32], "u8"),
        lambda: one.view([most + 1], [0]),
        lambda: keel.from_address(one.address, [2], "u8", "host", strides=[most]),
    ):
        with refused(as_power(most)):
            make()


@trial("Bytes that a tensor")
def bytes_of_workspace(most):
    graph = keel.Graph()
    x = graph.input("x", "f32", "n")
    first, second = graph.node("softmax", x), graph.node("cumsum", x)
    graph.output("y", graph.node("reduce", graph.node("concat", first[:1], second[:1]), op="sum"))
    op, one = graph.compile(), keel.empty(1)
    with refused(as_power(most)):
        op(one.view([most // 8 + 1], [0]))
    one.fill(3)
    assert float(op(one)) == 4


@trial("Entries of a variadic port")
def variadic_entries(most):
    x = np.arange(most + 1, dtype=F32)[:, None]
    parts = keel.run("split", keel.run("concat", list(x[:most]), axis=0), parts=most, axis=0)
    assert [float(part) for part in parts] == list(range(most))

    graph = keel.Graph()
    pieces = graph.node("split", graph.input("x", "f32", [most]), parts=most, axis=0)
    graph.output("y", graph.node("concat", pieces[::-1], axis=0))
    graph.save("wide.keel")
    assert keel.Graph.load("wide.keel").compile()(x[:most, 0]).tolist() == list(range(most))[::-1]

    concat, entries = keel.Op("concat", axis=0), list(map(keel.from_dlpack, x))
    with refused(most):
        concat(entries)
    with refused(most):
        concat.launch(entries, [keel.empty(most + 1)])
    with out_of_range(most):
        keel.run("split", x, parts=most + 1, axis=0)


@trial("Inputs, outputs and attributes")
def ports_of_a_custom_operator(most, _phases):
    def register(inputs, outputs):
        def reverse(*arrays):
            for source, target in zip(arrays[:inputs], reversed(arrays[inputs:]), strict=True):
                target[...] = source

        sources = [keel.Port(f"x{i}", "N") for i in range(inputs)]
        return keel.Registration(
            "test.wide", reverse, inputs=sources, outputs=[keel.Port(f"y{i}", "N") for i in range(outputs)]
        )

    for counts in ((most + 1, 1), (1, most + 1)):
        with refused(most):
            register(*counts)
    attrs = [keel.Attribute(f"a{i}", "int", i) for i in range(most + 1)]
    with refused(most):
        keel.Registration("test.wide", print, outputs=[keel.Port("y", "1")], attrs=attrs)
    with register(most, most):
        results = keel.run("test.wide", *np.arange(most, dtype=F32)[:, None])
    assert [float(result) for result in results] == list(range(most))[::-1]


@trial("Keys that one row")
def counts_that_are_given_as_i32(most):
    def types(count):
        cache = "f32", (1, 1, 1, 8)
        row = [("f32", (1, count))]
        yield keel.Op("paged_attention"), [("f32", (1, 1, 8)), cache, cache, ("i32", (1, count)), ("i32", (1,))]
        yield keel.Op("gating", num_experts=2), [("i32", (count, 1))]
        yield keel.Op("top_k", k=1), row
        yield keel.Op("reduce", op="argmax", axes=[1]), row
        yield keel.Op("reduce", op="argmin", axes=[1]), row
        yield keel.Op("topk_topp_sampling"), row
        yield keel.Op("multinomial"), row

    for op, inputs in types(most):
        assert op.infer(inputs)[0] is not None
    for op, inputs in types(most + 1):
        with refused(as_power(most + 1)):
            op.infer(inputs)


@trial("Keys that one row", seconds=120, gib=9, long=True)
def the_last_of_the_longest_row_is_chosen(most):
    x = np.zeros((1, most), F32)  # Its pages are read and never written, so they take no memory.
    x[0, -1] = 100
    assert int(keel.run("reduce", x, op="argmax", axes=[1])) == most - 1
    assert int(keel.run("top_k", x, k=1)[1]) == most - 1


@trial("Experts in")
def experts(most):
    chosen = np.array([[most - 1], [0]], I32)
    tokens, offsets, _ = keel.run("gating", chosen, num_experts=most)
    assert tokens.tolist() == [1, 0]
    assert np.array_equal(offsets, np.r_[0, np.ones(most - 1), 2])
    with out_of_range(most):
        keel.run("gating", chosen, num_experts=most + 1)


@trial("Terms in one group")
def terms_of_an_integer_product(most):
    def product(terms):
        x = np.full((1, terms), -128, I8)
        return float(keel.run("linear", x, x, weight_scale=np.ones((1, 1), F32), dtype="f32"))

    assert product(most) == 128 * 128 * most
    with out_of_range(most):
        product(most + 1)


@trial("Elements in a block")
def block_that_is_searched(most):
    x = np.resize(np.arange(-128, 128, dtype=F32), most + 1)
    codes, scale = keel.run("quantize", x[:most], method="search", outputs=["q", "scale_out"])
    assert np.allclose(np.asarray(codes) * float(scale), x[:most], atol=0.51)
    with out_of_range(most):
        keel.run("quantize", x, method="search")


@trial("Plans that an operator caches")
def cached_plans(most):
    op, queue = keel.Op("softmax"), keel.Queue()
    for size in [*range(1, 2 * most), 1]:
        y = op(np.zeros(size, F32), queue=queue)
        queue.synchronize()
        assert np.allclose(y, 1 / size)
    assert op.facts["plans"] == most


@trial("Text of `keel_last_error()`")
def text_of_an_error(most):
    ends = set()
    for lead in ("", "x", "xx"):
        try:
            keel.Op("elementwise", op=lead + "龍" * most)
        except keel.Error as error:
            ends.add((len(error.message.encode()), error.message[-1]))
    assert ends == {(most - short, "龍") for short in range(3)}, ends
