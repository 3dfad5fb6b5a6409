import json
import os
import shutil

import pytest

from extender.kube import credentials
from extender.kube.client import Client
from extender.kube.credentials import Credentials, default_namespace
from extender.model.api_server import ApiError
from extender.model.errors import BadInput
from tests.kube.fakes import PLUGIN, exec_user, real_cluster, write_kubeconfig


@pytest.fixture(autouse=True)
def no_ambient_credentials(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)


async def read_namespace(client):
    return (await client.get("/api/v1/namespaces/default", dict))["metadata"]["name"]


@pytest.mark.parametrize("source", ["token file", "exec plugin", "service account"])
async def test_a_rejected_token_is_read_again(control_plane, tmp_path, monkeypatch, source):
    token = tmp_path / "token"
    token.write_text("expired")
    kubeconfig = None
    if source == "service account":
        shutil.copy(control_plane.certificate, tmp_path / "ca.crt")
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", control_plane.api_server.url.rpartition(":")[2])
    else:
        user = {"tokenFile": "token"} if source == "token file" else exec_user(PLUGIN, token)
        kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", real_cluster(control_plane), user)

    async with Client(await Credentials.find(kubeconfig)) as client:
        token.write_text(control_plane.token + "\n")
        assert await read_namespace(client) == "default"
    assert client.requests == {("GET", 401): 1, ("GET", 200): 1}


async def test_a_token_is_read_again_in_time_and_kept_if_that_fails(tmp_path, monkeypatch):
    token = tmp_path / "token"
    token.write_text("first")
    cluster = {"server": "https://127.0.0.1:1"}
    found = await Credentials.find(write_kubeconfig(tmp_path / "config", cluster, {"tokenFile": str(token)}))
    first = await found.current()
    token.write_text("second")
    assert (await found.current()).headers == (("Authorization", "Bearer first"),)

    monkeypatch.setattr(credentials, "REFRESH_SECONDS", 0)
    assert (await found.current()).headers == (("Authorization", "Bearer second"),)
    assert (await found.current()).tls is first.tls
    token.unlink()
    assert (await found.current()).headers == (("Authorization", "Bearer second"),)


async def test_a_wrong_token_fails_after_one_request(control_plane):
    async with Client(await Credentials.find(control_plane.write_kubeconfig("wrong"))) as client:
        with pytest.raises(ApiError, match="Unauthorized"):
            await read_namespace(client)
    assert client.requests == {("GET", 401): 1}


async def test_the_server_is_verified_unless_the_kubeconfig_says_not_to(control_plane, tmp_path):
    async def read(**cluster):
        cluster["server"] = control_plane.api_server.url
        kubeconfig = write_kubeconfig(tmp_path / "config", cluster, {"token": control_plane.token})
        async with Client(await Credentials.find(kubeconfig)) as client:
            return await read_namespace(client)

    with pytest.raises(ApiError, match="CERTIFICATE_VERIFY_FAILED"):
        await read()
    assert await read(**{"insecure-skip-tls-verify": True}) == "default"


async def test_sources_are_tried_in_order(tmp_path, monkeypatch):
    def kubeconfig(path, port):
        return write_kubeconfig(path, {"server": f"http://127.0.0.1:{port}"}, {"token": "t"})

    with pytest.raises(BadInput, match="give --kubeconfig or --snapshot"):
        await Credentials.find()
    (tmp_path / ".kube").mkdir()
    kubeconfig(tmp_path / ".kube/config", 1)
    assert (await Credentials.find()).server.endswith(":1")

    paths = [tmp_path / "absent", kubeconfig(tmp_path / "a", 2), kubeconfig(tmp_path / "b", 3)]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, paths)))
    assert (await Credentials.find()).server.endswith(":2")
    assert (await Credentials.find(tmp_path / "b")).server.endswith(":3")


@pytest.mark.parametrize("content", ["", "- a", "a: [", json.dumps({"current-context": "gone"})])
async def test_a_broken_kubeconfig_is_named(tmp_path, content):
    (tmp_path / "broken").write_text(content)
    with pytest.raises(BadInput, match=r"cannot load credentials from .*broken"):
        await Credentials.find(tmp_path / "broken")


async def test_a_context_chooses_the_server_and_the_namespace(tmp_path, monkeypatch):
    assert default_namespace() == "default"
    config = {
        "clusters": [{"name": name, "cluster": {"server": f"http://127.0.0.1:{name}"}} for name in "12"],
        "users": [{"name": "me", "user": {"token": "t"}}],
        "contexts": [
            {"name": "home", "context": {"cluster": "1", "user": "me"}},
            {"name": "work", "context": {"cluster": "2", "user": "me", "namespace": "team"}},
        ],
        "current-context": "home",
    }
    (tmp_path / "config").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    assert ((await Credentials.find()).server[-1], default_namespace()) == ("1", "default")

    # Naming a context means the kubeconfig, even inside a pod.
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    (tmp_path / "token").write_text("t")
    (tmp_path / "namespace").write_text("own\n")
    assert default_namespace() == "own"
    assert ((await Credentials.find(None, "work")).server[-1], default_namespace(None, "work")) == (
        "2",
        "team",
    )
    with pytest.raises(BadInput, match="no context is named 'play'; there are: home, work"):
        await Credentials.find(None, "play")


async def test_a_syntax_error_does_not_quote_the_kubeconfig(tmp_path):
    (tmp_path / "config").write_text("users:\n- user: {token: *secret}")
    with pytest.raises(BadInput, match=r"config: line 2 is not valid YAML$"):
        await Credentials.find(tmp_path / "config")
