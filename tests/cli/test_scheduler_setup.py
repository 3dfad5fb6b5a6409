"""The reader of the scheduler's config, held to the real kube-scheduler's reading of the same file."""

import json
import re
import subprocess

import msgspec
import pytest
import yaml

from devkit import tool
from extender.manifests.scheduler_file import HEADER
from extender.manifests.scheduler_setup import read_scheduler_setup
from extender.model.errors import BadInput
from extender.model.profile import DEFAULT_WEIGHTS, OtherExtender, Profile, ScoringStrategy

OURS = {"urlPrefix": "http://127.0.0.1:8888", "filterVerb": "place"}
GPU = "example.com/gpu"
ZONE = {"maxSkew": 2, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
POOL = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "pool", "operator": "Exists"}]}]}


def listed(*enabled, off=()):
    plugins = [
        {"name": each} if isinstance(each, str) else {"name": each[0], "weight": each[1]} for each in enabled
    ]
    return {"enabled": plugins, "disabled": [{"name": name} for name in off]}


def with_args(**by_plugin):
    return {"pluginConfig": [{"name": name, "args": args} for name, args in by_plugin.items()]}


def ratio(*shape, **more):
    points = [{"utilization": utilization, "score": score} for utilization, score in shape]
    strategy = {"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": {"shape": points}}
    return {"scoringStrategy": strategy | more}


PLUGINS = {
    "default": {},
    "off": {"multiPoint": listed(off=["TaintToleration", "DefaultPreemption"])},
    "off-at-one-point": {"filter": listed(off=["NodeAffinity"]), "score": listed(off=["ImageLocality"])},
    "listed-again": {
        "multiPoint": listed("TaintToleration", ("ImageLocality", 7)),
        "score": listed("NodeAffinity"),
    },
    "off-and-on": {"multiPoint": listed(("NodeAffinity", 5), off=["NodeAffinity"])},
    "score-wins": {"multiPoint": listed(("ImageLocality", 7)), "score": listed(("ImageLocality", 9))},
    "star-at-one-point": {
        "score": listed(("NodeResourcesFit", 4), off=["*"]),
        "postFilter": listed(off=["*"]),
    },
    "star": {
        "multiPoint": listed("PrioritySort", "DefaultBinder", "TaintToleration", off=["*"]),
        "filter": listed("NodeName"),
    },
}
TUNED = with_args(
    NodeResourcesFit=ratio((0, 0), (100, 10), resources=[{"name": GPU, "weight": 5}, {"name": "cpu"}])
    | {"ignoredResources": ["example.com/a"], "ignoredResourceGroups": ["example.org"]},
    NodeResourcesBalancedAllocation={"resources": [{"name": "cpu"}, {"name": GPU, "weight": 1}]},
    NodeAffinity={"addedAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": POOL}},
    PodTopologySpread={"defaultingType": "List", "defaultConstraints": [ZONE]},
    InterPodAffinity={"hardPodAffinityWeight": 0, "ignorePreferredTermsOfExistingPods": True},
)


@pytest.fixture
def read(tmp_path):
    def setup(**config):
        (tmp_path / "file").write_text(yaml.safe_dump(HEADER | config, sort_keys=False))
        return read_scheduler_setup(tmp_path / "file")

    return setup


@pytest.fixture
def real(control_plane, tmp_path):
    """Builds its profiles, writes its config out and exits."""

    def run(**config):
        connection = {"kubeconfig": str(control_plane.kubeconfig)} | config.get("clientConnection", {})
        (tmp_path / "given").write_text(yaml.safe_dump(HEADER | config | {"clientConnection": connection}))
        files = [f"--config={tmp_path / 'given'}", f"--write-config-to={tmp_path / 'loaded'}"]
        command = [tool("kube-scheduler"), *files, "--secure-port=0", "-v=2", "--logging-format=json"]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    return run


def fields(profile):
    return msgspec.structs.asdict(profile)


