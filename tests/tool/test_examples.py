import math
import os
import unittest

from programs import SOFTMAX_OUTPUT, keel, output_of, run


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

    def test_halo_is_the_same_on_any_number_of_ranks(self):
        rows, columns, steps = 24, 31, 400
        plate = [[100.0 * (0 < row <= rows)] + [0.0] * (columns + 1) for row in range(rows + 2)]
        for _ in range(steps):
            plate[1:-1] = [
                [row[0], *((row[i - 1] + row[i + 1] + above[i] + below[i]) / 4 for i in range(1, columns + 1)), 0.0]
                for above, row, below in zip(plate, plate[1:], plate[2:], strict=False)
            ]
        heat = math.fsum(cell for row in plate for cell in row[1:])

        alone = output_of(os.environ["HALO"])
        self.assertAlmostEqual(float(alone.removeprefix(f"heat after {steps} steps:")), heat, places=7)
        if "KEEL" not in os.environ:
            self.skipTest("the keel command, which starts ranks, is not built")
        for ranks in ("2", "7"):
            self.assertEqual(keel("run", "-n", ranks, os.environ["HALO"]), alone)

    def test_each_reports_an_error(self):
        for example in ("SOFTMAX", "GRAPH", "CUSTOM_OP", "HALO"):
            finished = run(os.environ[example], KEEL_ISA="abacus")
            self.assertEqual((finished.returncode, finished.stdout), (1, ""))
            self.assertIn("abacus", finished.stderr)
