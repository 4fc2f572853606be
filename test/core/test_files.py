"""The one rule for what a result may replace."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from dmt_loc_ros import SettingsError
from dmt_loc_ros.core.files import ResultKind, replacing, starts_like

KIND = ResultKind("a result", starts_like(b"result"))


def write(path, text="result 2"):
    with replacing(path, KIND) as file:
        file.write(text)


@pytest.mark.parametrize("earlier", ["", "result 1"])
def test_a_link_stays_and_is_judged_by_its_target(tmp_path, earlier):
    link, target = tmp_path / "link", tmp_path / ("x" * 255)
    link.symlink_to(target)
    write(link, earlier)
    write(link)
    assert link.is_symlink() and target.read_text() == "result 2"
    target.write_text("notes")
    with pytest.raises(SettingsError, match="is not a result"):
        write(link)
    assert target.read_text() == "notes"


def test_a_failure_leaves_the_earlier_result_and_nothing_else(tmp_path):
    write(path := tmp_path / "out", "result 1")
    with pytest.raises(KeyboardInterrupt), replacing(path, KIND) as file:
        print("result 2", file=file, flush=True)
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "result 1"


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    with pytest.raises(SettingsError, match="is not a result"), replacing(tmp_path / "out", KIND):
        (tmp_path / "out").write_text("notes")
    assert (tmp_path / "out").read_text() == "notes"


def test_a_folder_and_a_loop_of_links_are_refused(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    for path in (tmp_path, tmp_path / "loop"):
        with pytest.raises(SettingsError):
            write(path)


def test_pipes_and_devices_are_written_directly():
    write(Path(os.devnull))
    reading, writing = os.pipe()
    with os.fdopen(reading) as pipe:
        write(Path(f"/dev/fd/{writing}"))
        os.close(writing)
        assert pipe.read() == "result 2"


def test_standard_output_that_the_shell_appends_to_a_file_loses_nothing(tmp_path):
    (log := tmp_path / "log").write_text("notes\n")
    with log.open("a") as stream:
        subprocess.run([sys.executable, __file__], stdout=stream, check=True)
    assert log.read_text() == "notes\nresult 2"


if __name__ == "__main__":
    write(Path("/dev/stdout"))
