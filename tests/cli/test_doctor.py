import itertools
import json

import pytest
import yaml

from devkit import builders as b
from devkit import free_port
from devkit import scheduler_config as generated
from devkit.chart import role_kubeconfig
from extender.cli.scheduler_config import Mode, Syntax, scheduler_config

URL = "http://127.0.0.1:8888"
HTTPS = "https://127.0.0.1:8888"
OTHER = {"urlPrefix": "http://127.0.0.1:9000", "filterVerb": "filter"}


def off(*names):
    return {"disabled": [{"name": name} for name in names]}


@pytest.fixture
def printed(capsys):
    def config(mode="place", url=URL, **options):
        scheduler_config(Mode(mode), url, output=Syntax.JSON, **options)
        return json.loads(capsys.readouterr().out)

    return config


@pytest.fixture
def saved(tmp_path):
    def save(config):
        (tmp_path / "scheduler.yaml").write_text(
            config if isinstance(config, str) else yaml.safe_dump(config)
        )
        return ["--scheduler-config", tmp_path / "scheduler.yaml"]

    return save


@pytest.fixture
def findings(eqclass):
    def run(*flags):
        outcome = eqclass("doctor", *flags, "-o", "json")
        report = json.loads(outcome.out)
        failed = any(each["severity"] == "error" for each in report["findings"])
        assert (outcome.code, report["passed"]) == (int(failed), not failed)
        return {f"{each['severity']} {each['check']}": each for each in report["findings"]}

    return run


def test_whatever_scheduler_config_prints_passes(printed, saved, findings):
    modes = [{"mode": "assist"}, {"mode": "place"}, {"mode": "place", "all_filters": True}]
    modes.append({"mode": "place", "fail_open": True})
    extras = [
        {},
        {"bind": True, "window": 500},
        {"bind": False},
        {"scheduler_name": "second"},
        {"url": f"{HTTPS}/"},
    ]
    extras.append({"url": HTTPS, "tls_ca": "ca.crt", "tls_cert": "tls.crt", "tls_key": "tls.key"})
    for mode, extra in itertools.product(modes, extras):
        assert findings("--offline", *saved(printed(**mode, **extra))) == {}


@pytest.mark.parametrize(
    ("mode", "change", "expected"),
    [
        ("place", {"ignorable": True}, "error ignorable"),
        ("assist", {"ignorable": True}, "warning ignorable"),
        ("place", {"nodeCacheCapable": None}, "error not-node-cache-capable"),
        ("assist", {"preemptVerb": ""}, "error no-preempt-verb"),
        ("assist", {"filterVerb": "predicates"}, "error wrong-verb"),
        ("place", {"managedResources": [{"name": "example.com/gpu"}]}, "error managed-resources"),
        ("place", {"urlPrefix": "127.0.0.1:8888"}, "error bad-url"),
        ("place", {"enableHTTPS": True}, "error tls-unused"),
        ("place", {"urlPrefix": HTTPS, "enableHTTPS": True}, "error tls-unverified"),
        ("place", {"urlPrefix": HTTPS, "tlsConfig": {"insecure": True}}, "error tls-unverified"),
        ("place", {"urlPrefix": HTTPS, "enableHTTPS": True, "tlsConfig": {"caFile": "ca"}}, None),
        ("place", {"httpTimeout": None}, "warning timeout"),
        ("place", {"httpTimeout": "900ms"}, "warning timeout"),
        ("place", {"httpTimeout": "10"}, "error timeout"),
        ("place", {"httpTimeout": "1m0.5s"}, None),
    ],
)
def test_a_mistake_in_the_extenders_entry(printed, saved, findings, mode, change, expected):
    config = printed(mode)
    config["extenders"][0] |= change
    assert list(findings("--offline", *saved(config))) == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("mode", "plugins", "expected"),
    [
        ("assist", {"filter": off("NodePorts")}, ["error filters-off"]),
        (
            "assist",
            {"multiPoint": off("NodePorts"), "filter": {"enabled": [{"name": "NodePorts"}]}},
            ["error pre-filter-off"],
        ),
        ("assist", {"multiPoint": off("NodePorts") | {"enabled": [{"name": "NodePorts"}]}}, []),
        ("assist", {"score": off("*")}, []),
        ("place", {"filter": off("VolumeBinding")}, ["error volume-filters-off"]),
        (
            "place",
            {"filter": off("*")},
            ["error volume-filters-off", "error preemption-without-filters", "warning filters-off"],
        ),
        ("place", {"filter": off("InterPodAffinity")}, ["warning filters-off"]),
    ],
)
def test_a_mistake_in_any_profile(printed, saved, findings, mode, plugins, expected):
    config = printed(mode)
    config["profiles"].append(
        {"schedulerName": "b", "plugins": config["profiles"][0].get("plugins", {}) | plugins}
    )
    found = findings("--offline", *saved(config))
    assert list(found) == expected
    assert all("Profile 'b'" in each["cause"] for each in found.values())


def test_what_an_earlier_config_loses(saved, findings):
    earlier = generated("earlier-place", URL)
    assert list(findings("--offline", *saved(earlier))) == ["warning earlier-config"]

    earlier["extenders"][0]["filterVerb"] = "filter"
    assert list(findings("--offline", *saved(earlier))) == ["error filters-off"]


def test_failing_open_needs_the_schedulers_own_filters(printed, saved, findings):
    config = printed(all_filters=True) | {"extenders": printed(fail_open=True)["extenders"]}
    assert list(findings("--offline", *saved(config))) == ["error ignorable"]


