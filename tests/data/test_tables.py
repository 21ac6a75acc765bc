import numpy as np
import pandas as pd
import pytest
from made_up import fit, signals, table

import twoview
from twoview import InputError
from twoview.data.numerals import number

FRAME = table()[0]
CLEAN = FRAME.to_csv(index=False)


@pytest.fixture(scope="module")
def model():
    return fit(FRAME)


def written(tmp_path, text, name="h[1].csv", encoding="utf-8"):
    (tmp_path / name).write_text(text, encoding, newline="")
    return tmp_path / name


def dated(spelling):
    return FRAME.assign(day=pd.to_datetime(FRAME.day).dt.strftime(spelling)).to_csv(index=False)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        FRAME.to_csv(index=False, sep=";", decimal=","),
        FRAME.to_csv(index=False, sep="\t"),
        CLEAN.replace("\n", "\n\n", 5) + ",,,,\n,-,-,,\n",
        "Sales by town\n\n" + CLEAN,
        CLEAN.replace(",", " , ").replace("Oslo", "OSLO").replace("height", "Height"),
        FRAME.iloc[:, ::-1].to_csv(index=False),
        FRAME.assign(price=FRAME.price.map("${:,.2f}".format)).to_csv(index=False),
        dated("%d.%m.%Y"),
        dated("%m/%d/%Y"),
        dated("%d %b %Y"),
    ],
    ids=range(12),
)
def test_a_table_as_people_save_it_gives_the_clean_vectors(model, tmp_path, text):
    path = written(tmp_path, text)
    assert [name.strip() for name in twoview.read(path).ids] == list(FRAME.id)
    np.testing.assert_allclose(model.transform(path), model.transform(FRAME), atol=1e-5)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "jsonl"])
def test_other_formats_give_the_same_vectors(model, tmp_path, suffix):
    path = tmp_path / f"t.{suffix}"
    if suffix == "jsonl":
        FRAME.to_json(path, orient="records", lines=True)
    else:
        (FRAME.to_parquet if suffix == "parquet" else FRAME.to_excel)(path, index=False)
    np.testing.assert_allclose(model.transform(path), model.transform(FRAME), atol=1e-5)


def test_another_encoding_is_named_and_can_be_given(model, tmp_path, encoding="cp1252"):
    path = written(tmp_path, CLEAN, encoding=encoding)
    with pytest.raises(InputError, match="encoding"):
        model.transform(path)
    np.testing.assert_allclose(
        model.transform(twoview.read(path, encoding=encoding)), model.transform(FRAME), atol=1e-5
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "r999,1\n", "Row 122"),
        (CLEAN + "r999,tall,1,Oslo,2024-01-01\n", "'height'.*121.*'tall'"),
        (CLEAN + "Total,12,999,,\n", "total"),
        (CLEAN.replace("r7,", '"r7,'), "quote"),
        (CLEAN.replace("\n", "\n,cm,EUR,,\n", 1), "'cm'"),
        ("", "no rows"),
    ],
    ids=range(6),
)
def test_what_cannot_be_read_is_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        fit(written(tmp_path, text))


def test_a_missing_column_is_named_and_a_new_category_is_fine(model):
    with pytest.raises(InputError, match="'price'"):
        model.transform(FRAME.drop(columns="price"))
    assert np.isfinite(model.transform(FRAME.assign(town="Lima", height=np.nan))).all()


def test_fit_says_how_it_read_each_column(tmp_path, capsys):
    frame = FRAME.assign(blank="", same="x", line=range(1, 121), y=table()[1]).astype(
        {"height": str}
    )
    frame.loc[[3, 4], "height"] = "n/a", "#DIV/0!"
    fit(written(tmp_path, frame.to_csv(index=False)), "y", verbose=True)
    assert (
        "numbers 'height', 'price'; categories 'town'; dates 'day'; "
        "left out 'blank' (empty), 'same' (constant), 'line' (an id)"
    ) in capsys.readouterr().err


def test_views_corrupt_whole_source_columns(model, rng):
    [kind] = model._run.kinds
    prepared, rows = kind.prepare(twoview.read(FRAME).items), np.arange(120)
    views = kind.view(prepared, rows, rng.integers(1 << 64, size=120, dtype=np.uint64)).numpy()
    plain = kind.plain(prepared, rows).numpy()
    assert (views[:, -3:].sum(1) == 1).all() and (views != plain).any()
    assert {tuple(day) for day in views[:, 2:9]} <= {tuple(day) for day in plain[:, 2:9]}


def test_no_row_is_lost_or_merged(tmp_path):
    path = written(tmp_path, 'id,text\n#1,one\n1.10,"two\nlines"\n1.1,three\n007,four\n')
    assert twoview.read(path).ids == ["#1", "1.10", "1.1", "007"]


def test_a_table_without_a_header_keeps_its_first_row(tmp_path):
    assert len(twoview.read(written(tmp_path, FRAME.to_csv(index=False, header=False)))) == 120


def test_numbers_survive_any_spelling(rng):
    for value in (rng.normal(size=200) * 10.0 ** rng.integers(7, size=200)).round(2):
        assert number(f"{value:,.2f}") == value
        assert number(f"{value:,.2f} €".translate(str.maketrans(".,", ",.")), ",") == value


def test_two_files_are_joined_by_id(tmp_path):
    first = written(tmp_path, FRAME[["id", "height"]].to_csv(index=False), "a.csv")
    second = written(tmp_path, FRAME[["id", "price"]][::-1].to_csv(index=False), "b.csv")
    assert twoview.read(first, pair=second).pair.values["price"][0].as_py() == str(FRAME.price[0])
    written(tmp_path, FRAME[["id", "price"]][1:].to_csv(index=False), "b.csv")
    with pytest.raises(InputError, match="'r0'"):
        twoview.read(first, pair=second)


def test_text_files_of_numbers_are_recordings_and_windows_stay_together(tmp_path, cli):
    (tmp_path / "data").mkdir()
    for at, signal in enumerate(signals(40)[0]):
        np.savetxt(tmp_path / "data" / f"{at:02}.txt", signal.T)
    assert "signals of 2 channels" in cli(
        "fit data -o run --window 32 --stride 16 --steps 2 --no-report"
    )
    cli("embed run data -o out.npz")
    assert list(np.load("out.npz")["ids"][:4]) == [
        "00.txt:0-32",
        "00.txt:16-48",
        "00.txt:32-64",
        "01.txt:0-32",
    ]
    assert set(np.bincount(np.array(twoview.load("run").plan_.held_out) // 3)) == {0, 3}


def test_limits_are_refused():
    with pytest.raises(InputError, match="limit is 50,000"):
        fit(np.zeros((3, 50_001)))
    with pytest.raises(InputError, match="1,000,000 characters"):
        fit(["a b", "word " * 300_000])


@pytest.mark.parametrize("mark", "|;")
def test_a_mark_in_a_cell_of_every_row_is_not_the_separator(mark, tmp_path):
    rows = "".join(f"{at},red{mark}blue{mark}green\n" for at in range(100))
    (tmp_path / "x.csv").write_text(f"size,colours\n{rows}")
    assert twoview.read(tmp_path / "x.csv").items.columns == ["size", "colours"]
