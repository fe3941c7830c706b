import os
import shlex
from types import SimpleNamespace

import pytest

from bitnear_server.cli import run


@pytest.fixture
def bitnear(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder. It must end with `status`."""
    monkeypatch.chdir(tmp_path)
    for variable in [name for name in os.environ if name.startswith("BITNEAR_")]:
        monkeypatch.delenv(variable)

    def bitnear(line, status=0):
        ended = run(shlex.split(line))
        out, err = capsys.readouterr()
        assert ended == status, err
        return SimpleNamespace(out=out, err=err)

    return bitnear
