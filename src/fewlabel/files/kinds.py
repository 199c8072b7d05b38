"""What a file's name says of its kind. Its content decides how it is read."""

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
PICTURE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", *TIFF_SUFFIXES, ".webp"),
    *(".avif", ".heic", ".heif", ".hif", ".gif", ".bmp", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm"),
    *(".jxl", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx", ".jif", ".pfm"),
    *(".psd", ".qoi", ".pcx", ".sgi", ".tga"),
)
RAW_SUFFIXES = (
    *(".nef", ".nrw", ".cr2", ".cr3", ".crw", ".arw", ".srf", ".sr2", ".dng", ".raf", ".orf"),
    *(".rw2", ".pef", ".srw", ".x3f", ".3fr", ".iiq", ".rwl", ".mrw", ".erf", ".kdc", ".dcr"),
)
VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv"),
    *(".asf", ".3gp", ".flv"),
)
IMAGE_SUFFIXES = (*PICTURE_SUFFIXES, *RAW_SUFFIXES, *VIDEO_SUFFIXES)
"""Of all files that get a row."""


def looks_like_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)
