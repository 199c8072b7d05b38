"""What a file's name says of its kind. Its content decides how it is read."""

PICTURE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".tif", ".tiff", ".webp"),
    *(".avif", ".heic", ".heif", ".hif", ".gif", ".bmp", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm"),
)
RAW_SUFFIXES = (
    *(".nef", ".nrw", ".cr2", ".cr3", ".crw", ".arw", ".srf", ".sr2", ".dng", ".raf", ".orf"),
    *(".rw2", ".pef", ".srw", ".x3f", ".3fr", ".iiq", ".rwl"),
)
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mts", ".mpg", ".mpeg", ".wmv")
IMAGE_SUFFIXES = (*PICTURE_SUFFIXES, *RAW_SUFFIXES, *VIDEO_SUFFIXES)
"""Of all files that get a row."""


def looks_like_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)
