"""Runs that meet, fail or are stopped leave one whole version of the files, and nothing else."""

import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from analysis import AnalysisError
from analysis.writing import transaction, transactions, write_file

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and permissions")

WRITER = """
import os, signal, sys, time
from analysis.writing import transaction

def write(version):
    with transaction("out/new/main.md") as changes:
        for name in ("a", "b"):
            changes.write(changes.main.parent / "figures" / name, version.encode())
        changes.write(changes.main, version.encode())

def after_each_rename(action):
    rename, made = os.replace, []
    os.replace = lambda *paths: (rename(*paths), made.append(paths), action(len(made)))
"""


def start(folder, code):
    return subprocess.Popen([sys.executable, "-c", WRITER + code], cwd=folder, stderr=subprocess.DEVNULL)


def files(folder):
    return {path.name: path.read_text() for path in folder.rglob("*") if path.is_file()}


def whole(version):
    return dict.fromkeys(["main.md", "a", "b"], version)


def test_processes_that_write_one_path_take_turns(tmp_path):
    code = "after_each_rename(lambda count: time.sleep(0.02))\nwrite({!r})"
    runs = [start(tmp_path, code.format(version)) for version in "1234"]
    assert [run.wait() for run in runs] == [0] * 4
    assert files(tmp_path) in [whole(version) for version in "1234"]


def test_threads_that_write_one_path_take_turns(tmp_path):
    def add_one(_):
        with transaction(tmp_path / "count") as changes:
            changes.write(changes.main, changes.main.read_bytes() + b"x")

    write_file(tmp_path / "count", b"")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(20)))
    assert files(tmp_path) == {"count": "x" * 20}


def test_run_that_fails_leaves_the_work_of_another_in_the_folder_that_it_made(tmp_path):
    with pytest.raises(AnalysisError, match="no space"), transaction(tmp_path / "new" / "first.md") as changes:
        changes.write(changes.main, b"first")
        write_file(tmp_path / "new" / "second.md", b"second")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert files(tmp_path) == {"second.md": "second"}


def test_many_runs_into_one_new_folder_all_succeed(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: write_file(tmp_path / "a" / "b" / "c" / name, b"x"), "12345678"))
    assert files(tmp_path) == dict.fromkeys("12345678", "x")


def test_run_that_never_gets_its_turn_gives_up(tmp_path, monkeypatch):
    monkeypatch.setattr(transactions, "_PATIENCE_SECONDS", 0.1)
    with transaction(tmp_path / "r.md") as changes:
        changes.write(changes.main, b"first")
        with pytest.raises(AnalysisError, match="another run"):
            write_file(tmp_path / "r.md", b"second")
    assert files(tmp_path) == {"r.md": "first"}


@posix_only
@pytest.mark.parametrize("renames", [1, 4])
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP"])
def test_request_to_stop_takes_effect_once_the_files_are_whole(tmp_path, name, renames):
    code = f"""
signal.signal(signal.SIGINT, signal.default_int_handler), signal.signal(signal.SIGHUP, signal.SIG_DFL)
write("old")
after_each_rename(lambda count: count == {renames} and os.kill(os.getpid(), signal.{name}))
write("new")"""
    assert start(tmp_path, code).wait() == -getattr(signal, name)
    assert files(tmp_path) == whole("new")


@posix_only
@pytest.mark.parametrize("renames", range(1, 7))
def test_killed_run_leaves_no_main_file_beside_other_figures_and_blocks_nobody(tmp_path, renames):
    code = f"write('old')\nafter_each_rename(lambda count: count == {renames} and os._exit(9))\nwrite('new')"
    assert start(tmp_path, code).wait() == 9
    left = files(tmp_path)
    assert "main.md" not in left or whole("new").items() <= left.items()
    assert list(left.values()).count("old") == 3
    assert start(tmp_path, "write('next')").wait() == 0
    assert whole("next").items() <= files(tmp_path).items()


@pytest.mark.parametrize("renames", range(1, 5))
def test_exception_just_after_any_rename_undoes_them_all(tmp_path, monkeypatch, renames):
    (tmp_path / "main").write_text("old")
    (tmp_path / "figure").write_text("old")
    rename, made = os.replace, []

    def replace(*paths):
        made.append(rename(*paths))
        if len(made) == renames:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(KeyboardInterrupt), transaction(tmp_path / "main") as changes:
        changes.write(tmp_path / "figure", b"new")
        changes.write(changes.main, b"new")
    assert files(tmp_path) == {"main": "old", "figure": "old"}


def test_handlers_of_the_program_are_put_back(tmp_path):
    before = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    write_file(tmp_path / "r.md", b"")
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == before


@posix_only
def test_file_is_staged_in_its_own_folder_with_ordinary_access(tmp_path):
    """On Windows a file keeps the access of the folder in which it was made, so that must not be a private one."""
    (tmp_path / "plain").write_text("")
    with transaction(tmp_path / "r.md") as changes:
        changes.write(changes.main, b"new")
        assert not any(path.is_dir() for path in tmp_path.iterdir())
    assert (tmp_path / "r.md").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_longest_name_can_be_written(tmp_path):
    name = "보" * 84 + ".md"  # 255 bytes
    write_file(tmp_path / name, b"x")
    assert files(tmp_path) == {name: "x"}
