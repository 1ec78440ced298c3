"""keel info. The driver `mock` and its vendor library are the test doubles of tests/plugin/."""

import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path

from programs import by_name, keel, keel_json

PLUGINS = os.environ["PLUGINS"]


def driver(name, **settings):
    return by_name(keel_json("info", **settings)["drivers"])[name]


class Info(unittest.TestCase):
    def folder(self, name="plugins"):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve() / name
        folder.mkdir()
        return folder

    def test_the_host_and_its_facts(self):
        host = driver("host", KEEL_THREADS="3")
        self.assertEqual((host["available"], host["path"], host["libraries"]), (True, "", []))
        (device,) = host["devices"]
        self.assertEqual((device["threads"], device["host_memory"]), (3, 1))
        self.assertEqual(device["isa"], device["isas"].split()[0])
        self.assertEqual(keel_json("info")["auto"], device["name"])

        text = keel("info", KEEL_THREADS="3")
        self.assertRegex(text, r"\n +threads +3\n")
        self.assertRegex(text, rf"\n +isas +{device['isas']}\n")

    def test_values_are_in_one_column(self):
        text = keel("info", KEEL_PLUGIN_PATH=PLUGINS)
        columns = {len(label) for label in re.findall(r"^    [a-z]+(?:_[a-z]+)+ +", text, re.MULTILINE)}
        self.assertIn("peak_memory_bytes", text)
        self.assertEqual(len(columns), 1, text)

    def test_a_device_that_will_not_open_says_why(self):
        report = keel_json("info", KEEL_ISA="abacus")
        self.assertIsNone(report["auto"])
        self.assertIn("abacus", by_name(report["drivers"])["host"]["devices"][0]["error"])
        self.assertIn("abacus", keel("info", KEEL_ISA="abacus"))

    def test_where_it_looked(self):
        folder = self.folder("my plügins")
        searched = keel_json("info", KEEL_PLUGIN_PATH=f"{folder}:{PLUGINS}")["search_path"]
        self.assertEqual(searched[:2], [str(folder), PLUGINS])
        self.assertEqual(Path(searched[2]).name, "keel")
        self.assertIn(f" {folder}\n", keel("info", KEEL_PLUGIN_PATH=folder))

    def test_a_folder_whose_name_is_not_utf8_still_gives_json(self):
        folder = self.folder(os.fsdecode(b"caf\xe9s"))
        self.assertIn("caf\ufffds", keel_json("info", KEEL_PLUGIN_PATH=folder)["search_path"][0])

    def test_ascend_says_that_it_has_not_run_on_an_npu_with_or_without_cann(self):
        self.assertIn("has not run on an NPU", keel("info", ASCEND_HOME_PATH=os.environ["CANN"]))
        nowhere = self.folder()
        self.assertIn("has not run on an NPU", keel("info", KEEL_ASCEND_PATH=nowhere))
        self.assertIn(str(nowhere), driver("ascend", KEEL_ASCEND_PATH=nowhere)["reason"])

    def test_what_an_older_cann_lacks(self):
        text = keel("info", ASCEND_HOME_PATH=os.environ["CANN"], CANN_DOUBLE_OMIT="aclprofWarmup,HcclBroadcast")
        self.assertEqual(
            re.findall(r"missing feature +(.*)", text),
            ["broadcast: this CANN lacks HcclBroadcast", "profiler_warm_up: this CANN lacks aclprofWarmup"],
        )
        self.assertRegex(text, r"\n +soc +Ascend910B3\n")

    def test_a_plugin_with_its_devices_and_vendor_library(self):
        mock = driver("mock", KEEL_PLUGIN_PATH=PLUGINS)
        self.assertEqual((mock["available"], mock["run_on_hardware"]), (True, False))
        self.assertEqual((mock["devices"][0]["name"], mock["devices"][0]["host_memory"]), ("mock:0", 0))
        library = by_name(mock["libraries"])["mockrt"]
        self.assertEqual(Path(library["path"]).name, "libmockrt.so")

        text = keel("info", KEEL_PLUGIN_PATH=PLUGINS)
        self.assertIn("\n  device mock:0\n", text)
        self.assertIn(library["path"], text)
        unusual = [symbol["name"] for symbol in library["symbols"] if symbol["found_as"] != symbol["name"]]
        self.assertEqual([line.split()[-1] for line in text.splitlines() if " symbol " in line], unusual)
        self.assertGreater(len(unusual), 0)

    def test_a_missing_vendor_library_disables_only_its_driver(self):
        settings = {"KEEL_PLUGIN_PATH": PLUGINS, "KEEL_MOCKRT_PATH": str(self.folder())}
        mock = driver("mock", **settings)
        self.assertEqual((mock["available"], mock["devices"]), (False, []))
        self.assertIn(settings["KEEL_MOCKRT_PATH"], mock["libraries"][0]["searched"])
        self.assertTrue(driver("host", **settings)["available"])

        text = keel("info", **settings)
        for expected in ("driver mock: unavailable", mock["reason"], "library mockrt: not loaded"):
            self.assertIn(expected, text)

    def test_a_truncated_plugin_is_reported_beside_the_others(self):
        folder = self.folder()
        os.truncate(shutil.copy(Path(PLUGINS, "keel-driver-mock.so"), folder / "keel-driver-cut.so"), 5000)
        drivers = by_name(keel_json("info", KEEL_PLUGIN_PATH=f"{folder}:{PLUGINS}")["drivers"])
        self.assertEqual([drivers[name]["available"] for name in ("cut", "host", "mock")], [False, True, True])
        self.assertIn(drivers["cut"]["reason"], keel("info", KEEL_PLUGIN_PATH=folder))

    def test_transports(self):
        transports = by_name(keel_json("info")["transports"])
        self.assertEqual([transports["shm"][key] for key in ("available", "schemes", "path")], [True, "shm", ""])
        self.assertIn("\ntransport shm\n", keel("info"))
        ucx = transports["ucx"]
        if "path" not in ucx:
            self.assertIn("keel-transport-ucx.so", ucx["reason"])
            self.skipTest("this build has no UCX")
        self.assertEqual((ucx["available"], ucx["schemes"]), (True, "tcp"))
        self.assertIn("libuct.so", ucx["libraries"][0]["path"])

        settings = {"KEEL_UCX_PATH": str(self.folder())}
        without = by_name(keel_json("info", **settings)["transports"])
        self.assertEqual((without["shm"]["available"], without["ucx"]["available"]), (True, False))
        text = keel("info", **settings)
        for expected in ("transport ucx: unavailable", "library ucx: not loaded", settings["KEEL_UCX_PATH"]):
            self.assertIn(expected, text)

    def test_a_file_that_is_no_transport_is_reported_beside_the_others(self):
        folder = self.folder()
        shutil.copy(Path(PLUGINS, "keel-driver-mock.so"), folder / "keel-transport-odd.so")
        transports = by_name(keel_json("info", KEEL_PLUGIN_PATH=folder)["transports"])
        self.assertEqual((transports["odd"]["available"], transports["shm"]["available"]), (False, True))
        self.assertIn("does not export keel_transport_entry", transports["odd"]["reason"])
