import os
import unittest

from programs import ROOT, by_name, keel, keel_json, run


class Ops(unittest.TestCase):
    def test_the_reference_page_is_current(self):
        self.assertTrue(
            (ROOT / "docs/operators.md").read_text("utf-8") == keel("ops", "--markdown"),
            "run: build/src/tool/keel ops --markdown > docs/operators.md",
        )

    def test_the_list_has_a_line_for_each_operator_in_order(self):
        schemas = keel_json("ops")
        names = [schema["name"] for schema in schemas]
        self.assertEqual(names, sorted(names))
        self.assertLessEqual({"linear", "paged_attention", "softmax"}, set(names))
        self.assertEqual(
            [line.split(maxsplit=1) for line in keel("ops").splitlines()],
            [[schema["name"], schema["summary"].replace("`", "")] for schema in schemas],
        )

    def test_every_form_of_one_operator_has_every_port_and_attribute(self):
        page = keel("ops", "--markdown")
        for schema in keel_json("ops"):
            with self.subTest(schema["name"]):
                self.assertEqual(keel_json("ops", schema["name"]), schema)
                text, section = keel("ops", schema["name"]), keel("ops", schema["name"], "--markdown")
                self.assertIn(section, page)
                for item in schema["inputs"] + schema["outputs"] + schema["attrs"]:
                    name = item["name"] + "?" * item.get("optional", False) + "..." * item.get("variadic", False)
                    self.assertIn(f"\n{name} ", text)
                    self.assertIn(f"\n| `{name}` |", section)

    def test_ports(self):
        self.assertTrue(keel("ops", "activation").startswith("activation(x, up?) -> y\n"))
        self.assertTrue(keel("ops", "concat").startswith("concat(x...) -> y\n"))
        schema = keel_json("ops", "activation")
        self.assertEqual(schema["since"], "1.0")
        self.assertIs(schema["collective"], False)
        self.assertEqual(schema["inputs"][0]["dtypes"], ["f32", "f16", "bf16"])
        y = schema["outputs"][0]
        self.assertEqual((y["type_of"], y["optional"], y["in_place"]), ("x", False, False))
        self.assertIn("x", y["may_alias"])
        self.assertTrue(keel_json("ops", "reshape_and_cache")["outputs"][0]["in_place"])

    def test_attributes(self):
        attention = by_name(keel_json("ops", "paged_attention")["attrs"])
        self.assertEqual([attention[name]["default"] for name in ("clamp_min", "clamp_max")], ["-inf", "inf"])
        self.assertEqual(
            [attention["causal"][key] for key in ("kind", "default", "minimum", "maximum")], ["int", 1, 0, 1]
        )
        self.assertEqual(attention["alibi"]["choices"], ["linear", "sqrt"])
        self.assertEqual(by_name(keel_json("ops", "fill")["attrs"])["shape"]["default"], [])
        kind = by_name(keel_json("ops", "activation")["attrs"])["kind"]
        self.assertTrue(kind["required"])
        self.assertNotIn("default", kind)

    def test_an_unknown_operator_is_named(self):
        for name, options in [("rmsnorm", []), ("rmsnorm", ["--json"]), ("", [])]:
            finished = run(os.environ["KEEL"], "ops", name, *options)
            self.assertEqual((finished.returncode, finished.stdout), (1, ""))
            self.assertIn(f"'{name}'", finished.stderr)
