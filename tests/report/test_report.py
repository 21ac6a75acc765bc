import re
import shutil
import subprocess

import pytest
from made_up import KINDS, fit, gaussians, texts

HOSTILE = "<script>document.title='ran'</script><img src=x onerror=alert(1)>"


@pytest.mark.parametrize("kind", ["image", "audio", "signal", "table"])
def test_the_page_has_every_section_and_needs_no_network(kind, tmp_path):
    fit(*KINDS[kind](), run_dir=tmp_path, report=True)
    page = (tmp_path / "report.html").read_text()
    sections = re.findall("<h2>(.*?)</h2>", page)
    assert sections[:2] == ["What is in the data", "How good the classifier is"]
    assert sections[3:] == [
        *("What more labels buy", "Checks", "Views", "The run", "Spectrum", "Training")
    ]
    assert ("<audio" in page) == (kind == "audio")
    assert "http:" not in page and "https:" not in page


def test_cca_shows_its_scores_and_loadings(tmp_path):
    X, Z = gaussians(100, 3, 0.9)
    fit(X, pair=Z, steps=None, run_dir=tmp_path, report=True)
    assert re.search(
        "Canonical scores.*<svg.*Loadings.*x0", (tmp_path / "report.html").read_text(), re.S
    )


def test_users_text_stays_text_in_a_browser(tmp_path):
    X, y = texts(30)
    fit(
        [HOSTILE + text for text in X], [HOSTILE + str(n) for n in y], run_dir=tmp_path, report=True
    )
    assert "<script" not in (tmp_path / "report.html").read_text()
    if not (browser := shutil.which("chromium")):
        pytest.skip("no Chromium")
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--dump-dom",
    ]
    command = [
        browser,
        *flags,
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "report.html").as_uri(),
    ]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "<title>twoview" in page and "&lt;script&gt;" in page and "<img" not in page
