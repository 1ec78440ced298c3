"""Writes the files in exported/ with both of PyTorch's exporters. It needs torch and onnxscript, so no test runs it.

python tests/python/networks/export.py [NAME...]           writes them
python tests/python/networks/export.py --check [NAME...]   holds Keel to PyTorch itself, at more opsets
"""

import argparse
import logging
import sys
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import torch
from torch import nn
from torch.nn import functional

import keel.onnx

FOLDER = Path(__file__).with_name("exported")
OPSETS = {"script": (11, 13, 17, 20), "dynamo": (18, 21, 23)}
EXAMPLE_SIZES = {"batch": 3, "length": 16}


class Network(NamedTuple):
    module: nn.Module
    shapes: list[tuple[int | str, ...]]
    dtype: torch.dtype = torch.float32
    external_data: bool = False
    opsets: tuple[int | None, int | None] = (None, None)  # Of the two files. None is the exporter's default.


class Function(nn.Module):
    """A function of its layers, or buffers, and then the inputs."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            (self.add_module if isinstance(part, nn.Module) else self.register_buffer)(name, part)

    def forward(self, x, y=None):
        return self.function(self, x) if y is None else self.function(self, x, y)


def side_by_side(*layers, axis=1):
    return Function(lambda m, x: torch.cat([layer(x) for layer in m.layers], axis), layers=nn.ModuleList(layers))


def emulator(m, x):
    h = m.first((x - m.mean) / m.deviation)
    h = h + m.block(h)
    y = m.last(torch.cat([h, x[:, :2]], 1))
    return torch.clamp(y * m.scale + 1, -1.5, 2.5)


def heads(m, profile, surface):
    h = torch.cat([m.encode(profile).flatten(1), surface], dim=1)
    a, b = m.mix(h).chunk(2, dim=1)
    return torch.relu(a), functional.softmax(b, dim=-1), m.total(a * torch.sigmoid(b)).squeeze(-1)


def views(m, x):
    batch = x.size(0)
    h = m.first(x.view(batch, -1)).view(batch, 4, 3).transpose(1, 2)
    h = m.each(h.reshape(batch * 3, 4)).reshape(batch, 3, -1)
    h = torch.cat([m.token.expand(batch, -1, -1), h, torch.zeros(batch, 1, 4), h.flip(1)], 1)
    return h + x[:, 0, :1].unsqueeze(1).repeat(1, 8, 1), torch.stack([h[:, -1], h.cumsum(1).mean(1)], dim=-1)


def statistics(_, x):
    standard = (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True) + 1e-3)
    parts = [standard, functional.normalize(x), torch.where(x > 0, x, x * x), torch.log1p(x.abs()), torch.erf(x)]
    return torch.cat([*parts, torch.maximum(x, x.amax(1, keepdim=True) - 1), x.clamp(min=0).sqrt(), 1 / (2 + x**2)], 1)


def pruned(m, x):
    y = m.layer(x)
    y[:, :2] = torch.relu(y[:, :2])
    y[:, m.places] = 0
    y[:, 6:9] *= 0
    y[:, 9:] += x[:, :3]
    y[:, 3] = x[:, 0]
    y[:, 1::4] = y[:, 1::4] * m.scale
    y[:, m.mask] = 0.5
    return y


def assignments(m, x):
    a, b, c, d, e = (x * n for n in (2, 3, 4, 5, 6))
    a[:, 1:3, -4:] = x[:, :2, :4]
    a[..., 0] = 1
    b[:, [3, 0]] += x[:, :2]
    b[:, 1, 2:5].mul_(2)
    c[:, [0, 2], [1, -1]] = x[:, 0, :2]
    c[:, :, :3] = m.scale * x[:, :, 3:6]
    d[:, m.mask] = 0
    d[d > 4] = 4
    e[:] = e + 1
    e[:, -1] -= x[:, 0]
    f = torch.zeros_like(x)
    f[:, :2] = x[:, 2:]
    return a, b, c, d, e, f


def u_net(m, x):
    top = m.down(x)
    low = m.low(functional.max_pool1d(top, 2))
    return m.out(torch.cat([m.up(low), top, functional.avg_pool1d(top, 3, 1, 1)], 1))


def mlp(*middle):
    return nn.Sequential(nn.Linear(6, 8), *middle, nn.Linear(8, 3))


def networks():
    torch.manual_seed(0)
    conv, rows, columns = nn.Conv1d, [("batch", 6)], [("batch", 4, 16)]
    scaling = {"mean": torch.randn(6), "deviation": torch.rand(6) + 0.5, "scale": torch.rand(3) * 4}
    block = nn.Sequential(nn.LayerNorm(8), nn.Linear(8, 8), nn.GELU(), nn.Dropout(), nn.Linear(8, 8))
    activations = [
        *(nn.ReLU(), nn.ReLU6(), nn.LeakyReLU(0.15), nn.PReLU(), nn.PReLU(6), nn.ELU(0.7), nn.SELU(), nn.CELU(2)),
        *(nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.Sigmoid(), nn.Tanh(), nn.Softplus(), nn.Softplus(2)),
        *(nn.Softsign(), nn.Hardtanh(), nn.Hardsigmoid(), nn.Hardswish(), nn.LogSigmoid(), nn.Tanhshrink(), nn.GLU()),
        *(nn.Softshrink(), nn.Hardshrink(), nn.Softmax(1), nn.LogSoftmax(1)),
    ]
    convolutions = [
        *(conv(4, 2, 3, padding=2, padding_mode=mode) for mode in ("zeros", "reflect", "replicate", "circular")),
        *(conv(4, 2, 5, stride=3), conv(4, 2, 3, dilation=2, bias=False), conv(4, 2, 4, padding="same")),
        *(conv(4, 2, 1), nn.Sequential(conv(4, 6, 3, 2, 1, groups=2), conv(6, 6, 3, groups=6), conv(6, 2, 1))),
    ]
    norms = [nn.BatchNorm1d(4), nn.GroupNorm(2, 4), nn.InstanceNorm1d(4), nn.InstanceNorm1d(4, affine=True)]
    return {
        "dense": Network(mlp(nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 8), nn.SiLU()), rows, external_data=True),
        "fixed_batch": Network(mlp(nn.Tanh()), [(1, 6)]),
        "fixed_view": Network(Function(lambda m, x: m.mlp(x.view(1, 6)), mlp=mlp()), [(1, 2, 3)]),
        "float64": Network(mlp(nn.Tanh(), nn.LayerNorm(8), nn.Hardtanh()), rows, torch.float64),
        "columns": Network(mlp(nn.GELU(), nn.LayerNorm(8)), [("batch", "length", 6)], opsets=(13, 18)),
        "emulator": Network(
            Function(emulator, first=nn.Linear(6, 8), block=block, last=nn.Linear(10, 3), **scaling), rows
        ),
        "heads": Network(
            Function(heads, encode=conv(4, 1, 3, 2), mix=nn.Linear(13, 6), total=nn.Linear(3, 1)), columns + rows
        ),
        "views": Network(
            Function(views, first=nn.Linear(6, 12), each=nn.Linear(4, 4), token=torch.randn(1, 1, 4)), [("batch", 2, 3)]
        ),
        "pruned": Network(
            Function(
                pruned,
                layer=nn.Linear(6, 12),
                places=torch.tensor([4, -2]),
                scale=torch.randn(3),
                mask=torch.arange(12) % 9 == 2,
            ),
            rows,
        ),
        "assignments": Network(Function(assignments, scale=torch.randn(3), mask=torch.arange(4) % 3 == 0), columns),
        "statistics": Network(Function(statistics), rows),
        "activations": Network(side_by_side(*activations), rows),
        "convolutions": Network(side_by_side(*convolutions, axis=2), columns),
        "any_length": Network(side_by_side(*convolutions, axis=2), [("batch", 4, "length")]),
        "norms": Network(side_by_side(*norms, nn.LayerNorm([4, 16]), nn.LayerNorm(16, bias=False)), columns),
        "norms_of_any_length": Network(side_by_side(*norms), [("batch", 4, "length")], opsets=(11, 21)),
        "rms_norm": Network(mlp(nn.RMSNorm(8, eps=1e-6)), rows, opsets=(None, 23)),
        "u_net": Network(
            Function(
                u_net,
                down=nn.Sequential(conv(4, 4, 3, padding=1), nn.BatchNorm1d(4), nn.ReLU()),
                low=nn.Sequential(conv(4, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.SiLU()),
                up=side_by_side(
                    nn.ConvTranspose1d(4, 2, 4, 2, 1), nn.Upsample(scale_factor=2), nn.Upsample(16, mode="linear")
                ),
                out=nn.Sequential(conv(18, 2, 1), nn.AdaptiveAvgPool1d(4)),
            ),
            columns,
        ),
    }


def trained(network):
    """With no norm left at its initial values, which would hide a mistake."""
    torch.manual_seed(1)
    for name, tensor in network.module.state_dict().items():
        if tensor.is_floating_point() and tensor.min() == tensor.max():
            tensor.copy_(torch.rand_like(tensor) + 0.5 if "var" in name else torch.randn_like(tensor))
    return network.module.to(network.dtype).eval()


def inputs(network, sizes):
    return tuple(torch.randn([sizes.get(n, n) for n in shape], dtype=network.dtype) for shape in network.shapes)


def export(network, exporter, opset, path):
    names = ["x", "y"][: len(network.shapes)]
    axes = [{axis: size for axis, size in enumerate(shape) if isinstance(size, str)} for shape in network.shapes]
    options = (
        {"dynamic_axes": dict(zip(names, axes, strict=True))} if exporter == "script" else {"dynamic_shapes": axes}
    )
    options |= {"input_names": names, "opset_version": opset, "dynamo": exporter == "dynamo", "verbose": False}
    torch.onnx.export(
        trained(network), inputs(network, EXAMPLE_SIZES), path, external_data=network.external_data, **options
    )


def strip(path):
    """Of stack traces, which are most of the file."""
    model = onnx.load(path, load_external_data=False)
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    path.write_bytes(model.SerializeToString())


def check(network, path):
    op = keel.onnx.convert(path).compile()
    for sizes in ({"batch": 1, "length": 9}, {"batch": 7, "length": 33}):
        given = inputs(network, sizes)
        with torch.no_grad():
            results = op(*given), network.module(*given)
        for ours, theirs in zip(*(y if isinstance(y, tuple) else (y,) for y in results), strict=True):
            np.testing.assert_allclose(np.from_dlpack(ours), theirs.numpy(), rtol=2e-5, atol=2e-5, strict=True)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    failures = 0
    for name, network in networks().items():
        for (exporter, opsets), own in zip(OPSETS.items(), network.opsets, strict=True):
            for opset in (opsets if options.check else [own]) if name in (options.names or [name]) else ():
                with tempfile.TemporaryDirectory() as scratch:
                    path = (Path(scratch) if options.check else FOLDER) / f"{name}.{exporter}.onnx"
                    try:
                        export(network, exporter, opset, path)
                        (check if options.check else lambda _, path: strip(path))(network, path)
                        outcome = "ok"
                    except (RuntimeError, torch.onnx.OnnxExporterError) as error:
                        outcome = f"PyTorch cannot export it: {str(error).splitlines()[0]}"
                    except (keel.Error, AssertionError) as error:
                        outcome, failures = f"FAILED: {error}", failures + 1
                print(f"{name}, {exporter}, opset {opset or 'default'}: {outcome}", flush=True)
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