def test_plugins_are_merged_as_the_scheduler_merges_them(read, real):
    profiles = [{"schedulerName": name, "plugins": plugins} for name, plugins in PLUGINS.items()]
    log = real(profiles=profiles).stderr.splitlines()
    reported = [json.loads(line)["Plugins"] for line in log if "starts to work with those plugins" in line]

    for ours, theirs in zip(read(profiles=profiles).profiles.values(), reported, strict=True):
        on = {
            point: {each["Name"]: each["Weight"] for each in theirs[point]["Enabled"] or ()}
            for point in theirs
        }
        assert ours.filters == set(on["Filter"]), ours.name
        assert dict(ours.weights) == {
            name: on["Score"][name] for name, _ in DEFAULT_WEIGHTS if name in on["Score"]
        }
        assert ours.preempts == ("DefaultPreemption" in on["PostFilter"])
        assert ours.not_reproduced == ()


def test_defaults_and_arguments_are_those_that_the_scheduler_writes_out(read, real, tmp_path):
    manager = {"urlPrefix": "http://a", "managedResources": [{"name": GPU, "ignoredByScheduler": True}]}
    for extenders, ignored in ([], "example.com/a"), ([manager, OURS], GPU):
        config = {
            "profiles": [{"schedulerName": "plain"}, {"schedulerName": "tuned", **TUNED}],
            "extenders": extenders,
        }
        real(**config).check_returncode()
        ours, theirs = read(**config), read_scheduler_setup(tmp_path / "loaded")
        assert list(map(fields, ours.profiles.values())) == list(map(fields, theirs.profiles.values()))
        assert (ours.lease, ours.qps, ours.burst) == (theirs.lease, theirs.qps, theirs.burst)
        assert ours.profiles["tuned"].ignored_resources == {ignored}

    tuned = ours.profiles["tuned"]
    assert tuned.strategy == ScoringStrategy(
        "RequestedToCapacityRatio", ((GPU, 5), ("cpu", 1)), ((0, 0), (100, 10))
    )
    assert (tuned.balanced_resources, tuned.ignored_resource_groups) == (("cpu", GPU), {"example.org"})
    assert (tuned.default_constraints[0].max_skew, tuned.hard_pod_affinity_weight) == (2, 0)
    assert tuned.added_affinity.required
    assert tuned.ignore_preferred_terms_of_existing_pods
    assert fields(read().profiles["default-scheduler"]) == fields(Profile())


@pytest.mark.parametrize(
    ("profile", "named", "scores"),
    [
        ({"plugins": {"permit": listed("Coscheduling")}}, "'Coscheduling' (permit)", True),
        ({"plugins": {"queueSort": listed("Fifo", off=["*"])}}, "'Fifo' (queueSort)", True),
        ({"plugins": {"bind": listed("Own")}}, "'Own' (bind)", True),
        ({"plugins": {"score": listed("Load")}}, "'Load' (score)", False),
        ({"plugins": {"multiPoint": listed("Numa")}}, "'Numa' (multiPoint)", False),
        ({"plugins": {"multiPoint": listed("Numa"), "score": listed(off=["Numa"])}}, "'Numa'", True),
        (with_args(NodeResourcesFit={"newer": 1}), "'newer' of NodeResourcesFit", False),
        (with_args(DefaultPreemption={"newer": 1}), "'newer' of DefaultPreemption", True),
        (with_args(VolumeBinding={"shape": []}), "'shape' of VolumeBinding", False),
    ],
)
def test_what_eqclass_does_not_reproduce_is_named(read, profile, named, scores):
    (found,) = read(profiles=[profile]).profiles.values()
    (phrase,) = found.not_reproduced
    assert named in phrase
    assert found.scores_reproduced is scores


def test_arguments_of_a_plugin_that_is_off_do_not_count(read):
    profile = with_args(Numa={"a": 1}, NodeAffinity={"b": 1}) | {
        "plugins": {"multiPoint": listed(off=["NodeAffinity"])}
    }
    assert read(profiles=[profile]).profiles["default-scheduler"].not_reproduced == ()


