import io
import shutil
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps, PngImagePlugin
from sklearn.datasets import load_sample_image

from fewlabel import FewLabelError, read_image
from fewlabel.files.images import Rendering, decode
from fewlabel.files.rasters import viewing_note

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
    + [("RGBA", "TIFF"), ("L", "TIFF"), ("LA", "PNG"), ("LA", "TIFF")]
    + [("RGB", form) for form in ("QOI", "PCX", "SGI", "TGA")],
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


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP", "JPEG2000"])
def test_half_a_file_is_refused(tmp_path, form):
    PICTURE.save(path := tmp_path / "a", form)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(FewLabelError, match=r"cut short|not an image"):
        read_image(path)


def saved(picture, form, **options):
    picture.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def written(folder, content):
    (folder / "a").write_bytes(content)
    return folder / "a"


@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_is_applied_once(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = saved(PICTURE, "PNG", exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    assert np.array_equal(decode(decode(content, Rendering()), Rendering()), expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("tag", [0x010F, 0x011A, 0x0128, 0x8769, 0x8825])
def test_a_mistyped_exif_tag_costs_neither_the_picture_nor_its_turn(tmp_path, form, tag):
    for kind in range(1, 13):
        entries = sorted([(0x0112, 3, 1, 6), (tag, kind, 1, 8)])
        table = b"".join(struct.pack("<HHII", *entry) for entry in entries)
        exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + table + bytes(4)
        content = saved(Image.fromarray(np.rot90(RGB)), form, exif=exif)
        assert error(written(tmp_path, content)) < 6


def test_exif_that_is_no_exif(tmp_path):
    assert error(written(tmp_path, saved(PICTURE, "PNG", exif=b"Exif\0\0nonsense"))) == 0


JPEG_LAYOUTS = [{}, {"progressive": True}, {"optimize": True}, {"restart_marker_rows": 1}]


@pytest.mark.parametrize("layout", JPEG_LAYOUTS)
@pytest.mark.parametrize("n_lost", [1, 2])
def test_a_jpeg_needs_no_end_marker(tmp_path, layout, n_lost):
    exif = Image.Exif()
    exif[0x0112] = 6
    content = saved(PICTURE, "JPEG", exif=exif, **layout)
    expected = np.rot90(np.asarray(Image.open(io.BytesIO(content))), -1)
    assert error(written(tmp_path, content[:-n_lost]), expected) == 0


@pytest.mark.parametrize("layout", JPEG_LAYOUTS)
def test_a_jpeg_that_lacks_pixels_is_refused(tmp_path, layout):
    content = saved(PICTURE, "JPEG", **layout)
    at_restart = [content.index(b"\xff\xd1")] if "restart_marker_rows" in layout else []
    at_scan = [content.rindex(b"\xff\xc4")] if "progressive" in layout else []
    for length in [len(content) - 30, len(content) * 3 // 4, *at_restart, *at_scan]:
        with pytest.raises(FewLabelError, match="cut short"):
            read_image(written(tmp_path, content[:length]))


def test_a_png_with_large_or_damaged_metadata(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", "<rdf:li>ancestor</rdf:li>" * 100_000, zip=True)
    large = saved(PICTURE, "PNG", pnginfo=text)
    profile = saved(PICTURE, "PNG", icc_profile=bytes(2_000_000))
    for content in (large, large.replace(b"adobe", b"Adobe"), large[:-12], profile):
        assert error(written(tmp_path, content)) == 0
    with pytest.raises(FewLabelError, match="cut short"):
        read_image(written(tmp_path, large[:-100]))


@pytest.mark.parametrize("compression", ["lerc", "jpeg2000", "jpegxl", "zstd", "png"])
@pytest.mark.parametrize("mode", ["L", "RGB", "P"])
def test_tiff_compressions(tmp_path, compression, mode):
    picture = PICTURE.quantize() if mode == "P" else PICTURE.convert(mode)
    palette = np.reshape(picture.getpalette(), (256, 3)).T * 257 if mode == "P" else None
    tifffile.imwrite(
        path := tmp_path / "a.tif",
        np.asarray(picture),
        compression=compression,
        colormap=None if palette is None else palette.astype("u2"),
    )
    assert error(path, np.asarray(picture.convert("RGB"))) < 1
    with pytest.raises(FewLabelError, match="cut short"):
        read_image(written(tmp_path, path.read_bytes()[:-500]))


def pnm(values):
    kind = 6 if values.ndim == 3 else 5
    return b"P%d\n# 1 camera\n96 64\n65535\n" % kind + values.astype(">u2").tobytes()


def plain_pnm(values):
    kind = 3 if values.ndim == 3 else 2
    return f"P{kind} 96 64 4095 {' '.join(map(str, values.ravel()))}".encode()


def j2k(values):
    return imagecodecs.jpeg2k_encode(values, codecformat="j2k")


@pytest.mark.parametrize(
    "encode", [pnm, plain_pnm, j2k, imagecodecs.jpeg2k_encode, imagecodecs.jpegxl_encode]
)
@pytest.mark.parametrize("expected", [RGB, GREY], ids=["colour", "grey"])
def test_12_bits_in_16(tmp_path, encode, expected):
    path = written(tmp_path, encode(expected.astype("u2") * 16))
    assert error(path, expected) < 8
    assert error(path, expected, value_range=(0, 255 * 16)) < 0.5


@pytest.mark.parametrize("usecontainer", [False, True])
@pytest.mark.parametrize("shape", [(64, 96), (48, 64), (63, 95), (8, 40)])
def test_jpeg_xl_and_its_pixel_limit(tmp_path, monkeypatch, usecontainer, shape):
    expected = RGB[: shape[0], : shape[1]].copy()
    path = written(tmp_path, imagecodecs.jpegxl_encode(expected, usecontainer=usecontainer))
    monkeypatch.setattr("fewlabel.files.rasters.MAX_PIXELS", shape[0] * shape[1])
    assert error(path, expected) < 1
    monkeypatch.setattr("fewlabel.files.rasters.MAX_PIXELS", shape[0] * shape[1] - 1)
    with pytest.raises(FewLabelError, match="megapixels"):
        read_image(path)


CHANNELS = np.moveaxis(RGB, 2, 0)
OME, IMAGEJ = {"ome": True}, {"imagej": True}


def stack(folder, values, axes, **options):
    path = folder / "a.tif"
    tifffile.imwrite(path, values, photometric="minisblack", metadata={"axes": axes}, **options)
    return path


@pytest.mark.parametrize(
    "options",
    [OME, IMAGEJ, {}, OME | {"compression": "zlib"}, IMAGEJ | {"truncate": True, "byteorder": ">"}],
)
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_a_page_per_channel(tmp_path, options, dtype):
    path = stack(tmp_path, CHANNELS.astype(dtype), "CYX", **options)
    assert error(path, value_range=(0, 255)) == 0
    assert error(path, RGB[..., ::-1], value_range=(0, 255), bands=(3, 2, 1)) == 0


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(("axes", "depth"), [("ZCYX", 0), ("CZYX", 1), ("TCYX", 0)])
def test_channels_are_taken_at_the_first_depth(tmp_path, axes, depth, compression):
    values = np.stack([CHANNELS, 255 - CHANNELS], depth)
    path = stack(tmp_path, values, axes, compression=compression, **OME)
    assert error(path) == 0
    assert viewing_note(path, Rendering()) == (
        "Bands 1, 2 and 3 of 3 were seen as red, green and blue, "
        "and only the first of 2 pages of each channel was used."
    )


def test_two_channels_are_both_seen(tmp_path):
    path = stack(tmp_path, CHANNELS[:2], "CYX", **IMAGEJ)
    assert error(path, RGB * [1, 1, 0]) == 0
    assert viewing_note(path, Rendering()) == "Bands 1 and 2 of 2 were seen as red and green."


def test_many_channels_need_choosing(tmp_path):
    path = stack(tmp_path, np.r_[255 - CHANNELS, CHANNELS], "CYX", **OME)
    with pytest.raises(FewLabelError, match=r"6 bands.*--bands"):
        read_image(path)
    assert error(path, bands=(4, 5, 6)) == 0
    assert viewing_note(path, Rendering(bands=(4, 5, 6))).startswith("Bands 4, 5 and 6 of 6 were")


def test_the_note_names_only_what_was_left_out(tmp_path):
    path = stack(tmp_path, np.stack([GREY] + 11 * [255 - GREY]), "ZYX", **IMAGEJ)
    assert error(path, GREY) == 0
    assert viewing_note(path, Rendering()) == "Only the first of 12 pages was used."
    PICTURE.save(path, save_all=True, append_images=[PICTURE.resize((50, 50))])
    assert viewing_note(path, Rendering()) == "Only the first of 2 pages was used."
    tifffile.imwrite(path, FOUR_BANDS, photometric="rgb")
    expected = "Bands 1, 2 and 3 of 4 were seen as red, green and blue."
    assert viewing_note(path, Rendering()) == expected
    for mode in ("L", "RGB", "RGBA", "CMYK"):
        PICTURE.convert(mode).save(path)
        tifffile.imwrite(path, GREY[::2, ::2], subfiletype=1, append=True, metadata=None)
        assert viewing_note(path, Rendering()) is None
