import os
import unittest

from programs import SOFTMAX_OUTPUT, output_of, run


class Examples(unittest.TestCase):
    def test_softmax(self):
        self.assertEqual(output_of(os.environ["SOFTMAX"]), SOFTMAX_OUTPUT)

    def test_graph_holds_a_step_back_while_suspended(self):
        self.assertEqual(
            output_of(os.environ["GRAPH"]).splitlines(),
            [
                "prompt:    (3, 1) (8, 2) (13, 5) (0, 0)",
                "suspended: (3, 1) (8, 2) (13, 5) (0, 0)",
                "resumed:   (3, 1) (8, 2) (13, 5) (13, 1)",
            ],
        )

    def test_custom_op(self):
        self.assertEqual(output_of(os.environ["CUSTOM_OP"]), "relu(pool(x)) = 3 0 9\n")

    def test_each_reports_an_error(self):
        for example in ("SOFTMAX", "GRAPH", "CUSTOM_OP"):
            finished = run(os.environ[example], KEEL_ISA="abacus")
            self.assertEqual((finished.returncode, finished.stdout), (1, ""))
            self.assertIn("abacus", finished.stderr)
