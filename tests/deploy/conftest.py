import pytest

from tests.deploy.release import Release


@pytest.fixture
def release(cluster, tmp_path):
    cluster.audit()
    installed = Release(cluster, tmp_path)
    yield installed
    for pod in installed.pods:
        pod.delete(gracefully=False)
        print(pod.logs())
    installed.uninstall()
