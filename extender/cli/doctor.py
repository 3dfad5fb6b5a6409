"""eqclass doctor"""

import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from extender.cli.diagnosis.findings import Finding, warning
from extender.cli.options import Format, FormatOption, split_lease
from extender.cli.output import print_json, printable
from extender.model.errors import BadInput

TEXT_WIDTH = 100
_NO_FILE = warning(
    "no-scheduler-config",
    "Without --scheduler-config, `serve` answers one pod at a time and knows nothing of the profiles.",
    "Give the scheduler's config file to `serve --scheduler-config`, and to this command.",
)


def doctor(
    scheduler_config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The scheduler's config, as given to `serve`.")
    ] = None,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="eqclass's urlPrefix, if that file has several extenders."),
    ] = None,
    kubeconfig: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The credentials to check. Default: as for `serve`.")
    ] = None,
    offline: Annotated[bool, typer.Option("--offline", help="Check only --scheduler-config.")] = False,
    lease: Annotated[str | None, typer.Option(metavar="NAMESPACE/NAME", help="As given to `serve`.")] = None,
    no_batch: Annotated[bool, typer.Option("--no-batch", help="As given to `serve`.")] = False,
    preempt: Annotated[
        bool | None, typer.Option("--preempt/--no-preempt", help="As given to `serve`.")
    ] = None,
    shadow: Annotated[bool, typer.Option("--shadow", help="As given to `serve`.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on warnings too.")] = False,
    output: FormatOption = Format.TEXT,
) -> None:
    """Check credentials, rights and a scheduler config. Changes nothing."""
    if scheduler_config is None and (offline or url is not None):
        raise BadInput(f"{'--offline' if offline else '--url'} needs --scheduler-config")
    if offline and kubeconfig:
        raise BadInput("--offline cannot be combined with --kubeconfig")
    if shadow and (preempt or lease):
        raise BadInput(f"--shadow cannot be combined with {'--preempt' if preempt else '--lease'}")
    lease_name = None if lease is None else split_lease(lease)

    import asyncio

    from extender.cli.diagnosis.access import check_access
    from extender.cli.diagnosis.rights import Use
    from extender.cli.diagnosis.scheduler import check_scheduler, find_eqclass
    from extender.manifests.scheduler_file import parse_scheduler_file, read_scheduler_document

    findings: list[Finding] = []
    checked, binds, batches = [], False, not no_batch
    if scheduler_config is not None:
        config = parse_scheduler_file(read_scheduler_document(scheduler_config))
        entries = find_eqclass(config, url)
        binds = any(each.bind_verb for each in entries)
        batches = batches and any(each.places for each in entries)
        findings += check_scheduler(config, entries, lease_name)
        lease_name = lease_name or config.lease
        checked.append("scheduler-config")
    elif batches and not shadow:
        findings.append(_NO_FILE)
    if not offline:
        findings += asyncio.run(check_access(kubeconfig, Use(binds, batches, preempt, shadow, lease_name)))
        checked.append("access")
    findings.sort(key=lambda finding: finding.severity != "error")

    passed = not any(strict or finding.severity == "error" for finding in findings)
    if output is Format.JSON:
        print_json({"passed": passed, "checked": checked, "findings": [asdict(each) for each in findings]})
    else:
        _print_text(findings, checked)
    raise typer.Exit(0 if passed else 1)


def _print_text(findings: list[Finding], checked: list[str]) -> None:
    for finding in findings:
        print(f"{finding.severity}: {finding.check}")
        for text in (finding.cause, f"Fix: {finding.fix}"):
            lines = textwrap.wrap(printable(text), TEXT_WIDTH, break_long_words=False, break_on_hyphens=False)
            print(*(f"  {line}" for line in lines), sep="\n")
        print()
    errors = sum(finding.severity == "error" for finding in findings)
    print(f"Checked {' and '.join(checked)}: {errors} error(s), {len(findings) - errors} warning(s).")
