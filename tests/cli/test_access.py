"""The security flags of `serve`. The snapshot does not exist, so no port is opened even if a check fails."""

import json
import logging
import sys

import pytest

from extender.cli.logs import JsonFormatter, TextFormatter
from tests.certificates import Certificates

TLS = "--tls-cert tls.crt --tls-key tls.key"
MUTUAL = f"{TLS} --client-ca ca.crt"
PASSED = "absent.json: No such file"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--listen :1", "--listen 0.0.0.0:1 is beyond loopback and has no client authentication"),
        ("--admin [::]:1", "--admin [::]:1 is beyond loopback"),
        ("--grpc 192.0.2.1:1", "--grpc 192.0.2.1:1 is beyond loopback"),
        ("--listen 0:1", "is beyond loopback"),
        (f"--listen :1 {TLS}", "is beyond loopback"),
        ("--listen :1 --token-file token", "give it TLS with --client-ca, or say --allow-unauthenticated"),
        (f"--listen :1 {MUTUAL} --plaintext listen", "is beyond loopback"),
        ("--listen localhost:1 --admin [::1]:1 --grpc 127.0.0.2:1", PASSED),
        ("--probes :1", PASSED),
        ("--admin :1 --grpc :2 --token-file token", PASSED),
        (f"--listen :1 --admin :2 --grpc :3 {MUTUAL}", PASSED),
        ("--listen :1 --allow-unauthenticated", PASSED),
        ("--tls-cert tls.crt", "go together"),
        ("--client-ca ca.crt", "--client-ca needs --tls-cert"),
        (f"{MUTUAL} --plaintext listen admin grpc", "leaves no port"),
        ("--tls-cert tls.crt --tls-key client.key", "are not a certificate and its key"),
        (f"{TLS} --client-ca token", "token holds no CA certificate"),
        ("--token-file missing", "missing: No such file"),
        ("--token-file tls.key", "tls.key must hold one token a line"),
        ("--allow-host a:80", "is not a host name"),
        ("--shadow", "--shadow cannot be combined with --snapshot"),
    ],
)
def test_flags_are_checked_before_anything_is_loaded(eqclass, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    Certificates(tmp_path)
    (tmp_path / "token").write_text("secret")
    outcome = eqclass("serve", "--snapshot", "absent.json", *flags.split())
    assert outcome.code == 2
    assert message in outcome.err
    assert "PRIVATE KEY" not in outcome.err


def test_a_name_cannot_forge_a_log_record():
    name = 'a"\n2026 ERROR \x1b[2J\ud800'
    try:
        raise ValueError(name)
    except ValueError:
        fields = {"msg": "pod %s", "args": (name,), "levelname": "ERROR", "exc_info": sys.exc_info()}
    record = logging.makeLogRecord(fields | {"name": "extender", "node": "n1", "level": "forged"})

    (line,) = JsonFormatter().format(record).encode().splitlines()
    entry = json.loads(line)
    assert set(entry) == {"time", "level", "logger", "message", "exception", "node"}
    assert (entry["message"], entry["level"]) == (f"pod {name}", "error")
    text = TextFormatter().format(record)
    assert "\x1b" not in text
    assert all(line.startswith("  ") for line in text.splitlines()[1:])
