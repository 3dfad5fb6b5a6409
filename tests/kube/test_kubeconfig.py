"""Kubeconfigs behave as under kubectl, which is asked too where it can show that."""

import asyncio
import json
import os
import pty
import subprocess
import sys
import time
from contextlib import asynccontextmanager, suppress

import pytest

from devkit import wait_for
from devkit.tools import tool
from extender.cli import progress
from extender.kube import credentials, exec_plugin
from extender.kube.client import Client, never
from extender.kube.credentials import Credentials, default_namespace
from extender.kube.proxies import proxy_for
from extender.model.api_server import ApiError
from extender.model.errors import BadInput
from tests.certificates import Certificates
from tests.kube.fakes import exec_user, real_cluster, write_kubeconfig

V1 = "client.authentication.k8s.io/v1"
NOWHERE = {"server": "https://127.0.0.1:1"}


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch):
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)


async def who_am_i(kubeconfig=None):
    async with Client(await Credentials.find(kubeconfig)) as client:
        answer = await client.write("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {}, never)
    return json.loads(answer)["status"]["userInfo"]


def kubectl_is(kubeconfig):
    command = [tool("kubectl"), "--kubeconfig", kubeconfig, "auth", "whoami", "-o", "json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["status"][
        "userInfo"
    ]


def answering(status, before=""):
    """A plugin's source."""
    return f"{before}\nprint({json.dumps({'apiVersion': V1, 'kind': 'ExecCredential', 'status': status})!r})"


async def test_it_acts_as_whom_it_impersonates(control_plane, tmp_path):
    user = {"token": control_plane.token, "as": "jo", "as-uid": "7", "as-groups": ["a", "b"]}
    user["as-user-extra"] = {"example.com/scopes": ["view", "edit"]}
    kubeconfig = write_kubeconfig(tmp_path / "config", real_cluster(control_plane), user)

    identity = await who_am_i(kubeconfig)
    assert (identity["username"], identity["groups"][:2]) == ("jo", ["a", "b"])
    assert identity == kubectl_is(kubeconfig)
    async with Client(await Credentials.find(kubeconfig)) as client:
        with pytest.raises(ApiError, match='User "jo" cannot list'):
            await client.get("/api/v1/nodes", dict)


@pytest.mark.parametrize(
    ("user", "message"), [({"as-groups": ["a"]}, "need `as`"), ({"as": "jo", "as-groups": "a"}, "lists")]
)
async def test_an_impersonation_that_cannot_be_done_is_never_dropped(tmp_path, user, message):
    with pytest.raises(BadInput, match=message):
        await Credentials.find(write_kubeconfig(tmp_path / "config", NOWHERE, user))


async def test_a_plugin_beside_the_kubeconfig_is_told_what_kubectl_tells_it(control_plane, tmp_path, capfd):
    script, told = tmp_path / "bin/login", tmp_path / "told"
    script.parent.mkdir()
    record = "import os, sys; open(os.environ['TOLD'], 'w').write(os.environ['KUBERNETES_EXEC_INFO'])"
    source = answering({"token": control_plane.token}, f"{record}; print('open this link', file=sys.stderr)")
    script.write_text(f"#!{sys.executable}\n{source}")
    script.chmod(0o700)
    plugin = {"apiVersion": V1, "command": "./bin/login", "args": None, "interactiveMode": "Never"}
    plugin |= {"provideClusterInfo": True, "env": [{"name": "TOLD", "value": str(told)}]}
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "ours"}}]
    cluster = real_cluster(control_plane) | {"extensions": extensions}
    kubeconfig = write_kubeconfig(tmp_path / "config", cluster, {"exec": plugin})

    identity, by_us = await who_am_i(kubeconfig), json.loads(told.read_text())
    assert "open this link" in capfd.readouterr().err
    assert by_us["spec"]["cluster"]["config"] == {"audience": "ours"}
    assert (identity, by_us) == (kubectl_is(kubeconfig), json.loads(told.read_text()))


