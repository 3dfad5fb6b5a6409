"""What the scheduler's config keeps `eqclass serve` from doing."""

from collections.abc import Iterator

from extender.model.config import DEFAULT_CONFIG, Config
from extender.model.errors import BadField
from extender.model.profile import Profile, SchedulerSetup
from extender.scheduling.settings import Settings


def check_fail_open(config: Config, scheduler: SchedulerSetup | None) -> None:
    if scheduler is None or not scheduler.fails_open:
        return
    for section in ("rules", "plugins", "delegates", "checks"):
        if getattr(config, section):
            raise BadField(
                (section,),
                "cannot be enforced, since the scheduler's config marks eqclass as ignorable and so places "
                f"pods without it; remove the {section}, or write that config without --fail-open",
            )


def unused_scoring(config: Config, scheduler: SchedulerSetup | None) -> Iterator[str]:
    """A line for the log, if the scheduler's file overrules what the config file says."""
    default = DEFAULT_CONFIG.scoring
    if scheduler is None or (config.scoring.strategy, config.scoring.weights) == (
        default.strategy,
        default.weights,
    ):
        return
    if names := [repr(each.name) for each in scheduler.profiles.values() if each.scores_itself]:
        yield (
            f"scoring.strategy and scoring.weights do not apply to profile {', '.join(names)}: "
            "set them in the scheduler's config, as scoringStrategy and the plugins' weights"
        )


def limits_at_start(settings: Settings) -> Iterator[str]:
    """Each as a line for the log."""
    scheduler = settings.scheduler
    if scheduler is None:
        if settings.batch:
            yield "without --scheduler-config, pods are answered one at a time with the default profile"
        return
    yield from unused_scoring(settings.config, scheduler)
    for name in settings.scheduler_names:
        if name not in scheduler.profiles:
            yield f"--scheduler-config has no profile {name!r}, so its pods are answered one at a time"
    if not scheduler.places:
        return
    for profile in scheduler.profiles.values():
        if profile.not_reproduced:
            yield not_reproduced(profile)
        if unchecked := ", ".join(sorted(profile.unchecked)):
            yield f"profile {profile.name!r} turns off {unchecked}, so eqclass does not check them either"
    for other in scheduler.other_extenders:
        pods = (
            f"pods with {' or '.join(sorted(other.managed_resources))}"
            if other.managed_resources
            else "all pods"
        )
        yield f"the extender at {other.url!r} is asked about {pods}, so they are answered one at a time"


def not_reproduced(profile: Profile) -> str:
    chooser = "" if profile.scores_reproduced else ", and the scheduler chooses their nodes"
    return (
        f"profile {profile.name!r} has what eqclass does not reproduce: {'; '.join(profile.not_reproduced)}. "
        f"Its pods are answered one at a time{chooser}"
    )
