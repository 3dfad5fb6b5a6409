"""The YAML in docs/configuration.md is true."""

import re
from pathlib import Path

import msgspec
import yaml

from extender.cli.config_file import read_config
from extender.kube.client import Client
from extender.kube.credentials import Credentials
from extender.kube.lease import LeaseFollower
from extender.kube.live import LiveCluster
from extender.kube.sync import follow_cluster
from extender.model.config import DEFAULT_CONFIG
from extender.model.meta import OwnerReference
from tests import builders as b
from tests.kube.fakes import Recorder, background, eventually

PAGE = Path(__file__).parents[2] / "docs/configuration.md"


def documented(kind):
    blocks = re.findall(r"```yaml\n(.*?)```", PAGE.read_text(), re.DOTALL)
    return next(block for block in blocks if f"\nkind: {kind}\n" in block)


def test_the_config_shown_is_the_default(tmp_path):
    (tmp_path / "config").write_text(documented("Config"))
    assert read_config(tmp_path / "config") == DEFAULT_CONFIG


async def test_the_role_shown_allows_everything_that_eqclass_does(cluster):
    api, name, rbac = cluster.api, "documented", "rbac.authorization.k8s.io"
    grant = {
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
    }
    api.create(b.resource("v1", "ServiceAccount", name, "default"))
    api.create(yaml.safe_load(documented("ClusterRole")) | {"metadata": {"name": name}})
    api.create(b.resource(f"{rbac}/v1", "ClusterRoleBinding", name, **grant))
    owner = msgspec.convert(b.controller_reference(api.create(b.deployment("web", 1))), OwnerReference)
    api.create(b.pod("p"))

    async with Client(await Credentials.find(cluster.service_account_kubeconfig(name))) as client:
        live, sink = LiveCluster(client), Recorder()
        lease = LeaseFollower(client, "kube-system", "kube-scheduler", lambda _: None)
        async with background(follow_cluster(client, sink)), background(lease.run()):
            await eventually(lambda: sink.sync_changes)
            pod = (await live.read_pod("default", "p")).metadata
            await live.nominate(pod, "n1")
            await live.wake(pod, "1")
            await live.bind(pod, "n1")
            await live.evict(pod)
            await live.list_budgets()
            assert await live.read_owner("default", owner)
            await eventually(lambda: sink.named("Pod")["p"].metadata.deletion_timestamp)
    assert 403 not in {code for _, code in client.requests}