def test_a_plugin_can_ask_on_the_terminal(tmp_path):
    source = answering({"token": "TOKEN"}).replace("')", "'.replace('TOKEN', input()))")
    kubeconfig = write_kubeconfig(tmp_path / "config", NOWHERE, exec_user(source))
    script = (
        "import sys, pathlib, uvloop; from extender.kube.credentials import Credentials\n"
        "print(uvloop.run(Credentials.find(pathlib.Path(sys.argv[1])))._access.headers)"
    )
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal, "rb") as stdin:
        keys.write(b"typed\n")
        printed = subprocess.run([sys.executable, "-c", script, kubeconfig], stdin=stdin, capture_output=True)
    assert b"Bearer typed" in printed.stdout, printed.stderr


@pytest.mark.parametrize(
    ("expiry", "runs"), [(None, 1), ("2999-01-01T00:00:00Z", 1), ("2000-01-01T00:00:00Z", 3)]
)
async def test_a_plugin_is_run_again_only_when_its_answer_expires(tmp_path, monkeypatch, capfd, expiry, runs):
    monkeypatch.setattr(credentials, "REFRESH_SECONDS", 0)
    source = answering({"token": "t", "expirationTimestamp": expiry}, "import os; os.write(2, b'ran ')")
    found = await Credentials.find(write_kubeconfig(tmp_path / "config", NOWHERE, exec_user(source)))
    for _ in range(2):
        assert (await found.current()).headers == (("Authorization", "Bearer t"),)
    assert capfd.readouterr().err.count("ran ") == runs


async def test_a_plugin_may_give_a_certificate(tmp_path):
    files = Certificates(tmp_path)
    files.renew()
    cert, key = (files.client_files()[name].read_text() for name in ("cert_file", "key_file"))

    async def find(key):
        user = exec_user(answering({"clientCertificateData": cert, "clientKeyData": key}))
        return await Credentials.find(write_kubeconfig(tmp_path / "config", NOWHERE, user))

    assert (await (await find(key)).current()).headers == ()
    with pytest.raises(BadInput, match="key values mismatch"):
        await find(files.key.read_text())


@pytest.mark.parametrize(
    ("source", "changes", "message"),
    [
        ("raise SystemExit(3)", {}, "exited with 3"),
        ("print('secret')", {}, "printed no ExecCredential"),
        (answering({}), {}, "neither a token nor a certificate"),
        (answering({"token": "secret"}), {"apiVersion": f"{V1}beta1"}, "answered in"),
        ("", {"command": "./absent", "installHint": "Install it."}, "absent cannot be run: .* Install it."),
        ("", {"interactiveMode": "Always"}, "needs a terminal"),
    ],
)
async def test_a_plugin_that_fails_is_named_with_the_cause(tmp_path, source, changes, message):
    user = {"exec": exec_user(source)["exec"] | changes}
    with pytest.raises(BadInput, match=f"the exec plugin .*{message}") as raised:
        await Credentials.find(write_kubeconfig(tmp_path / "config", NOWHERE, user))
    assert "secret" not in str(raised.value)


async def test_a_plugin_that_hangs_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(exec_plugin, "TIMEOUT_SECONDS", 0.05)
    with pytest.raises(BadInput, match="gave no answer"):
        await Credentials.find(
            write_kubeconfig(tmp_path / "config", NOWHERE, exec_user("import time; time.sleep(30)"))
        )


async def test_a_token_file_comes_before_a_token_and_both_before_a_plugin(control_plane, tmp_path):
    (tmp_path / "token").write_text(control_plane.token + "\n")
    user = {"token": "stale", "tokenFile": "token", **exec_user("raise SystemExit(1)")}
    user["exec"]["interactiveMode"] = "Never"
    kubeconfig = write_kubeconfig(tmp_path / "config", real_cluster(control_plane), user)
    assert await who_am_i(kubeconfig) == kubectl_is(kubeconfig)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_empty_files_are_passed_over(control_plane, tmp_path, monkeypatch, encoding):
    (tmp_path / "empty").touch()
    (tmp_path / "comment").write_text("# nothing yet\n")
    (tmp_path / "real").write_text(control_plane.kubeconfig.read_text(), encoding, newline="\r\n")
    monkeypatch.setenv(
        "KUBECONFIG", os.pathsep.join(str(tmp_path / name) for name in ("empty", "comment", "real"))
    )
    assert ((await who_am_i())["username"], default_namespace()) == ("admin", "default")


