"""Plugins that bring their own Keel, packed as people pack them."""

import json
import math
import shutil
import sys
from pathlib import Path

from installing.user import attempt, run

ROW = [1, 2, 3, 4]
SOFTMAX = [math.exp(x) / sum(map(math.exp, ROW)) for x in ROW]
RMS_NORM = [x / math.sqrt(sum(x * x for x in ROW) / len(ROW)) for x in ROW]


def bundle(folder, plugin, library, name="libkeel.so.1"):
    """Puts both in `folder`, and gives the plugin. Another `name` is what auditwheel does."""
    folder.mkdir()
    run("objcopy", "--strip-debug", library, folder / name)
    plugin = shutil.copy(plugin, folder)
    run("patchelf", "--set-rpath", "$ORIGIN", plugin)
    if name != "libkeel.so.1":
        run("patchelf", "--set-soname", name, folder / name)
        run("patchelf", "--replace-needed", "libkeel.so.1", name, plugin)
    return plugin


def try_hosting(way, *plugins, **settings):
    # The default, which is one thread for each core, whatever the tests' own environment says.
    return attempt(
        sys.executable, "-S", Path(__file__).with_name("host.py"), way, *plugins, OMP_NUM_THREADS="", **settings
    )


def host(way, *plugins, **settings):
    finished = try_hosting(way, *plugins, **settings)
    assert (finished.returncode, finished.stderr) == (0, "")
    return json.loads(finished.stdout)
