import os
import unittest
from pathlib import Path

from programs import keel, run

KEEL = os.environ["KEEL"]


class Usage(unittest.TestCase):
    def test_version(self):
        self.assertEqual(keel("--version"), f"keel {os.environ['VERSION']}\n")

    def test_help_names_the_subcommands_and_their_options(self):
        self.assertRegex(keel("--help"), r"(?s)\binfo\b.*\bops\b")
        self.assertIn("--markdown", keel("ops", "--help"))

    def test_bad_usage_is_explained_and_prints_no_result(self):
        for arguments, word in [
            ([], "info"),
            (["inof"], "inof"),
            (["info", "--markdown"], "--markdown"),
            (["info", "ops"], "ops"),
            (["ops", "linear", "rope"], "rope"),
            (["ops", "--json", "--markdown"], "excludes"),
        ]:
            with self.subTest(arguments):
                finished = run(KEEL, *arguments)
                self.assertEqual((finished.returncode, finished.stdout), (2, ""))
                self.assertIn(word, finished.stderr)

    def test_a_full_disk_is_an_error(self):
        with Path("/dev/full").open("w") as full:
            finished = run(KEEL, "ops", "--markdown", stdout=full)
        self.assertEqual(finished.returncode, 1)
        self.assertIn("No space left", finished.stderr)