@asynccontextmanager
async def tunnel(scheme, port):
    """A proxy that always leads to the local `port`. Yields its URL and the hosts asked for."""
    asked = []

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def serve(reader, writer):
        if scheme == "http":
            asked.append((await reader.readuntil(b"\r\n\r\n")).split()[1].partition(b":")[0].decode())
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n" if port else b"HTTP/1.1 407 Who are you\r\n\r\n")
        else:
            await reader.readexactly((await reader.readexactly(2))[1])
            writer.write(b"\5\0")
            asked.append((await reader.readexactly((await reader.readexactly(5))[4] + 2))[:-2].decode())
            writer.write((b"\5\0" if port else b"\5\2") + b"\0\1" + bytes(6))
        if not port:
            return writer.close()
        answers, server = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, server), copy(answers, writer))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as proxy:
        yield f"{scheme}://jo:secret@127.0.0.1:{proxy.sockets[0].getsockname()[1]}", asked


@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize("setting", ["proxy-url", "HTTPS_PROXY"])
async def test_a_server_is_reached_through_a_proxy(control_plane, tmp_path, monkeypatch, scheme, setting):
    cluster = real_cluster(control_plane) | {"server": "https://api.invalid", "tls-server-name": "127.0.0.1"}
    async with tunnel(scheme, int(control_plane.api_server.url.rpartition(":")[2])) as (url, asked):
        if setting == "proxy-url":
            cluster[setting] = url
        else:
            monkeypatch.setenv(setting, url)
        kubeconfig = write_kubeconfig(tmp_path / "config", cluster, {"token": control_plane.token})
        assert ((await who_am_i(kubeconfig))["username"], asked) == ("admin", ["api.invalid"])

        del cluster["tls-server-name"]
        with pytest.raises(ApiError, match="CERTIFICATE_VERIFY_FAILED"):
            await who_am_i(write_kubeconfig(kubeconfig, cluster, {}))


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_proxy_that_refuses_is_an_api_error_without_its_password(tmp_path, scheme):
    async with tunnel(scheme, None) as (url, _):
        cluster = {"server": "https://api.invalid", "proxy-url": url}
        with pytest.raises(ApiError, match=r"407|SOCKS proxy refused") as raised:
            await who_am_i(write_kubeconfig(tmp_path / "config", cluster, {}))
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("api.example.com", "", False),
        ("api.example.com", "*", True),
        ("api.example.com", "other.com, Example.com", True),
        ("api.example.com", "ample.com,", False),
        ("api.example.com", "*.example.com", True),
        ("example.com", ".example.com", False),
        ("api.example.com:6443", "example.com:6443", True),
        ("api.example.com", "example.com:6443", False),
        ("10.96.0.1", "10.96.0.0/12", True),
        ("10.96.0.1", "10.0.0.0/16", False),
        ("[fd00::1]", "fd00::/8", True),
        ("localhost", "", True),
        ("127.0.0.2", "", True),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(monkeypatch, host, no_proxy, direct):
    monkeypatch.setenv("https_proxy", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert str(proxy_for(f"https://{host}", None)) == ("None" if direct else "http://127.0.0.1:1")
    assert proxy_for(f"https://{host}", "http://127.0.0.1:2").port == 2


def test_progress_leaves_a_login_prompt_on_the_screen(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0.001)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with progress.progress("Reading"):
        assert wait_for(lambda: capsys.readouterr().err, what="the first line") == "Reading..."
        time.sleep(0.05)
        assert capsys.readouterr().err == ""
