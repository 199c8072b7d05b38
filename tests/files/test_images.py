import shutil
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from sklearn.datasets import load_sample_image

from fewlabel import FewLabelError, read_image

PICTURE = Image.fromarray(load_sample_image("china.jpg")).resize((96, 64))
RGB, GREY = np.asarray(PICTURE), np.asarray(PICTURE.convert("L"))
FOUR_BANDS = np.dstack([RGB, GREY // 2])


def error(path, expected=RGB, **options):
    picture = read_image(path, **options)
    assert picture.mode == "RGB"
    return abs(np.asarray(picture, float) - np.atleast_3d(expected)).mean()


@pytest.mark.parametrize(
    ("mode", "form"),
    [("RGB", form) for form in ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "JPEG2000")]
    + [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("P", "PNG"), ("P", "TIFF"), ("RGBA", "PNG")]
    + [("RGBA", "TIFF"), ("L", "TIFF"), ("LA", "PNG"), ("LA", "TIFF")],
)
def test_each_form_under_a_wrong_extension(tmp_path, mode, form):
    converted = PICTURE.quantize() if mode == "P" else PICTURE.convert(mode)
    converted.save(tmp_path / "a.jpg", form)
    assert error(tmp_path / "a.jpg", GREY if mode[0] == "L" else RGB) < 6


def test_heic(tmp_path):
    """The file is a red half above a blue half; the reader that we ship cannot write one."""
    picture = read_image(shutil.copy(Path(__file__).with_name("halves.heic"), tmp_path / "a.jpg"))
    assert np.asarray(picture)[[2, -2], 5].argmax(axis=1).tolist() == [0, 2]


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("expected", [RGB, GREY], ids=["colour", "grey"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation(tmp_path, form, expected, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(expected, turns)).save(tmp_path / "a", form, exif=exif)
    assert error(tmp_path / "a", expected) < 6


@pytest.mark.parametrize(("ink", "backdrop"), [(0, 255), (255, 0)])
def test_a_shape_on_transparency_stays_visible(tmp_path, ink, backdrop):
    Image.fromarray(np.dstack([np.full_like(RGB, ink), 255 * (GREY > 128)]).astype("u1")).save(
        tmp_path / "a.png"
    )
    assert error(tmp_path / "a.png", np.where(GREY > 128, ink, backdrop)) == 0


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (RGB.astype("u2") * 16, {"photometric": "rgb"}),
        (RGB.astype("u2") * 257, {"photometric": "rgb", "compression": "lzw", "byteorder": ">"}),
        (RGB.astype("f4") / 255 - 3, {"photometric": "rgb"}),
        (np.moveaxis(RGB, 2, 0), {"photometric": "rgb", "planarconfig": "separate"}),
        (FOUR_BANDS, {"photometric": "rgb"}),
        (FOUR_BANDS.astype("i2") * 9, {"photometric": "minisblack", "planarconfig": "contig"}),
    ],
)
def test_deep_tiffs_are_scaled(tmp_path, values, options):
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    assert error(tmp_path / "a.tif") < 6


def test_a_12_bit_colour_png_is_not_black(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(RGB.astype("u2") * 16))
    assert error(tmp_path / "a.png") < 6


def test_holes_in_the_data_do_not_flatten_the_rest(tmp_path):
    values, expected = GREY.astype("f4"), GREY.copy()
    values[:9], values[9], expected[:10] = -9999, np.nan, 0
    tifffile.imwrite(tmp_path / "a.tif", values, extratags=[(42113, "s", 0, "-9999", True)])
    assert error(tmp_path / "a.tif", expected) < 8


def test_one_range_for_all_files(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", GREY.astype("u2") * 4)
    assert error(tmp_path / "a.tif", GREY / 2, value_range=(0, 2040)) < 0.5


def test_many_bands_need_choosing(tmp_path):
    bands = np.dstack([GREY, RGB[..., ::-1], RGB, RGB])
    tifffile.imwrite(tmp_path / "a.tif", bands, photometric="minisblack", planarconfig="contig")
    with pytest.raises(FewLabelError, match=r"10 bands.*--bands"):
        read_image(tmp_path / "a.tif")
    assert error(tmp_path / "a.tif", bands=(4, 3, 2)) == 0


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP"])
def test_half_a_file_is_refused(tmp_path, form):
    PICTURE.save(path := tmp_path / "a", form)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(FewLabelError, match=r"cut short|not an image"):
        read_image(path)
