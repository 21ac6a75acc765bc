import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from made_up import fit, gaussians

import twoview
from twoview.data import delimited

X, Z = gaussians(60, 2, 0.9)


@pytest.fixture
def files(cli):
    Path("recordings").mkdir()
    for name, values in (("data", X), ("pair", Z), ("recordings/0", X), ("recordings/1", Z)):
        pd.DataFrame(values, columns=["a", "b"]).to_csv(f"{name}.csv", index=False)
    Path("labels.csv").write_text("id,label\n0,a\n1,b\n2,a\n3,b\n")
    os.link("pair.csv", "link.csv")
    fit("data.csv", pair="pair.csv", run_dir="run")


@pytest.mark.parametrize(
    "line",
    [
        "embed run data.csv --labels labels.csv -o labels.csv",
        "suggest run data.csv --labels labels.csv -o labels.csv",
        "pmi run data.csv --pair pair.csv -o link.csv",
        "predict run data.csv --transfer-from pair.csv --labels labels.csv -o pair.csv",
        "embed run recordings -o recordings/1.csv",
    ],
)
def test_no_output_replaces_an_input_even_when_asked(line, files, cli):
    with pytest.raises(SystemExit, match="also an input"):
        cli(line, "--overwrite")


def test_only_untouched_results_are_replaced_unasked(files, cli):
    predict = "predict run data.csv --labels labels.csv -o out.csv"
    for line in 2 * [
        predict,
        *(f"embed run data.csv -o v.{end}" for end in ("csv", "npz", "parquet")),
    ]:
        cli(line)
    corrected = Path("out.csv").read_text().replace('"a"', '"b"', 1)
    Path("out.csv").write_text(corrected)
    for line in (predict, "embed run data.csv -o labels.csv", "embed run data.csv -o pair.csv"):
        with pytest.raises(SystemExit, match="may hold your labels"):
            cli(line)
    assert Path("out.csv").read_text() == corrected and "Wrote" in cli(predict, "--overwrite")


def test_a_run_is_saved_though_nobody_reads_the_output(files):
    line = "-m twoview fit data.csv -o piped --steps 2 --no-report"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *line.split()], **pipes) as process:
        process.stdout.close()
        process.stderr.close()
    assert process.returncode == 0 and len(twoview.load("piped").transform(X)) == 60


def test_one_writer_at_a_time(files, cli):
    other = fit(Z)

    def meddle(metrics):
        for work in (
            lambda: fit(Z, run_dir="run", overwrite=True),
            lambda: other.save("run", overwrite=True),
        ):
            with pytest.raises(twoview.InputError, match="Another program is writing"):
                work()
        with pytest.raises(SystemExit, match="Another program is writing"):
            cli("predict run data.csv --labels labels.csv --save -o out.csv")

    model = fit(X, steps=1, run_dir="run", overwrite=True, callback=meddle)
    model.save("run")
    cli("predict run data.csv --labels labels.csv --save -o out.csv")
    with pytest.raises(twoview.InputError, match="already holds a run"):
        model.save("run")  # It would drop the labels that were kept meanwhile


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_arrow_gets_no_python_object_to_release_at_exit(encoding, tmp_path, monkeypatch):
    open_csv = delimited.arrow_csv.open_csv

    def checked(path, read, parse, convert):
        assert parse.invalid_row_handler is None and read.encoding == "utf8"
        return open_csv(path, read, parse, convert)

    monkeypatch.setattr(delimited.arrow_csv, "open_csv", checked)
    (tmp_path / "t.csv").write_text("town,size\nKöln,1\n \nOslo,2\n", encoding)
    assert len(twoview.read(tmp_path / "t.csv", encoding=encoding)) == 2
