"""The log of `eqclass serve`, on standard error."""

import json
import logging
import os
from datetime import UTC, datetime
from enum import StrEnum

from extender.cli.options import Format
from extender.cli.output import printable

# Whatever else a record has came from `extra`.
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


class LogLevel(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        # Indented, a line break in a name cannot pass for the start of a record.
        return printable(super().format(record)).replace("\n", "\n  ")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        extra = {key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS | {*entry}}
        return json.dumps(entry | extra, default=str)


def start_logging(level: LogLevel, log_format: Format) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if log_format is Format.JSON else TextFormatter())
    # Libraries stay at warning, since their debug output quotes requests.
    logging.basicConfig(
        level=logging.ERROR if level is LogLevel.ERROR else logging.WARNING, handlers=[handler]
    )
    logging.getLogger("extender").setLevel(level.upper())
    logging.captureWarnings(True)
    # gRPC's C core writes a line in a format of its own for every failed handshake.
    os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
