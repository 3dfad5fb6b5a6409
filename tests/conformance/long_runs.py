"""The comparisons at length. Each prints its figures and returns its number of mismatches."""

import itertools
import json
import operator
import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial

from tests.conformance import profiles, scores, volumes
from tests.conformance.history import Asked, mismatches, record
from tests.conformance.oracle import Answer, Oracle
from tests.conformance.rig import STRATEGIES
from tests.conformance.shrink import describe_mismatch
from tests.conformance.storage import record_storage, replay_storage
from tests.conformance.versions import ReferenceFor, following, with_sidecar_ports
from tests.driver import World
from tests.reference import Generator
from tests.reference.random_profiles import ProfileGenerator, ProfileScoringGenerator
from tests.reference.random_scoring import ScoringGenerator
from tests.reference.random_volumes import VolumeGenerator

PODS_PER_CLUSTER = 100


def run_filters(oracle: Oracle, pod_count: int, first_seed: int) -> int:
    verdicts, wrong, by_ports = Counter[str](), Counter[str](), 0
    shapes = set()
    for seed, count in _clusters(pod_count, first_seed):
        history = record(oracle, Generator(seed), count)
        current = with_sidecar_ports(history, oracle.version)
        by_ports += sum(map(operator.ne, history, current))
        subjects = [
            ("reference", partial(ReferenceFor, oracle.version), history),
            ("engine", lambda: following(oracle.version, World()), current),
        ]
        for name, new_subject, expected in subjects:
            positions = mismatches(expected, new_subject())
            if positions and not wrong[name]:
                print(f"The {name} is wrong on seed {seed}. Shrinking...", flush=True)
                print(describe_mismatch(expected, positions[0], new_subject, oracle), flush=True)
            wrong[name] += len(positions)
        for pod, answer in (step for step in history if isinstance(step, Asked)):
            metadata = pod["metadata"]
            shapes.add(json.dumps([metadata["namespace"], metadata.get("labels"), pod["spec"]]))
            verdicts.update(_first_reasons(answer))
    _print_counts(f"{len(shapes)} distinct pods, {verdicts.total()} node verdicts", verdicts)
    print(f"Pods that differ only by the host ports of sidecars: {by_ports}")
    print(f"Mismatches: engine {wrong['engine']}, reference {wrong['reference']}")
    return wrong.total()


def run_volumes(oracle: Oracle, pod_count: int, first_seed: int) -> int:
    exact, one_sided, wrong, known_pods = Counter[str](), Counter[str](), 0, 0
    for seed, count in _clusters(pod_count, first_seed):
        for each in volumes.compare(record(oracle, VolumeGenerator(seed), count), World()):
            if each.wrong_nodes and not wrong:
                print(f"The engine is wrong on seed {seed}.\n{each.describe()}", flush=True)
            wrong += bool(each.wrong_nodes)
            known_pods += each.known
            if each.known:
                exact.update(_first_reasons(each.asked.answer))
                continue
            for node, theirs in each.asked.answer.items():
                scheduler, engine = ("refuses" if why else "passes" for why in (theirs, each.ours[node]))
                one_sided[f"the scheduler {scheduler}, the engine {engine}"] += 1
    _print_counts(f"{known_pods} pods that must agree exactly, {exact.total()} node verdicts", exact)
    _print_counts(f"{pod_count - known_pods} other pods, {one_sided.total()} node verdicts", one_sided)
    print(f"Mismatches: {wrong}")
    return wrong


def run_storage(oracle: Oracle, pod_count: int, first_seed: int) -> int:
    reasons, wrong, batched = Counter[str](), 0, 0
    for seed, count in _clusters(pod_count, first_seed):
        for each in replay_storage(record_storage(oracle, seed, rounds=5, pods=-(-count // 5))):
            if each.is_wrong and not wrong:
                print(f"The engine is wrong on seed {seed}.\n{each.describe()}", flush=True)
            wrong += each.is_wrong
            batched += each.batched
            reasons.update(_first_reasons(each.asked.answer))
    _print_counts(
        f"{batched} pods that a batch may bind, {reasons.total()} node verdicts of all pods", reasons
    )
    print(f"Mismatches: {wrong}")
    return wrong


def run_scores(oracle: Oracle, pod_count: int, first_seed: int) -> int:
    ranked, wrong, compared = Counter[str](), Counter[str](), 0
    for seed, count in _clusters(pod_count, first_seed):
        strategy = STRATEGIES[seed % len(STRATEGIES)]
        history = scores.record(oracle, ScoringGenerator(seed), count, strategy)
        for each in scores.compare(history, following(oracle.version, scores.world_for(strategy))):
            scorer = strategy if each.plugin == "NodeResourcesFit" else each.plugin
            compared += len(each.theirs)
            ranked[scorer] += each.ranks_nodes
            if each.ours == each.theirs:
                continue
            if not wrong[scorer]:
                print(f"{scorer} is wrong on seed {seed}.\n{each.describe()}", flush=True)
            wrong[scorer] += 1
    _print_counts(f"{compared} scores. Pods for which a scorer told the nodes apart", ranked)
    print(f"Mismatches: {wrong.total()}", *(f"{scorer} {count}" for scorer, count in wrong.items()))
    return wrong.total()


def run_profiles(oracle: Oracle, pod_count: int, first_seed: int) -> int:
    """So many pods through the filters, and as many through the scorers."""
    verdicts, ranked, compared, wrong = Counter[str](), Counter[str](), 0, 0
    for seed, count in _clusters(pod_count, first_seed):
        filtered = record(oracle, ProfileGenerator(seed), count)
        scored = scores.record(oracle, ProfileScoringGenerator(seed), count)
        for pod, answer in (step for step in filtered if isinstance(step, Asked)):
            verdicts[pod["spec"]["schedulerName"]] += len(answer)
        for each in scores.compare(scored, profiles.new_world()):
            compared += len(each.theirs)
            ranked[each.pod["spec"]["schedulerName"]] += each.ranks_nodes
        differences = [*profiles.filter_differences(filtered), *profiles.score_differences(scored)]
        if differences and not wrong:
            print(f"The engine is wrong on seed {seed}.\n{differences[0]}", flush=True)
        wrong += len(differences)
    _print_counts(f"{verdicts.total()} node verdicts", verdicts)
    _print_counts(f"{compared} scores. Times that a scorer told the nodes apart", ranked)
    print(f"Mismatches: {wrong}")
    return wrong


def _clusters(pod_count: int, first_seed: int) -> Iterator[tuple[int, int]]:
    """Each cluster's seed and number of pods."""
    for seed, done in zip(itertools.count(first_seed), range(0, pod_count, PODS_PER_CLUSTER)):
        if done and done % 1000 == 0:
            print(f"{done} of {pod_count} pods", file=sys.stderr)
        yield seed, min(PODS_PER_CLUSTER, pod_count - done)


def _first_reasons(answer: Answer) -> list[str]:
    return [why[0] if why else "(fits)" for why in answer.values()]


def _print_counts(title: str, counts: Counter[str]) -> None:
    if counts:
        print(f"{title}:", *(f"{count:8} {what}" for what, count in counts.most_common()), sep="\n")
