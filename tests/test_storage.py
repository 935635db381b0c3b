"""Files are replaced whole, and whatever is written can be read."""

import errno
import os
import threading

import pytest

from neat_gym._internal.storage import replacing, replacing_together
from neat_gym.errors import WriteError


def write(path, text):
    with replacing(path) as file:
        file.write(text.encode())


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_files_replaced_together_change_only_at_the_end(tmp_path):
    write(tmp_path / "a", "old")
    with replacing_together():
        write(tmp_path / "a", "first")
        with replacing_together():
            write(tmp_path / "b", "new")
        write(tmp_path / "a", "second")
        assert (tmp_path / "a").read_text() == "old"
        assert not (tmp_path / "b").exists()
    assert contents(tmp_path) == {"a": "second", "b": "new"}


def test_a_full_disk_leaves_all_the_old_files(tmp_path):
    write(tmp_path / "a", "old")
    write(tmp_path / "b", "old")
    with pytest.raises(WriteError, match="b: No space left"), replacing_together():
        write(tmp_path / "a", "new")
        with replacing(tmp_path / "b"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert contents(tmp_path) == {"a": "old", "b": "old"}
    write(tmp_path / "a", "later")
    assert contents(tmp_path) == {"a": "later", "b": "old"}


def test_a_file_that_failed_is_left_out_even_if_the_error_is_caught(tmp_path):
    with replacing_together():
        write(tmp_path / "a", "new")
        with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "b") as file:
            file.write(b"half")
            raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": "new"}


def test_another_thread_does_not_wait_for_the_block(tmp_path):
    with replacing_together():
        thread = threading.Thread(target=write, args=(tmp_path / "a", "new"))
        thread.start()
        thread.join()
        assert contents(tmp_path) == {"a": "new"}
