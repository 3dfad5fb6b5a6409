"""Reads a file that a user names, up to a limit, since a device or a pipe may never end."""

import os
from typing import BinaryIO

from extender.model.errors import BadInput

MAX_FILE_BYTES = 64 << 20
_CHUNK_BYTES = 1 << 20


def read_file(path: str | os.PathLike[str], limit: int = MAX_FILE_BYTES) -> bytes:
    try:
        with open(path, "rb") as file:
            return read_stream(file, os.fspath(path), limit)
    except OSError as error:
        raise BadInput(f"{os.fspath(path)}: {error.strerror}") from None


def read_stream(stream: BinaryIO, name: str, limit: int) -> bytes:
    chunks: list[bytes] = []
    size = 0
    if stream.seekable():
        start = stream.tell()
        size = stream.seek(0, os.SEEK_END) - stream.seek(start)
    while size <= limit and (chunk := stream.read(_CHUNK_BYTES)):
        # No encoding of text has so many in a row.
        if chunk.startswith(bytes(16)):
            raise BadInput(f"{name}: not text, but zero bytes")
        size = max(size, len(chunks) * _CHUNK_BYTES + len(chunk))
        chunks.append(chunk)
    if size > limit:
        raise BadInput(f"{name}: larger than the limit of {limit >> 20:,} MiB")
    return b"".join(chunks)
