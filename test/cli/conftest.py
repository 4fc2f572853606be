import sys

import pytest

from dmt_loc_ros.cli.app import main


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["dmt-loc", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        run.out = printed.out
        return stop.value.code, printed.err

    return run
