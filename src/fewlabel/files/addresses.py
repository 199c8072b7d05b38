"""Telling an address on object storage from a path."""

import os
import re

from fewlabel.errors import FewLabelError

# One slash is enough, since `Path` drops the second. One letter would be a Windows drive.
_ADDRESS = re.compile(r"(s3a?|gs|gcs|az|abfss?|hdfs|https?):[/\\]+(.*)", re.DOTALL)


def address_of(path: str | os.PathLike[str]) -> str | None:
    """As `s3://bucket/key`. None for a path."""
    if not (found := _ADDRESS.fullmatch(os.fspath(path))):
        return None
    if found[1] != "s3" or not found[2]:
        raise FewLabelError(
            f"{found[1]}://{found[2]} is no address of the form s3://BUCKET/FOLDER. For other "
            "storage, set AWS_ENDPOINT_URL to its S3 interface, or mount it as a folder."
        )
    return "s3://" + found[2].replace(os.sep, "/").rstrip("/")
