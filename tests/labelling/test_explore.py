import io

import numpy as np
import pandas as pd
import pytest
from made_up import KINDS, fit, table, texts
from PIL import Image
from sklearn.datasets import make_blobs

from twoview.labelling import duplicates
from twoview.run import exploring


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_gets_topics_with_examples(kind):
    X, y = KINDS[kind](60)
    found = fit(X, encoder="scratch", steps=40).explore(X, topics=y.max() + 1)
    assert list(found) == ["id", "topic", "duplicate_of", "outlier", "suspect_label"]
    assert pd.crosstab(found["topic"], y).max(axis=1).sum() >= 54 and not any(
        found["suspect_label"]
    )
    for topic in found.topics:
        assert topic.size == found["topic"].count(topic.number)
        assert {found["topic"][found["id"].index(name)] for name in topic.examples} == {
            topic.number
        }
        assert bool(topic.words) == (kind not in ("image", "audio"))


@pytest.mark.parametrize("pooled", [10_000, 200])
def test_planted_faults_are_found_in_and_beyond_the_pool(pooled, monkeypatch):
    monkeypatch.setattr(exploring, "MOST_POOLED", pooled)
    monkeypatch.setattr(exploring, "MOST_LABELS", pooled)
    X, y = make_blobs(600, 6, centers=4, cluster_std=0.7, random_state=0)
    X[500], X[501], y[500] = X[3] + 1e-4, 40, y[3]
    y[:20] = (y[:20] + 1) % 4
    found = pd.DataFrame(fit(X).explore(X, y))
    assert found.topic.value_counts().gt(100).sum() == 4
    assert found.duplicate_of.dropna().to_dict() == {500: "3"}
    assert found.outlier[501] and found.outlier.sum() < 12
    assert found.suspect_label[:20].all() and found.suspect_label.sum() < 25


def test_retyped_texts_and_resaved_pictures_are_duplicates(rng):
    words = texts(40)[0]
    words += [words[1].upper().replace(" ", ", ") + "!", words[2][:-1]]
    assert fit(words).explore(words)["duplicate_of"] == [None] * 40 + ["1", "2"]
    coarse = rng.integers(256, size=(40, 4, 4, 3), dtype=np.uint8)
    photos = [Image.fromarray(one).resize((32, 32)) for one in coarse]
    photos[5].resize((24, 24)).save(file := io.BytesIO(), "JPEG", quality=70)
    photos.append(Image.open(file))
    found = fit(photos, encoder="scratch").explore(photos)
    assert found["duplicate_of"] == [None] * 40 + ["5"]


def test_close_pairs_survive_the_halving(rng, monkeypatch):
    monkeypatch.setattr(duplicates, "LARGEST_PART", 100)
    X = rng.normal(size=(2000, 16)).astype(np.float32)
    X[1000:] = X[:1000] + 0.01 * X[1000:]
    assert (duplicates.first_copies(X, 0.5, 0.3) == np.arange(2000) % 1000).mean() > 0.998


def test_the_command_lists_the_topics(cli):
    table()[0].to_csv("data.csv", index=False)
    cli("fit data.csv -o run --steps 5 --no-report")
    for _ in range(2):
        said = cli("explore run data.csv --topics 2 -o items.csv")
    assert "town=oslo" in said and len(pd.read_csv("items.csv")) == 120
