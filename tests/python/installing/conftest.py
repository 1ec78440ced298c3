import pytest

from installing.user import ROOT, run

pytest.register_assert_rewrite("installing.builds")


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A repository of its own with the checkout's files as they are now, less those that Git ignores."""
    folder = tmp_path_factory.mktemp("source") / "keel"
    run("git", "init", "--quiet", folder)
    run("git", f"--work-tree={ROOT}", "add", "--all", cwd=folder)
    run(
        "git",
        "-c",
        "user.name=Keel",
        "-c",
        "user.email=",
        "commit",
        "--quiet",
        "--no-gpg-sign",
        "-m",
        "Copy",
        cwd=folder,
    )
    run("git", "checkout", "--quiet", ".", cwd=folder)
    return folder
