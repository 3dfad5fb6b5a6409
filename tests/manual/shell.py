"""A reader's terminal. Commands run as written, except that the default ports stand for free ones."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from devkit import Process, free_port, tool

DEFAULTS = {"listen": "127.0.0.1:8888", "admin": "127.0.0.1:8889", "grpc": "127.0.0.1:8890"}
PROGRAMS = ("eqclass", "kubectl", "kube-scheduler", "helm", "curl", "openssl", "umask", "rm")

_ADDRESS = re.compile(r"(?<=://)[^\s/]+|[\w.\[\]-]*:\d+\b")
# Under kubectl, only the last two go to a server.
_ASKS_SERVER = re.compile(
    r"(?<!kubectl )\beqclass (explain|capacity|classes|gangs)\b|\beqclass (invalidate|check set)\b"
)
_SOURCE = re.compile(r"--(admin|snapshot|kubeconfig|context)\b")


def invocations(text):
    """The words of each program that a command line starts, without variables and redirections."""
    lexer = shlex.shlex(text.replace("\\\n", " "), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    found = [[]]
    for word in lexer:
        if word in (">", ">>", "<"):
            next(lexer)
        elif set(word) <= set(lexer.punctuation_chars):
            found.append([])
        elif found[-1] or not re.match(r"[A-Z_]+=", word):
            found[-1].append(word)
    return [words for words in found if words]


def hazards(text):
    """What could take a command beyond loopback or its own folder. Such a one is never run."""
    found = [address for address in _ADDRESS.findall(text) if address not in DEFAULTS.values()]
    for program, *arguments in invocations(text):
        if (
            program not in PROGRAMS
            or (arguments[:1] == ["serve"] and not re.fullmatch(r"eqclass serve [^&;|]*&", text))
            or (program == "helm" and arguments[0] != "template")
            or (program == "curl" and not any(each in text for each in DEFAULTS.values()))
            or (program == "kube-scheduler" and "--secure-port 0" not in text)
            or (program == "rm" and any("/" in each for each in arguments))
        ):
            found.append(program)
    return found


class Shell:
    def __init__(self, directory, addresses=None):
        self.directory = directory
        self.addresses = addresses
        """Of the server that was started last."""
        self.jobs = []
        folders = (Path(sys.executable).parent, tool("kubectl").parent, tool("helm").parent)
        # Nothing else is inherited, so that no command finds the developer's own cluster.
        self._env = {
            "PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]]),
            "HOME": str(directory),
            "KUBECONFIG": str(directory / "kubeconfig"),
        }

    def run(self, text):
        """Returns the exit code and all output. A job that ends in `&` is left running."""
        assert not hazards(text), f"change the command, or list its block in not_run.py: {text}"
        if text.endswith("&"):
            self._start(text.removesuffix("&"))
            return 0, ""
        text = text.replace("curl -s ", "curl -sS --fail-with-body ")
        if not _SOURCE.search(text):
            text = _ASKS_SERVER.sub(rf"\g<0> --admin={DEFAULTS['admin']}", text)
        done = subprocess.run(
            self._bash(text), stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=180
        )
        return done.returncode, done.stdout + done.stderr

    def with_real_ports(self, text):
        for name, default in DEFAULTS.items():
            text = text.replace(default, self.addresses[name])
        return text

    def close(self):
        for job in self.jobs:
            job.kill()

    def _start(self, text):
        if serves := text.startswith("eqclass serve"):
            self.addresses = {name: f"127.0.0.1:{free_port()}" for name in DEFAULTS}
            text += " ".join(f"--{name} {address}" for name, address in DEFAULTS.items())
        log = self.directory / f"job-{len(self.jobs)}.log"
        self.jobs.append(Process(self._bash(f"exec {text}"), log, f"http://{self.addresses['listen']}"))
        self.jobs[-1].start(wait=serves)

    def _bash(self, text):
        variables = [f"{name}={value}" for name, value in self._env.items()]
        script = f"cd {shlex.quote(str(self.directory))} || exit\n{self.with_real_ports(text)}"
        return ["env", "-i", *variables, "bash", "--norc", "-o", "pipefail", "-c", script]
