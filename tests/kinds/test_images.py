from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
import torch
from made_up import fit, picture_folder, pictures
from PIL import Image

import twoview
from twoview.data.arrays import items_from
from twoview.data.writing import cache_folder
from twoview.kinds.base import Request
from twoview.kinds.image import cache, kernel
from twoview.kinds.image.decoding import decode
from twoview.kinds.image.kind import Image as ImageKind
from twoview.kinds.image.presets import PRESETS


def plain(data, **request):
    items = twoview.read(data).items
    kind = ImageKind.fit(items, Request(encoder="custom", **request))
    return kind.plain(kind.prepare(items), np.arange(len(items))).permute(0, 2, 3, 1).numpy()


@pytest.mark.parametrize("preset", PRESETS)
def test_views_depend_on_their_key_alone(preset, rng):
    items = items_from(np.tile(pictures(1)[0], (64, 1, 1, 1)))
    kind, rows = ImageKind.fit(items, Request(views=preset)), np.arange(64)
    keys, prepared = rng.integers(1 << 64, size=64, dtype=np.uint64), kind.prepare(items)
    views = kind.view(prepared, rows, keys)
    assert (
        len(torch.unique(views.flatten(1), dim=0)) == 64 and 0 <= views.min() <= views.max() < 1.001
    )
    assert torch.equal(kind.view(prepared, rows[40:], keys[40:]), views[40:])


def test_a_blur_of_sigma_one_spreads_by_one_pixel():
    planes = np.zeros((1, 21, 21), np.float32)
    planes[0, 10, 10] = 1
    kernel.blur(planes, 1.0)
    for axis in (0, 1):
        assert planes[0].sum(axis) @ np.arange(-10, 11) ** 2 == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("top", [65535, 4095])
