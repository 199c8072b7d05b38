"""A video clip as one picture: of frames from all through it, the one in which most goes on."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from PIL import Image

from fewlabel.arrays import FloatArray
from fewlabel.errors import FewLabelError
from fewlabel.files.extras import import_media
from fewlabel.files.rasters import MAX_PIXELS, require_within_limit

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

_SIGNATURE = re.compile(
    rb"....(ftyp(?!avi[fs]|he[iv]|mif|msf)|moov|mdat|wide)"  # MP4 and QuickTime, not AVIF or HEIC
    rb"|RIFF....AVI |\x1aE\xdf\xa3|0&\xb2u|FLV\x01"  # AVI, Matroska, Windows Media, Flash
    rb"|\0\0\x01[\xba\xb3]|G@[\0\x11]",  # MPEG's program and transport streams
    re.DOTALL,
)
# FFmpeg goes by content, and would follow a playlist named clip.mp4 to other files and hosts.
_ONLY_THIS_FILE = {
    "format_whitelist": "mov,avi,matroska,asf,mpeg,mpegts,mpegvideo,flv",
    "protocol_whitelist": "none",
}
_N_FRAMES = 24  # bounded by memory: all are held at once, which in full HD takes 75 MB
_MINIATURE = 64
_LIGHT_SPAN = 17  # a change that is even over a quarter of the miniature is taken for light


def is_clip(head: bytes) -> bool:
    return bool(_SIGNATURE.match(head))


def read_clip(file: BinaryIO) -> Image.Image:
    """Upright and at full size. It is the same frame for the network, a heat map and a person."""
    av = import_media("av", "a video")
    try:
        with _open(file) as clip:
            stream = clip.streams.video[0]
            require_within_limit(stream.codec_context.width * stream.codec_context.height)
            pixel_shape = float(stream.sample_aspect_ratio or 1)
            is_key = [packet.is_keyframe for packet in clip.demux(stream) if packet.size]
        frames = list(_spread_frames(file, is_key))
    except av.FFmpegError, IndexError:
        frames = []
    if not frames:
        raise FewLabelError("damaged or cut short, or not a video in a format that fewlabel reads")
    miniatures = [
        one.reformat(_MINIATURE, _MINIATURE, "rgb24", interpolation="AREA").to_ndarray()
        for one in frames
    ]
    frame = frames[int(np.argmax(_activity(np.array(miniatures, np.float32))))]
    picture = frame.to_image(width=round(frame.width * min(pixel_shape, 4)), height=frame.height)
    return picture.rotate(frame.rotation, expand=True)


def clip_time(file: BinaryIO) -> datetime | None:
    with _open(file) as clip:
        tags = clip.metadata
    if with_zone := tags.get("com.apple.quicktime.creationdate"):
        return datetime.fromisoformat(with_zone)
    # FFmpeg calls this UTC, but a camera that knows no time zone writes what its clock says.
    taken = tags.get("creation_time")
    return datetime.fromisoformat(taken).replace(tzinfo=None) if taken else None


def _open(file: BinaryIO) -> "InputContainer":
    file.seek(0)
    return import_media("av", "a video").open(file, "r", container_options=_ONLY_THIS_FILE)


def _spread_frames(file: BinaryIO, is_key: list[bool]) -> Iterator["VideoFrame"]:
    """Key frames where there are enough, since they need no others to be decoded."""
    from av import FFmpegError

    has_enough_keys = sum(is_key) >= _N_FRAMES
    n_choices = sum(is_key) if has_enough_keys else len(is_key)
    chosen = set(np.linspace(0, n_choices - 1, _N_FRAMES).round().astype(int).tolist())
    with _open(file) as clip:
        stream = clip.streams.video[0]
        stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        stream.codec_context.thread_count = 1  # clips are decoded side by side
        stream.codec_context.skip_frame = "NONKEY" if has_enough_keys else "DEFAULT"
        key, since_key, count = -1, 0, -1
        for packet in clip.demux(stream):
            key, since_key = (key + 1, 0) if packet.is_keyframe else (key, since_key + 1)
            # An interlaced frame's second half may be a packet of its own. An empty one flushes.
            is_needed = not has_enough_keys or not packet.size or (key in chosen and since_key < 2)
            if packet.is_corrupt or not is_needed:
                continue
            with suppress(FFmpegError):  # as a player does, when a battery died in mid-clip
                for frame in stream.decode(packet):
                    count += 1
                    # Some decoders, such as VP9's, give other frames though told to skip them.
                    is_wanted = frame.key_frame if has_enough_keys else count in chosen
                    if is_wanted and not frame.is_corrupt:
                        yield frame


def _activity(miniatures: FloatArray) -> FloatArray:
    """How much each of `miniatures`, shape (n, height, width, 3), differs from their median.

    The steps and numbers were chosen on clips made of Missouri Camera Traps' sequences, by how
    often the most active frame held the animal.
    """
    from scipy.ndimage import uniform_filter

    levels = miniatures.reshape(len(miniatures), -1)
    # The median is given each frame's own histogram, since exposure drifts as a camera wakes.
    background = np.empty_like(levels)
    background[:, np.argsort(np.median(levels, axis=0))] = np.sort(levels, axis=1)
    change = (levels - background).reshape(miniatures.shape)
    detail = change - uniform_filter(change, (1, _LIGHT_SPAN, _LIGHT_SPAN, 1))
    # With the root, the area of a change counts for more than its contrast.
    return np.sqrt(abs(detail)).mean(axis=(1, 2, 3))
