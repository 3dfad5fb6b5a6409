"""eqclass snapshot"""

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated

import typer

from extender.cli.options import ContextOption, KubeconfigOption
from extender.cli.progress import progress
from extender.model.errors import BadInput, Failure

_OPENING = b'{"apiVersion":"v1","kind":"List","items":[\n'


def snapshot(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="Where to save it. Standard output by default.")
    ] = None,
    kubeconfig: KubeconfigOption = None,
    context: ContextOption = None,
) -> None:
    """Save a cluster for --snapshot, with only the fields that eqclass reads: no env values."""
    import msgspec
    import uvloop

    from extender.kube.capture import list_cluster
    from extender.manifests.trim import trim
    from extender.model.api_server import ApiError

    saved = Counter[str]()

    def write(api_version: str, kind: str, data: msgspec.Raw) -> None:
        line = msgspec.json.encode(trim(api_version, kind, data))
        out.write((b",\n" if saved else _OPENING) + line)
        saved[kind] += 1

    with _writing(file) as out, progress("Reading the cluster") as update:
        try:
            uvloop.run(list_cluster(kubeconfig, context, write, update))
        except ApiError as error:
            raise Failure(f"cannot read the cluster: {error}") from None
        # Last, so that a snapshot which was cut short is not valid JSON.
        out.write((b"" if saved else _OPENING) + b"\n]}\n")
    others = saved.total() - saved["Node"] - saved["Pod"] - saved["ServerInfo"]
    print(
        f"saved nodes: {saved['Node']:,}, pods: {saved['Pod']:,}, other objects: {others:,}", file=sys.stderr
    )


@contextmanager
def _writing(file: Path | None) -> Iterator[IO[bytes]]:
    try:
        if file is None or file == Path("-"):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        else:
            is_pipe_or_device = file.exists() and not file.is_file()
            with file.open("wb") if is_pipe_or_device else _replacing(file.resolve()) as out:
                yield out
    except BrokenPipeError:
        raise  # For Typer, which ends quietly.
    except OSError as error:
        raise BadInput(f"{file or 'standard output'}: {error.strerror}") from None


@contextmanager
def _replacing(file: Path) -> Iterator[IO[bytes]]:
    """An earlier file stays as it is until the new one is whole."""
    with tempfile.TemporaryDirectory(prefix=".eqclass-", dir=file.parent) as directory:
        with open(partial := Path(directory, "partial"), "wb") as out:
            partial.chmod(0o600)
            yield out
            out.flush()
            os.fsync(out.fileno())
        partial.replace(file)
