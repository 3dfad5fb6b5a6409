"""The command blocks that test_commands.py does not run, by page and first words, each with its reason."""

NOT_RUN = {
    ("README.md", "make setup"): "It is how the tests are run.",
    ("quick-start.md", "make setup"): "It is how the tests are run.",
    ("conformance.md", "make conformance"): "A long run; tests/conformance is the short one.",
    ("faults.md", "make soak"): "A long run; tests/faults and tests/soak are the short ones.",
    ("development.md", ".venv/bin/python -m tests.surface"): "It edits the checkout; see tests/surface.",
    ("invalidation.md", "make setup &&"): "tests/examples/test_inventory.py runs it.",
    ("invalidation.md", "grpcurl"): "Not among our tools; tests/server/test_admin.py tests reflection.",
    ("invalidation.md", "EQCLASS_TOKEN_FILE="): "Needs cluster DNS; see tests/server/test_replicas.py.",
    ("security.md", "eqclass serve --listen :8888"): "Not on loopback; see tests/e2e/test_security.py.",
    ("deployment.md", "helm install"): "Needs a kubelet; see tests/deploy/test_chart.py.",
    ("deployment.md", "kubectl get pods -A"): "tests/deploy/test_scheduling_gate.py runs it.",
    ("deployment.md", "mkdir -p /etc/eqclass"): "Needs a kubeadm node; see tests/deploy/test_kubeadm.py.",
    ("deployment.md", "cd /etc/kubernetes"): "Needs a kubeadm node.",
}


def excuses(page, block):
    return [(name, start) for name, start in NOT_RUN if name == page.name and block[0].text.startswith(start)]
