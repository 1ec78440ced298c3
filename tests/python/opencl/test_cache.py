"""Compiled kernels on disk. Oclgrind's go through Keel's cache, and PoCL's through its own."""

from concurrent.futures import ThreadPoolExecutor

import pytest

COMPILED, LOADED = "1 0", "0 1"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "kernels"


@pytest.fixture
def use(play, oclgrind, folder):
    """Runs and checks one kernel in a new process, and gives how many it compiled and loaded."""
    return lambda: play("counts", **oclgrind, KEEL_KERNEL_CACHE=folder).stdout.strip()


def at_once(action):
    with ThreadPoolExecutor(3) as pool:
        return set(pool.map(lambda _: action(), range(3)))


def test_processes_that_start_together_leave_one_sound_file(use, folder):
    assert COMPILED in at_once(use)
    assert len(list(folder.iterdir())) == 1
    assert use() == LOADED


def test_processes_that_start_together_share_pocls_cache(play, tmp_path, folder):
    assert at_once(lambda: play("counts", POCL_CACHE_DIR=tmp_path, KEEL_KERNEL_CACHE=folder).stdout.strip()) == {
        COMPILED
    }
    assert not folder.exists()


def test_a_damaged_file_is_replaced(use, folder):
    assert use() == COMPILED
    (file,) = folder.iterdir()
    sound = file.read_bytes()
    for damaged in b"", sound[:-100], sound[:-100] + bytes([sound[-100] ^ 1]) + sound[-99:]:
        file.write_bytes(damaged)
        assert use() == COMPILED
    assert use() == LOADED


def test_nothing_is_run_from_a_folder_that_others_may_write_to(use, folder):
    assert use() == COMPILED
    folder.chmod(0o777)
    assert use() == COMPILED


def test_a_folder_that_cannot_be_made_fails_nothing(use, folder):
    folder.write_text("a file")
    assert use() == COMPILED
