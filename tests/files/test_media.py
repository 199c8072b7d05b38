import sys
from datetime import datetime
from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile
from PIL import Image
from sklearn.datasets import load_sample_image

from fewlabel import FewLabelError, Run, embed, read_image
from fewlabel.files.capture import capture_time
from fewlabel.files.images import Rendering, decode

SCENE = np.asarray(Image.fromarray(load_sample_image("china.jpg")).resize((192, 128)))
FLOWER = np.asarray(Image.fromarray(load_sample_image("flower.jpg")).resize((96, 64)))[16:48, 32:64]
VISITED = SCENE.copy()
VISITED[8:40, 140:172] = FLOWER
BRIEF_VISIT = 14 * [SCENE] + 6 * [VISITED] + 52 * [SCENE]


def write_clip(path, frames, codec="libx264", key_every=250, rotation=0, pixel_shape=1, tags=()):
    with av.open(path, "w") as clip:
        clip.metadata.update(tags)
        stream = clip.add_stream(codec, 25)
        coder = stream.codec_context
        coder.height, coder.width = frames[0].shape[:2]
        coder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        coder.bit_rate, coder.gop_size = 2_000_000, key_every
        coder.sample_aspect_ratio = Fraction(pixel_shape)
        if rotation:
            stream.set_display_rotation(rotation)
        for pixels in frames:
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels))))
        clip.mux(stream.encode())
    return path


def write_dng(path, pixels, orientation=1):
    """As cameras lay it out: a thumbnail (here black) in front, and the sensor's mosaic below."""
    light = (pixels / 255) ** 2.2 * 4095
    mosaic = light[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    xyz_to_srgb = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]
    camera = [
        (274, "H", 1, orientation),
        (36867, "s", 0, "2024:05:06 07:08:09"),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Test camera"),
        (50721, "2i", 9, [part for value in xyz_to_srgb for part in (value, 10000)]),
        (50728, "2I", 3, (1, 1) * 3),
    ]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 4095)]
    with tifffile.TiffWriter(path) as tiff:
        thumbnail = np.zeros((16, 24, 3), "u1")
        tiff.write(thumbnail, subfiletype=1, subifds=1, extratags=camera, metadata=None)
        tiff.write(mosaic.astype("u2"), photometric="cfa", extratags=sensor, metadata=None)
    return path


def shows_the_visit(picture):
    off = [abs(np.asarray(picture, float) - one).mean() for one in (VISITED, SCENE)]
    return off[0] < min(off[1], 8)


@pytest.mark.parametrize(
    ("name", "codec", "key_every"),
    [
        ("a.mp4", "libx264", 250),
        ("a.MOV", "libx264", 2),
        ("a.avi", "mjpeg", 1),
        ("a.avi", "mpeg4", 12),
        ("a.mkv", "libx264", 3),
        ("a.webm", "libvpx-vp9", 3),
        ("a.mts", "libx264", 12),
        ("a.mpg", "mpeg2video", 12),
        ("a.wmv", "wmv2", 12),
    ],
)
def test_a_clip_shows_its_brief_visitor(tmp_path, name, codec, key_every):
    assert shows_the_visit(read_image(write_clip(tmp_path / name, BRIEF_VISIT, codec, key_every)))


def test_a_camera_that_is_finding_its_exposure_hides_no_visitor(tmp_path):
    waking = [(SCENE * gain).clip(0, 255).astype("u1") for gain in (0, 0.2, 0.4, 0.6, 0.8)]
    assert shows_the_visit(read_image(write_clip(tmp_path / "a.mp4", waking + BRIEF_VISIT)))


def test_a_clip_is_one_picture_at_any_size_and_as_bytes(tmp_path):
    path = write_clip(tmp_path / "a.mp4", BRIEF_VISIT)
    assert decode(path.read_bytes(), Rendering(), at_least=8) == read_image(path)


def test_a_clip_is_upright_and_has_square_pixels(tmp_path):
    turned = write_clip(tmp_path / "a.mp4", [np.rot90(VISITED)], rotation=-90)
    assert shows_the_visit(read_image(turned))
    squeezed = write_clip(tmp_path / "b.mp4", [SCENE[:, ::2]], pixel_shape=2)
    assert read_image(squeezed).size == (192, 128)


def test_a_clip_that_breaks_off_shows_what_it_has(tmp_path):
    path = write_clip(tmp_path / "a.avi", BRIEF_VISIT, "mjpeg")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    assert shows_the_visit(read_image(path))


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile real.mp4\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.mp4\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "real.mp4", [SCENE])
    (tmp_path / "list.mp4").write_text(playlist)
    with pytest.raises(FewLabelError, match="not a video"):
        read_image("list.mp4")


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (6, 1), (8, 3)])
def test_a_raw_file_is_its_upright_picture_and_not_its_thumbnail(tmp_path, orientation, turns):
    path = write_dng(tmp_path / "a.dng", np.rot90(SCENE, turns), orientation)
    for source in (path, path.read_bytes()):
        assert abs(np.asarray(decode(source, Rendering()), float) - SCENE).mean() < 15
    assert decode(source, Rendering(), at_least=32).size == (96, 64)


@pytest.mark.parametrize("write", [write_dng, lambda path, one: write_clip(path, 9 * [one])])
def test_half_a_raw_file_or_mp4_is_refused(tmp_path, write):
    path = write(tmp_path / ("a.dng" if write is write_dng else "a.mp4"), SCENE)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(FewLabelError, match="cut short"):
        read_image(path)


def test_without_the_extra_they_are_skipped_until_it_is_there(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWLABEL_CACHE", str(tmp_path / "cache"))
    (card := tmp_path / "card").mkdir()
    write_dng(card / "a.dng", SCENE)
    write_clip(card / "b.mp4", BRIEF_VISIT)
    Image.fromarray(SCENE).save(card / "c.png")
    Image.fromarray(VISITED).save(card / "d.png")
    with monkeypatch.context() as plain:
        plain.setitem(sys.modules, "av", None)
        plain.setitem(sys.modules, "rawpy", None)
        skipped = embed(card).skipped
    assert sorted(skipped) == ["a.dng", "b.mp4"]
    assert all('pip install ".[media]"' in reason for reason in skipped.values())
    developed, clip, scene, visited = embed(card).vectors
    assert developed @ scene > developed @ visited
    assert clip @ visited > clip @ scene


def test_a_run_labels_a_clip_and_says_which_page_was_used(tmp_path):
    (card := tmp_path / "card").mkdir()
    write_clip(card / "a.mp4", BRIEF_VISIT)
    Image.fromarray(SCENE).save(card / "b.png")
    Image.fromarray(VISITED).save(card / "c.png")
    tifffile.imwrite(card / "d.tif", np.stack([SCENE, VISITED]), photometric="rgb")
    run = Run(tmp_path / "run", images=card)
    run.give({"b.png": "empty", "c.png": "flower"})
    run.write(result := run.fit())
    assert list(result.predicted) == ["flower", "empty", "flower", "empty"]
    assert "Only the first of 2 pages was used." in (tmp_path / "run/report.html").read_text()


def test_capture_times(tmp_path):
    taken = datetime(2024, 5, 6, 7, 8, 9)
    assert capture_time(write_dng(tmp_path / "a.dng", SCENE)) == taken
    tags = {"creation_time": "2024-05-06T07:08:09Z"}
    assert capture_time(write_clip(tmp_path / "a.mp4", [SCENE], tags=tags)) == taken
    assert capture_time(write_clip(tmp_path / "b.mp4", [SCENE])) is None
