"""The engine, given the profiles as a user would write them, beside the scheduler that ran them."""

from collections.abc import Iterator

import msgspec
import yaml

from extender.manifests.documents import Document
from extender.manifests.scheduler_file import parse_scheduler_file
from extender.manifests.scheduler_setup import scheduler_setup
from extender.model.profile import Profile, SchedulerSetup
from tests.conformance import scores
from tests.conformance.history import History, replay
from tests.conformance.mirror import creatable
from tests.driver import World
from tests.reference.random_profiles import FILTERING, SCORING, SELECTING


def read_setup(profiles: dict[str, dict], extenders=()) -> SchedulerSetup:
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{"schedulerName": name, **each} for name, each in profiles.items()],
        "extenders": list(extenders),
    }
    return scheduler_setup(parse_scheduler_file(Document(config, "test")))


def new_world(forgotten: str = "") -> World:
    """`forgotten` is a field of Profile that keeps its default, whatever the profiles say."""
    setup = read_setup(FILTERING | SCORING)
    for name, each in setup.profiles.items() if forgotten else ():
        setup.profiles[name] = msgspec.structs.replace(each, **{forgotten: getattr(Profile(), forgotten)})
    return World(*SELECTING, scheduler=setup)


def filter_differences(history: History, forgotten: str = "") -> Iterator[str]:
    for position, ours in replay(history, new_world(forgotten)):
        pod, theirs = history[position]
        if ours != theirs:
            answers = msgspec.to_builtins({"engine": ours, "kube-scheduler": theirs})
            yield yaml.safe_dump_all([creatable(pod), answers], default_flow_style=None, width=110)


def score_differences(history: scores.ScoreHistory, forgotten: str = "") -> Iterator[str]:
    return (
        each.describe() for each in scores.compare(history, new_world(forgotten)) if each.ours != each.theirs
    )