def test_scoring_that_was_left_to_eqclass_has_the_default_weights(read):
    profiles = [{"plugins": {"score": listed(off=["*"])}}]
    assert read(profiles=profiles).profiles["default-scheduler"].weights == ()
    assert read(profiles=profiles, extenders=[OURS]).profiles["default-scheduler"].weights == DEFAULT_WEIGHTS


def test_eqclass_is_told_from_other_extenders(read):
    other = {"urlPrefix": "http://a", "prioritizeVerb": "p", "managedResources": [{"name": GPU}]}
    pair = [OURS | {"ignorable": True, "bindVerb": "bind"}, OURS | {"ignorable": True, "filterVerb": "batch"}]
    setup = read(extenders=[other, *pair])
    assert setup.other_extenders == (OtherExtender("http://a", frozenset([GPU]), has_a_say=True),)
    assert (setup.places, setup.binds, setup.fails_open) == (True, True, True)
    assert setup.profiles["default-scheduler"].not_reproduced == ()
    assert "no `batch` entry" in read(extenders=pair[:1]).profiles["default-scheduler"].not_reproduced[0]

    ignorable = {"urlPrefix": "http://a", "filterVerb": "filter", "ignorable": True}
    assert read(extenders=[ignorable, OURS]).other_extenders[0].has_a_say, "the scheduler calls it last"

    assisting = read(extenders=[other, OURS | {"filterVerb": "filter"}])
    assert (assisting.places, len(assisting.other_extenders)) == (False, 1)
    in_doubt = read(extenders=[OURS, OURS | {"urlPrefix": "http://b"}])
    assert (in_doubt.places, len(in_doubt.other_extenders)) == (False, 2)


def one(profile):
    return {"profiles": [profile]}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"apiVersion": "kubescheduler.config.k8s.io/v1beta3"}, "line 1: apiVersion: expected kubescheduler"),
        ({"extenders": [{"ignorable": "no"}]}, "line 4: extenders[0].ignorable: expected true or false"),
        ({"extenders": [{"bindVerb": "a"}, {"bindVerb": "b"}]}, "line 5: extenders[1].bindVerb: only one"),
        ({"clientConnection": {"qps": "many"}}, "line 4: clientConnection.qps: expected a number"),
        ({"clientConnection": {"qps": float("inf")}}, "line 4: clientConnection.qps: expected a number"),
        ({"profiles": [{"schedulerName": "a"}] * 2}, "profiles[1].schedulerName: 'a' is listed twice"),
        ({"profiles": [{"schedulerName": "a"}, {}]}, "profiles[1].schedulerName: is missing"),
        (one({"plugins": {"multipoint": {}}}), "did you mean multiPoint?"),
        (one({"plugins": {"score": listed("NodeAffinity", "NodeAffinity")}}), "is listed twice"),
        (one(with_args(NodeResourcesFit={"scoringstrategy": {}})), "did you mean scoringStrategy?"),
        (one(with_args(NodeResourcesFit={"scoringStrategy": {"type": "Most"}})), "line 8: profiles[0]."),
        (one(with_args(NodeResourcesFit=ratio((50, 0), (50, 10)))), "utilization must rise"),
        (one(with_args(NodeResourcesFit=ratio((0, 100)))), "score: expected a whole number from 0 to 10"),
        (one(with_args(PodTopologySpread={"defaultConstraints": [ZONE]})), "needs `defaultingType: List`"),
    ],
)
def test_a_file_that_the_scheduler_refuses_is_refused_by_place_and_cause(read, real, config, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        read(**config)
    assert real(**config).returncode == 1


@pytest.mark.parametrize("key", ["resourceName", "resourceNamespace"])
@pytest.mark.parametrize("name", ["My Scheduler", "packer\n", "\x1b[32mpacker", "..", "a" * 254])
def test_a_lease_that_cannot_exist_is_refused_unless_it_is_unused(read, key, name):
    with pytest.raises(BadInput, match=rf"line 4: leaderElection\.{key}: .* is not a lower-case DNS name"):
        read(leaderElection={key: name})
    assert read(leaderElection={key: name, "leaderElect": False}).lease is None