def test_deep_pictures_keep_their_levels(tmp_path, suffix, channels, top):
    levels = np.array([0, top // 2 + 1, top], np.uint16)
    for name, picture in (("a", levels), ("b", levels // 2)):
        picture = np.tile(picture[None, :, None], (8, 1, channels)).squeeze()
        imagecodecs.imwrite(tmp_path / f"{name}.{suffix}", picture)
    np.testing.assert_allclose(
        plain(tmp_path)[:, 0, :, 0], [[0, 0.5, 1], [0, 0.25, 0.5]], atol=1e-3
    )


def test_colour_modes_give_one_channel_count_and_the_right_colours(tmp_path):
    red = Image.new("RGB", (8, 8), (204, 51, 51))
    for mode, suffix in (("CMYK", "tif"), ("P", "png"), ("RGB", "bmp"), ("CMYK", "JPG")):
        red.convert(mode, dither=0).save(tmp_path / f"{mode}.{suffix}")
    Image.new("L", (8, 8), 51).save(tmp_path / "z.png")
    np.testing.assert_allclose(
        plain(tmp_path)[:, 0, 0], [[0.8, 0.2, 0.2]] * 4 + [[0.2] * 3], atol=0.02
    )


@pytest.mark.parametrize("suffix", ["png", "webp", "tif"])
def test_a_black_shape_on_transparent_black_stays_visible(tmp_path, suffix):
    picture = np.zeros((8, 8, 4), np.uint8)
    picture[2:6, 2:6, 3] = 255
    Image.fromarray(picture).save(tmp_path / f"a.{suffix}")
    found = decode(tmp_path / f"a.{suffix}").pixels
    assert found[0, 0, 0] > 100 > found[4, 4, 0]


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_exif_orientation_is_applied(tmp_path, orientation, suffix):
    upright = np.zeros((32, 48, 3), np.uint8)
    upright[:16, :16] = 255
    turns = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(upright).transpose(turns[orientation]).save(tmp_path / f"a.{suffix}", exif=exif)
    assert np.abs(decode(tmp_path / f"a.{suffix}").pixels - upright.astype(int)).mean() < 3


def test_many_channels_are_all_data(tmp_path, rng):
    X = rng.uniform(size=(8, 16, 16, 5)).astype(np.float32)
    for at, picture in enumerate(X):
        tifffile.imwrite(
            tmp_path / f"{at}.tif", picture, photometric="minisblack", planarconfig="contig"
        )
    model = fit(X)
    np.testing.assert_allclose(plain(X), X)
    np.testing.assert_allclose(model.transform(tmp_path), model.transform(X), atol=1e-4)


def test_hidden_entries_are_neither_items_nor_classes(tmp_path):
    picture_folder(tmp_path, 4)
    picture_folder(tmp_path / ".ipynb_checkpoints", 2)
    (tmp_path / "a" / "._00.png").write_bytes(b"junk")
    (tmp_path / ".DS_Store").write_bytes(b"junk")
    Image.new("RGB", (9, 30)).save(tmp_path / "b" / "B.JPG")
    data = twoview.read(tmp_path)
    assert data.ids == ["a/00.png", "a/02.png", "b/01.png", "b/03.png", "b/B.JPG"]
    assert data.labels.classes == ["a", "b"] and len(fit(tmp_path / "b").transform(tmp_path)) == 5


def test_broken_files_are_all_named_before_training(tmp_path):
    picture_folder(tmp_path, 6)
    Image.fromarray(pictures(1, side=200)[0][0]).save(tmp_path / "half.jpg")
    (tmp_path / "half.jpg").write_bytes((tmp_path / "half.jpg").read_bytes()[:4000])
    (tmp_path / "empty.png").touch()
    (tmp_path / "text.jpg").write_text("hello")
    with pytest.raises(twoview.InputError, match=r"empty\.png.*half\.jpg.*text\.jpg"):
        fit(tmp_path)


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    Image.new("1", (11_000, 10_000)).save(tmp_path / "huge.png")
    with pytest.raises(twoview.InputError, match="over the limit"):
        plain(tmp_path)


def test_the_cache_is_reused_until_a_file_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "LEAST_BYTES", 0)
    items = twoview.read(picture_folder(tmp_path / "data", 4)).items
    kind = ImageKind.fit(items, Request())
    np.testing.assert_array_equal(kind.hold(items), kind.prepare(items))
    [first] = cache_folder().iterdir()
    kind.hold(items)
    assert list(cache_folder().iterdir()) == [first]
    Image.new("RGB", (16, 16)).save(items.values[0])
    assert not kind.hold(items)[0].any() and not first.exists()


def test_a_phones_picture_is_read_upright():
    found = decode(Path(__file__).with_name("turned.heic")).pixels
    assert found.shape == (32, 48, 3) and found[:14, :14].min() > 240 > 15 > found[18:].max()


@pytest.mark.parametrize(
    ("shape", "how"),
    [
        ((1, 20, 20, 4), {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        ((2, 20, 20, 3), {"photometric": "rgb"}),
        ((5, 20, 20, 1), {}),
    ],
)
def test_every_page_and_band_of_a_tiff_is_read(tmp_path, rng, shape, how):
    pages, path = rng.integers(256, size=shape, dtype=np.uint8), tmp_path / "a.tif"
    for page in pages:
        tifffile.imwrite(path, page.squeeze(), append=True, **how)
    tifffile.imwrite(path, pages[0, ::2, ::2, 0], append=True, subfiletype=1)
    np.testing.assert_array_equal(decode(path).pixels, np.concatenate(pages, 2))
    tifffile.imwrite(path, pages[0, ::2, :, 0], append=True)
    with pytest.raises(ValueError, match="pages differ"):
        decode(path)


@pytest.mark.parametrize(
    "shape", [(16, 16, 1), (16, 24, 3), (16, 16, 5), (16, 16, 40), (32, 48, 13)]
)
def test_channels_may_come_first(shape, rng):
    X = rng.random((3, *shape), np.float32)
    np.testing.assert_array_equal(plain(np.moveaxis(X, 3, 1)), X)
    np.testing.assert_array_equal(plain(X), X)


def test_one_picture_is_one_item():
    X = pictures(8)[0]
    model = fit(X, encoder="scratch")
    for alone in (X[0], Image.fromarray(X[0]), torch.from_numpy(X[0]).permute(2, 0, 1)):
        np.testing.assert_array_equal(model.transform(alone), model.transform(X[:1]))
    with pytest.raises(twoview.InputError, match="3×16"):
        fit(X[0], kind="image")


def test_views_work_where_numba_can_write_no_cache(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    assert kernel.jit(lambda x: x + 1)(1) == 2
