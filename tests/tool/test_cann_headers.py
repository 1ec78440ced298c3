"""scripts/check_cann.py, on a few declarations that are written here in the manner of CANN's, right and wrong."""

import re
import sys
import tempfile
import unittest
from pathlib import Path

from programs import ROOT, run

TYPES = """
typedef enum { ACL_DDR_MEM, ACL_HBM_MEM } aclrtMemAttr;
#define ACL_EVENT_SYNC 0x1U
static const int ACL_SUCCESS = 0;
"""
RIGHT = """
#include "acl/types.h"
// int aclrtFreeHost(void *memory);
typedef struct HcclRootInfoDef { char internal[4108]; } HcclRootInfo;
extern "C" {
int aclrtGetMemInfo(aclrtMemAttr kind, size_t *available, unsigned long long *total);
int HcclGetRootInfo(HcclRootInfo *info);
}
namespace hidden { extern "C" int aclrtFree(const void *memory); }
"""
WRONG = """
extern "C" int aclrtSetDevice(long device);
int aclrtResetDevice(int device);
enum { ACL_FLOAT16 = 2 };
typedef struct { int tag, srcRank, error, cancelled, count; } HcclStatus;
"""


def check(**headers):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "include/acl").mkdir(parents=True)
        Path(folder, "include/again").symlink_to(folder)
        for name, text in headers.items():
            Path(folder, "include/acl", f"{name}.h").write_text(text)
        finished = run(sys.executable, ROOT / "scripts/check_cann.py", "--verbose", folder)
    verdicts = re.findall(r"^(\w+) +(?:required )?(?:call|constant|struct) (\w+)", finished.stdout, re.MULTILINE)
    return finished, {name: verdict for verdict, name in verdicts if verdict != "unconfirmed"}


class CannHeaders(unittest.TestCase):
    def test_it_confirms_what_is_there_and_lists_the_rest(self):
        finished, verdicts = check(types=TYPES, right=RIGHT, torn='#include "gone.h"\nint aclInit(const char *);')
        names = (
            "ACL_DDR_MEM ACL_HBM_MEM ACL_EVENT_SYNC ACL_SUCCESS HcclRootInfo HcclGetRootInfo aclrtGetMemInfo aclrtFree"
        )
        self.assertEqual((finished.returncode, verdicts), (0, dict.fromkeys(names.split(), "confirmed")))
        self.assertIn("aclrtFree, but for const", finished.stdout)
        self.assertIn("required call aclrtFreeHost: no header has it", finished.stdout)
        self.assertRegex(finished.stdout, "aclInit: torn.h does not compile: .*gone.h")

    def test_it_finds_a_wrong_type_linkage_value_and_layout(self):
        finished, verdicts = check(wrong=WRONG)
        names = ["aclrtSetDevice", "aclrtResetDevice", "ACL_FLOAT16", "HcclStatus"]
        self.assertEqual((finished.returncode, verdicts), (1, dict.fromkeys(names, "DIFFERS")))

    def test_a_folder_without_headers_is_a_failure(self):
        self.assertEqual(check()[0].returncode, 1)
