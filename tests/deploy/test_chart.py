import tomllib

import pytest
import yaml

from devkit import builders as b
from devkit import wait_for
from devkit.chart import CHART, HelmError, helm, render
from extender.cli.diagnosis.rights import Use, needed_rights
from extender.cli.scheduler_config import Mode, scheduler_config
from extender.manifests.scheduler_setup import read_scheduler_setup
from tests.driver import read_config

EVERYTHING = {
    "mode": "assist",
    "bind": True,
    "preempt": True,
    "listenHost": "[::]",
    "scheduler": {"percentageOfNodesToScore": 20, "extraArgs": ["--v=2"], "image": {"tag": "v1.34.3"}},
    "eqclass": {
        "config": {"cache": {"maxClasses": 2_000_000}},
        "extraArgs": ["--audit", "0.01"],
        "extraVolumeMounts": [{"name": "ca", "mountPath": "/ca"}],
    },
    "admin": {"tokenSecret": "mine", "tlsSecret": "tls"},
    "rbac": {"owners": [{"apiGroups": ["example.com"], "resources": ["flocks"]}], "separateAccount": False},
    "imagePullSecrets": [{"name": "pull"}],
    "podAnnotations": {"note": 'a: "b"\n- c'},
    "podLabels": {"tier": "1"},
    "nodeSelector": {"pool": "system"},
    "tolerations": [{"operator": "Exists"}],
    "affinity": {"podAntiAffinity": {}},
    "extraVolumes": [{"name": "ca", "configMap": {"name": "ca"}}],
}


@pytest.mark.parametrize(
    "values", [{}, EVERYTHING, {"failOpen": True}], ids=["defaults", "everything", "open"]
)
def test_the_api_server_accepts_every_object_and_the_pod_as_restricted(cluster, values, tmp_path):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    cluster.api.create(b.namespace("strict", labels=labels))
    objects = render(values, namespace="strict")
    template = objects["Deployment", "eqclass"]["spec"]["template"]
    pod = {"apiVersion": "v1", "kind": "Pod", **template}
    pod["metadata"] = template["metadata"] | {"name": "replica", "namespace": "strict"}

    for obj in [*objects.values(), pod]:
        path = cluster.api.path(obj["kind"], namespace=obj["metadata"].get("namespace"))
        cluster.api.request("POST", f"{path}?dryRun=All&fieldValidation=Strict", obj)

    for selector in (
        objects["Service", "eqclass"]["spec"]["selector"],
        objects["PodDisruptionBudget", "eqclass"]["spec"]["selector"]["matchLabels"],
    ):
        assert selector.items() <= pod["metadata"]["labels"].items()
    (tmp_path / "config").write_text(objects["ConfigMap", "eqclass"]["data"]["eqclass.yaml"])
    assert read_config(tmp_path / "config").cache.max_classes == (2_000_000 if values is EVERYTHING else 1024)


def test_an_upgrade_keeps_the_token_and_uninstalling_leaves_nothing(cluster, release):
    def token_and_checksum():
        annotations = release.get("Deployment")["spec"]["template"]["metadata"]["annotations"]
        return release.secret("eqclass-admin")["token"], annotations["checksum/scheduler-config"]

    def flow_schema_of(account, path):
        kubeconfig = yaml.safe_load(cluster.service_account_kubeconfig(account, "default").read_text())
        http = cluster.https({"Authorization": f"Bearer {kubeconfig['users'][0]['user']['token']}"})
        return http.request("GET", cluster.api.url + path).headers["X-Kubernetes-PF-FlowSchema-UID"]

    # In kube-system, a built-in FlowSchema would already see to the Lease.
    release.namespace = "default"
    release.install({})
    token, checksum = token_and_checksum()
    release.install({"bind": False})
    assert token_and_checksum()[0] == token
    assert token_and_checksum()[1] != checksum

    lease = cluster.api.path("Lease", "eqclass", "default")
    for schema, path in ("eqclass", "/api/v1/nodes"), ("eqclass-leader-election", lease):
        uid = release.get("FlowSchema", f"{schema}.default")["metadata"]["uid"]
        for account in ("eqclass", "eqclass-scheduler"):
            wait_for(lambda account=account, path=path, uid=uid: flow_schema_of(account, path) == uid)

    release.uninstall()
    kinds = {kind for kind, _ in render()}
    assert [
        each for kind in kinds for each in cluster.api.list(kind, labels="app.kubernetes.io/instance=eqclass")
    ] == []


