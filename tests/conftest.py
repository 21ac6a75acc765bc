import numpy as np
import pytest


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TWOVIEW_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in the test's folder, and gives what it printed."""
    from twoview.cli import main

    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        main([*line.split(), *map(str, more)])
        printed = capsys.readouterr()
        return printed.out + printed.err

    return run