def test_what_eqclass_does_not_reproduce(printed, saved, findings):
    config = printed()
    config["profiles"][0]["plugins"] = {"permit": {"enabled": [{"name": "Coscheduling"}]}}
    found = findings("--offline", *saved(config))
    assert list(found) == ["warning not-reproduced"]
    assert "'Coscheduling' (permit)" in found["warning not-reproduced"]["cause"]


@pytest.mark.parametrize(
    ("name", "change", "flags", "expected"),
    [
        ("second", {"clientConnection": None}, [], ["error client-rate-limit"]),
        ("second", {"clientConnection": {"qps": -1}}, [], []),
        ("second", {"leaderElection": {}}, [], ["error default-lease"]),
        ("second", {"leaderElection": {"leaderElect": False}}, [], []),
        ("second", {}, ["--lease", "kube-system/second"], []),
        ("second", {}, ["--lease", "kube-system/kube-scheduler"], ["error wrong-lease"]),
        ("default-scheduler", {"leaderElection": {"resourceName": "own"}}, [], ["warning default-name"]),
        ("second", {"extenders": []}, [], ["error no-extender"]),
    ],
)
def test_a_mistake_outside_the_profiles(printed, saved, findings, name, change, flags, expected):
    assert list(findings("--offline", *saved(printed(scheduler_name=name) | change), *flags)) == expected


def test_eqclass_is_found_among_other_extenders(printed, saved, findings, eqclass):
    config = printed()
    config["extenders"].insert(0, OTHER)
    assert list(findings("--offline", *saved(config))) == ["warning other-extender"]

    config = printed("assist", "http://eqclass")
    config["extenders"].insert(0, OTHER)
    assert "give --url" in eqclass("doctor", "--offline", *saved(config)).err
    assert list(findings("--offline", *saved(config), "--url", "http://eqclass/")) == []


def test_text_gives_cause_and_fix_and_strict_fails_on_a_warning(printed, saved, eqclass):
    config = printed()
    config["profiles"] = [
        {"schedulerName": "\x1b[2J", "plugins": {"multiPoint": off("InterPodAffinity"), "score": off("*")}},
        *config["profiles"],
    ]
    outcome = eqclass("doctor", "--offline", *saved(config))
    assert outcome.code == 0
    assert outcome.out.startswith("warning: earlier-config\n  Profile '\\x1b[2J' turns off")
    assert "\n  Fix: Write the config anew" in outcome.out
    assert outcome.out.endswith("Checked scheduler-config: 0 error(s), 1 warning(s).\n")
    assert eqclass("doctor", "--offline", "--strict", *saved(config)).code == 1


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("", "found 0 documents"),
        ("a: [", "line 2"),
        ("- 1", "kind: expected KubeSchedulerConfiguration"),
        ("{apiVersion: v1, kind: ConfigMap}", "not 'ConfigMap'"),
    ],
)
def test_a_file_that_is_no_scheduler_config_is_bad_input(eqclass, saved, text, named):
    outcome = eqclass("doctor", "--offline", *saved(text))
    assert (outcome.code, outcome.out) == (2, "")
    assert named in outcome.err


def test_the_charts_role_passes_for_its_own_flags_only_and_nothing_is_written(
    control_plane, findings, printed, saved
):
    lease = ["--lease", "kube-system/kube-scheduler"]
    less = [*lease, "--no-batch", "--no-preempt"]
    kubeconfig = ["--kubeconfig", role_kubeconfig(control_plane, less, ["--no-bind"])]
    control_plane.audit()

    assert findings(*kubeconfig, *less, *saved(printed(bind=False))) == {}
    by_default = findings(*kubeconfig)
    assert list(by_default) == ["warning no-scheduler-config", "warning missing-rights"]
    for flags, lacking in (
        (["--preempt"], "create pods/eviction."),
        (saved(printed(bind=True)), "create pods/binding."),
        (["--lease", "kube-system/other"], "get leases.coordination.k8s.io kube-system/other."),
    ):
        assert f"may not {lacking}" in findings(*kubeconfig, *flags)["error missing-rights"]["cause"]
    assert {event["objectRef"]["resource"] for event in control_plane.audit()} == {"selfsubjectaccessreviews"}


def test_a_shadow_needs_no_right_to_write(control_plane, eqclass):
    control_plane.api.create(b.resource("v1", "ServiceAccount", "doctor-nobody", "default"))
    kubeconfig = ["--kubeconfig", control_plane.service_account_kubeconfig("doctor-nobody")]
    serving, shadowing = eqclass("doctor", *kubeconfig), eqclass("doctor", *kubeconfig, "--shadow")
    assert serving.code == shadowing.code == 1
    assert "patch pods" in serving.out
    assert "patch" not in shadowing.out
    assert "warning: missing-rights" in shadowing.out


def test_credentials_that_do_not_work(control_plane, findings, tmp_path):
    rejected = control_plane.write_kubeconfig("s3cret")
    found = findings("--no-batch", "--kubeconfig", rejected)
    assert list(found) == ["error credentials-rejected"]
    assert "s3cret" not in str(found)

    rejected.write_text(
        rejected.read_text().replace(control_plane.api.url, f"https://127.0.0.1:{free_port()}")
    )
    assert list(findings("--no-batch", "--kubeconfig", rejected)) == ["error api-unreachable"]
    assert list(findings("--no-batch", "--kubeconfig", tmp_path / "absent")) == ["error no-credentials"]
