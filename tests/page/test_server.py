import http.client
import json
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from made_up import fit, picture_folder, table, texts

from twoview.page.listening import listening


def ask(address, path, body=None, **headers):
    server = http.client.HTTPConnection(urlsplit(address).netloc)
    server.request("GET" if body is None else "POST", path, body and json.dumps(body), headers)
    answer = server.getresponse()
    return answer.status, answer.read(), answer.headers


def test_only_the_page_with_its_secret_can_read_or_change_anything(serve, tmp_path):
    photos = picture_folder(tmp_path / "photos")
    (tmp_path / "private.png").write_bytes((photos / "a/00.png").read_bytes())
    fit(photos, run_dir=tmp_path / "run", encoder="scratch")
    address, label = serve(tmp_path / "run", photos), {"id": "a/00.png", "label": "x", "was": ""}
    assert urlsplit(address).hostname == "127.0.0.1"
    for path in ("/", "/secre/", "/picture?id=a/00.png", "/%C3%A9/", "/secrets/labels"):
        assert ask(address, path)[0] == 403
    for headers in (
        {"Host": "site.example"},
        {"Origin": "http://site.example"},
        {"Origin": "null"},
    ):
        assert ask(address, "/secret/label", label, **headers)[0] == 403
        assert ask(address, "/secret/picture?id=a/00.png", **headers)[0] == 403
    for path in ("picture?id=../private.png", f"picture?id={tmp_path}/private.png", "../app.py"):
        assert ask(address, f"/secret/{path}")[0] in (400, 404)
    assert ask(address, "/secret/label?id=a/00.png&label=x&was=")[0] == 405
    assert not (tmp_path / "run/kept-labels.csv").exists()
    status, content, headers = ask(address, "/secret/picture?id=a/00.png")
    assert content.startswith(b"\x89PNG") and "'none'" in headers["Content-Security-Policy"]
    assert ask(address, "/secret/label", {"id": ["x"]})[0] == 400
    assert ask(address, "/secret/label", label)[0] == status == 200
    assert "a/00.png,x,typed" in (tmp_path / "run/kept-labels.csv").read_text()


def test_a_port_in_use_and_data_of_another_kind_are_named(cli):
    table()[0].to_csv("rows.csv", index=False)
    fit(texts()[0], run_dir="run", encoder="scratch")
    with listening(0) as taken, pytest.raises(SystemExit, match=r"Port \d+ .*already in use"):
        cli("label run rows.csv --no-browser --port", taken.getsockname()[1])
    with pytest.raises(SystemExit, match="Expected texts"):
        cli("label run --no-browser", picture_folder(Path("photos")))
