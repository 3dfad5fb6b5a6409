import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from devkit import Process, tool, wait_for

GATE = [sys.executable, "-m", "extender.cli.gate"]


class Sidecar(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.probes += 1
        self.send_response(self.server.status)
        self.end_headers()


@pytest.fixture
def sidecar():
    with HTTPServer(("127.0.0.1", 0), Sidecar) as server:
        server.status, server.probes = 503, 0
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_each_reader_gets_the_config_once_and_only_while_eqclass_is_ready(sidecar, tmp_path):
    config, pipe = tmp_path / "config", tmp_path / "pipe"
    config.write_text("old")
    command = [*GATE, "--config", config, "--pipe", pipe, "--port", sidecar.server_port]

    def waiting_reader():
        reader, probes = subprocess.Popen(["cat", pipe], stdout=subprocess.PIPE, text=True), sidecar.probes
        wait_for(lambda: sidecar.probes > probes + 1)
        assert reader.poll() is None
        return reader

    with Process(command, tmp_path / "log", "").start(wait=False) as gate:
        wait_for(pipe.exists)
        with waiting_reader() as killed:
            killed.kill()
        sidecar.status = 200
        wait_for(lambda: "may start" in gate.log())
        assert {pipe.read_text() for _ in range(50)} == {"old"}

        sidecar.status = 503
        with waiting_reader() as reader:
            config.write_text("new")
            sidecar.status = 200
            assert reader.communicate(timeout=30)[0] == "new"
        assert gate.stop() == 0


def test_a_file_in_the_pipes_place_is_left_alone(tmp_path):
    (tmp_path / "config").write_text("kept")
    flags = ["--config", tmp_path / "config", "--pipe", tmp_path / "config", "--port", "1"]
    ran = subprocess.run([*GATE, *flags], capture_output=True, text=True, timeout=30)
    assert (ran.returncode, (tmp_path / "config").read_text()) == (2, "kept")
    assert "is not a named pipe" in ran.stderr


def test_the_scheduler_does_not_run_on_defaults_if_the_gate_dies_under_it(sidecar, tmp_path):
    config, pipe = tmp_path / "config", tmp_path / "pipe"
    config.write_text("never sent")
    command = [*GATE, "--config", config, "--pipe", pipe, "--port", sidecar.server_port]
    flags = [f"--config={pipe}", "--secure-port=0", f"--master=http://127.0.0.1:{sidecar.server_port}"]
    scheduler = Process([tool("kube-scheduler"), *flags], tmp_path / "scheduler.log", "")
    with Process(command, tmp_path / "log", "").start(wait=False) as gate, scheduler:
        wait_for(pipe.exists)
        scheduler.start(wait=False)
        wait_for(lambda: sidecar.probes)
        gate.kill()
        wait_for(lambda: not scheduler.running)
    assert "'Kind' is missing" in scheduler.log()
