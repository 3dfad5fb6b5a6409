"""The alerts and the dashboard, evaluated by the real Prometheus on a real /metrics page."""

import itertools
import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from devkit import Process, free_port, start_eqclass, tool, wait_for
from devkit import builders as b
from devkit.chart import CHART

MONITORING = CHART.with_name("monitoring")
RULES = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"][0]["rules"]
ALERTS = {rule["alert"]: rule["expr"] for rule in RULES}
PANELS = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
QUERIES = [
    target["expr"].replace("$job", "healthy").replace("$__rate_interval", "1m")
    for panel in PANELS
    for target in panel["targets"]
]
CONFIG = """
apiVersion: eqclass.extender/v1
kind: Config
rules: [{name: any, cel: "true", reason: never}]
"""

RISING = object()
# What the leader's page must say for each alert to fire. Each gets a job of its own, with a healthy standby.
FAULTS = {
    "EqclassNoReadyLeader": {"eqclass_leading": 0},
    "EqclassAuditMismatch": {"eqclass_audit_mismatches_total": RISING},
    "EqclassSeveralLeaders": {"eqclass_leading": 2},
    "EqclassNoStandby": {"eqclass_synced": 0},
    "EqclassLosingSync": {"eqclass_synced": 0},
    "EqclassWatchLagging": {"eqclass_watch_age_seconds": 12},
    "EqclassSlowAnswers": {'eqclass_verb_duration_seconds_bucket{le="+Inf",verb="place"}': RISING},
    "EqclassBindsNotLanding": {"eqclass_assumed_pods": 5000},
    "EqclassApiDenied": {'eqclass_api_requests_total{code="403",method="GET"}': RISING},
    "EqclassApiErrors": {'eqclass_api_requests_total{code="429",method="GET"}': RISING},
    "EqclassSchedulerRefused": {'eqclass_requests_refused_total{port="listen",reason="host"}': RISING},
    "EqclassRuleFailing": {'eqclass_rule_errors_total{rule="any"}': RISING},
    "EqclassConfigRefused": {"eqclass_config_last_reload_successful": 0},
    "EqclassCredentialsRefused": {"eqclass_credentials_last_reload_successful": 0},
    "EqclassCacheTooSmall": {"eqclass_misses_total": RISING, "eqclass_evicted_classes_total": RISING},
    "EqclassUnknownPodField": {"eqclass_unknown_spec_fields_total": RISING},
}


@pytest.fixture(scope="module")
def page(control_plane):
    config = control_plane.new_file("config.yaml")
    config.write_text(CONFIG)
    with start_eqclass(control_plane, ["--config", config]) as eqclass:
        # So that there is a pod that no batch took.
        call = {"Pod": b.pod("p"), "NodeNames": []}
        eqclass.http.request("POST", f"{eqclass.url}/place", json=call)
        return eqclass.http.request("GET", f"{eqclass.url}/metrics").data.decode()


@pytest.fixture
def targets(page):
    """Serves that page at /JOB/leader and /JOB/standby, with the job's fault."""
    samples = dict(line.rsplit(" ", 1) for line in page.splitlines() if not line.startswith("#"))
    scrapes = defaultdict(lambda: itertools.count(step=10_000))

    class Replica(BaseHTTPRequestHandler):
        def do_GET(self):
            _, job, role = self.path.split("/")
            changes = FAULTS.get(job, {}) if role == "leader" else {"eqclass_leading": 0}
            risen = next(scrapes[self.path])
            lines = (
                f"{key} {risen if value is RISING else value}\n" for key, value in (samples | changes).items()
            )
            self.send_response(200)
            self.end_headers()
            self.wfile.write("".join(lines).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Replica) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def query(targets, tmp_path):
    """Prometheus does not start on a bad rule file."""
    replicas = [
        {"targets": [targets], "labels": {"job": job, "instance": role, "__metrics_path__": f"/{job}/{role}"}}
        for job in ("healthy", *FAULTS)
        for role in ("leader", "standby")
    ]
    config = {
        "rule_files": [str(MONITORING / "alerts.yaml")],
        "scrape_configs": [{"job_name": "all", "scrape_interval": "1s", "static_configs": replicas}],
    }
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={tmp_path / 'config'}", f"--storage.tsdb.path={tmp_path / 'data'}"]
    command = [tool("prometheus"), f"--web.listen-address={address}", *flags]

    def jobs(expression):
        answer = server.http.request("GET", f"{server.url}/api/v1/query", fields={"query": expression}).json()
        assert answer["status"] == "success", (expression, answer)
        return {series["metric"].get("job") for series in answer["data"]["result"]}

    with Process(command, tmp_path / "log", f"http://{address}", ready_path="/-/ready").start() as server:
        yield jobs


def test_every_metric_used_is_exported(page):
    exported = set(re.findall(r"^(?:# TYPE )?(\w+)", page, re.MULTILINE))
    used = set(re.findall(r"\b(?:eqclass|process)_\w+", " ".join([*ALERTS.values(), *QUERIES])))
    assert len(used) > 20
    assert used - exported == set()


def test_each_alert_fires_on_its_fault_and_none_on_a_healthy_pair(query):
    for alert, expression in ALERTS.items():
        if alert != "EqclassAbsent":
            wait_for(lambda alert=alert, expression=expression: alert in query(expression), 60, alert)
    wait_for(lambda: "healthy" in query("sum by (job) (count_over_time(eqclass_synced[5m]) > bool 1) == 2"))
    assert [alert for alert, expression in ALERTS.items() if query(expression) & {"healthy", None}] == []
    assert query(ALERTS["EqclassAbsent"].replace("synced", "synced offset 1h"))
    # A ratio over an idle replica still has a series. Only labels that nothing has used yet have none.
    empty = [each for each in QUERIES if not query(each)]
    assert [each for each in empty if not re.search("requests_refused|gangs|awaiting_check", each)] == []


def test_the_manual_says_what_to_do_about_each_alert():
    manual = (CHART.parents[1] / "docs/operations.md").read_text()
    assert set(re.findall(r"^\| `(Eqclass\w+)`", manual, re.MULTILINE)) == set(ALERTS)
