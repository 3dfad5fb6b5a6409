"""Reads the file given to --config."""

from pathlib import Path

import msgspec

from extender.kube.documents import parse_yaml, read_text
from extender.model.config import Config
from extender.model.errors import BadInput


def read_config(path: Path) -> Config:
    documents = parse_yaml(read_text(path), path)
    if len(documents) != 1:
        raise BadInput(f"{path}: expected one document of kind Config, found {len(documents)}")
    try:
        return msgspec.convert(documents[0], Config)
    except msgspec.ValidationError as error:
        raise BadInput(f"{path}: {str(error).replace('`$.', '`')}") from None
