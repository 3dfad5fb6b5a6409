"""Writes the Python stubs for eqclass.v1 into extender/server/v1, or under the directory given."""

import sys
from importlib.resources import files
from pathlib import Path

from grpc_tools import protoc

PROTOS = Path(__file__).resolve().parent
PACKAGE = "extender/server/v1"


def generate(root: Path) -> int:
    return protoc.main(
        [
            "protoc",
            # protoc derives Python imports from a file's path, so it sees the file inside our package.
            f"--proto_path={PACKAGE}={PROTOS / 'eqclass' / 'v1'}",
            f"--proto_path={files('grpc_tools') / '_proto'}",
            *(f"--{output}_out={root}" for output in ("python", "pyi", "grpc_python")),
            f"{PACKAGE}/eqclass.proto",
        ]
    )


if __name__ == "__main__":
    sys.exit(generate(Path(sys.argv[1]) if len(sys.argv) > 1 else PROTOS.parent))
