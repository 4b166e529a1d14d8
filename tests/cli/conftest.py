import sys
import warnings

import pytest

from kinrank.cli import main


@pytest.fixture
def kinrank(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder. Returns its output, or with `fails` its message."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["kinrank", *map(str, arguments)])
        with warnings.catch_warnings(), pytest.raises(SystemExit) as exit:
            main()
        assert bool(exit.value.code) == fails, exit.value.code
        printed = capsys.readouterr()
        run.said = printed.err
        return exit.value.code if fails else printed.out

    return run
