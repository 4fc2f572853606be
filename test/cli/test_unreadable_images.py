import sys

import pytest
from support import recordings as r

from dmt_loc_ros.cli.app import main

make = r.Messages()


@pytest.mark.parametrize("command", ["localize", "evaluate"])
def test_the_cause_is_named_and_nothing_readable_is_an_error(command, rendered_map, tmp_path, monkeypatch, capsys):
    output = tmp_path / "result.html"

    def run(unreadable):
        entries = make.drive([1.0, 2.0])
        for entry in [entry for entry in entries if entry.topic == r.IMAGE][:unreadable]:
            entry.message.encoding = "yuv411"
        bag, flag = r.write_mcap(tmp_path / "a.mcap", entries), "-o" if command == "localize" else "--report"
        monkeypatch.setattr(sys, "argv", ["dmt-loc", command, *map(str, [rendered_map, bag, flag, output])])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().err

    code, text = run(unreadable=1)
    assert code == 0 and "warning: 1 of 2 images could not be read. The first: the image encoding 'yuv411'" in text
    written = output.read_text()
    code, text = run(unreadable=2)
    assert code == 1 and "error: none of the 2 images of" in text and "'yuv411' is not supported" in text
    assert output.read_text() == written
