"""A first-time user's likely mistakes are answered with the way out."""

from devkit import free_port


def test_a_question_with_no_server_names_the_other_sources(eqclass, monkeypatch):
    nobody = f"127.0.0.1:{free_port()}"
    monkeypatch.setattr("extender.cli.sources.DEFAULT_ADMIN", nobody)
    by_default, by_flag = eqclass("explain"), eqclass("explain", "--admin", nobody)
    assert by_default.code == by_flag.code == 1
    assert "--kubeconfig" in by_default.err
    assert "--kubeconfig" not in by_flag.err


def test_a_pods_name_after_the_snapshot_files(eqclass, snapshot):
    outcome = eqclass("explain", "--snapshot", *snapshot, "waiting")
    assert outcome.code == 2
    assert "write it before --snapshot" in outcome.err
    assert eqclass("explain", "waiting", "--snapshot", *snapshot).code == 0
