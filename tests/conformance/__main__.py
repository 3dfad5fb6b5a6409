"""The long run behind `make conformance`. Exits with 1 on any mismatch."""

import argparse
import sys
import time

from devkit import DEFAULT_VERSION, PREVIOUS_VERSION, ControlPlane
from tests.conformance.long_runs import run_filters, run_profiles, run_scores, run_storage, run_volumes
from tests.conformance.oracle import Oracle


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.conformance", description=__doc__)
    parser.add_argument("--kubernetes", default=DEFAULT_VERSION, help="a release that conda-forge has")
    parser.add_argument("--pods", type=int, default=0, help="for the filters")
    parser.add_argument("--volume-pods", type=int, default=0, help="for the volume filters")
    parser.add_argument("--scored-pods", type=int, default=0, help="for the scorers")
    parser.add_argument("--profile-pods", type=int, default=0, help="for the settings of a profile")
    parser.add_argument("--seed", type=int, default=0, help="of the first cluster; the others count up")
    arguments = parser.parse_args()
    parts = [
        ("Scores", run_scores, arguments.scored_pods),
        ("Profiles", run_profiles, arguments.profile_pods),
        ("Volumes", run_volumes, arguments.volume_pods),
        ("Storage", run_storage, arguments.volume_pods),
        ("Filters", run_filters, arguments.pods),
    ]
    if not (parts := [(title, run, count) for title, run, count in parts if count > 0]):
        parser.error(
            "give at least one of --pods, --volume-pods, --scored-pods and --profile-pods a positive number"
        )
    if arguments.profile_pods > 0 and arguments.kubernetes == PREVIOUS_VERSION:
        parser.error(
            f"--profile-pods makes no allowance for the host ports of sidecars in {PREVIOUS_VERSION}"
        )
    wrong = 0
    with ControlPlane(arguments.kubernetes) as plane, Oracle(plane) as oracle:
        for title, run, pod_count in parts:
            print(f"== {title}: {pod_count} pods against kube-scheduler v{plane.version}", flush=True)
            started = time.monotonic()
            wrong += run(oracle, pod_count, arguments.seed)
            print(f"Took {time.monotonic() - started:.0f} s\n", flush=True)
    sys.exit(1 if wrong else 0)


if __name__ == "__main__":
    main()