def test_releases_of_one_name_share_no_object_and_each_binds_its_own_role():
    seen = []
    for namespace in ("kube-system", "a", "b"):
        objects = render({"schedulingGate": True}, namespace=namespace)
        seen += [(*key, obj["metadata"].get("namespace")) for key, obj in objects.items()]
        (role,) = (name for kind, name in objects if kind == "ClusterRole")
        assert objects["ClusterRoleBinding", role]["roleRef"]["name"] == role
    assert len(seen) == len(set(seen))


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ({}, {"mode": Mode.PLACE}),
        ({"bind": True, "allFilters": True}, {"mode": Mode.PLACE, "bind": True, "all_filters": True}),
        ({"mode": "assist"}, {"mode": Mode.ASSIST}),
        ({"bind": False, "failOpen": True}, {"mode": Mode.PLACE, "bind": False, "fail_open": True}),
        ({"scheduler": {"percentageOfNodesToScore": 10}}, {"mode": Mode.PLACE, "window": 500}),
    ],
)
def test_the_scheduler_gets_what_scheduler_config_prints(values, options, capsys):
    scheduler_config(url="http://127.0.0.1:8888", scheduler_name="eqclass", **options)
    printed = yaml.safe_load(capsys.readouterr().out)
    printed["leaderElection"]["resourceNamespace"] = "kube-system"
    assert yaml.safe_load(render(values)["ConfigMap", "eqclass"]["data"]["scheduler.yaml"]) == printed


def test_the_profile_reaches_the_file_that_both_read(tmp_path):
    packing = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    profile = {
        "pluginConfig": [packing],
        "plugins": {"score": {"enabled": [{"name": "ImageLocality", "weight": 9}]}},
    }
    objects = render({"scheduler": {"profile": profile}})
    (tmp_path / "file").write_text(objects["ConfigMap", "eqclass"]["data"]["scheduler.yaml"])
    read = read_scheduler_setup(tmp_path / "file").profiles["eqclass"]
    assert (read.strategy.type, dict(read.weights)["ImageLocality"]) == ("MostAllocated", 9)


@pytest.mark.parametrize("values", [{}, {"bind": False}, {"bind": False, "batch": False}, {"preempt": False}])
def test_the_role_grants_exactly_the_rights_that_doctor_checks(values):
    objects = render(values)
    granted = {
        (verb, group, resource, name)
        for kind in ("ClusterRole", "Role")
        for rule in objects[kind, "eqclass"]["rules"]
        for verb in rule["verbs"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for name in rule.get("resourceNames", [""])
    }
    needed = needed_rights(Use(**{"bind": True} | values, lease=("kube-system", "eqclass")))
    assert granted == {(right.verb, right.group, right.resource, right.name) for right in needed}
    assert (("create", "", "pods/eviction", "") in granted) != ("preempt" in values)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"mode": "both"}, "mode"),
        ({"replica": 3}, "replica"),
        ({"schedulerName": "My Scheduler"}, "schedulerName"),
        ({"schedulerName": "default-scheduler"}, "runs a second scheduler"),
        ({"schedulerName": "kube-scheduler"}, "runs a second scheduler"),
        ({"mode": "assist", "allFilters": True}, "allFilters needs mode: place"),
        ({"failOpen": True, "schedulingGate": True}, "only eqclass removes the gate"),
        (
            {"eqclass": {"config": {"scoring": {"strategy": "MostAllocated"}}}},
            "move them to scheduler.profile",
        ),
        ({"failOpen": True, "allFilters": True}, "failOpen needs"),
        ({"failOpen": True, "eqclass": {"config": {"checks": [{"name": "a"}]}}}, "eqclass.config.checks"),
        ({"rbac": {"owners": [{"apiGroups": [""], "resources": ["*"]}]}}, "owners"),
    ],
)
def test_bad_values_are_refused_by_name(values, named):
    with pytest.raises(HelmError, match=named):
        render(values)


@pytest.mark.parametrize(("given", "missing"), [("scheduler", "eqclass"), ("eqclass", "scheduler")])
def test_both_images_are_required(given, missing):
    with pytest.raises(HelmError, match=f"set {missing}.image.repository"):
        helm("template", CHART, f"--set={given}.image.repository=some")


def test_the_default_image_tag_is_this_version():
    project = tomllib.loads((CHART.parents[1] / "pyproject.toml").read_text())["project"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == project["version"]
