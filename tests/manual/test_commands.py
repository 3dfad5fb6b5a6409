"""The manual's commands work on a real control plane, and print what it shows."""

import re
import shutil
from contextlib import closing

import pytest
import typer.main

from devkit import ControlPlane
from extender.cli.main import app
from tests.manual import scene
from tests.manual.not_run import NOT_RUN, excuses
from tests.manual.pages import OTHER_LANGUAGES, PAGES, ROOT, SHELL, blocks, fences
from tests.manual.shell import Shell, hazards, invocations

# By a part of the command. All others exit with 0.
EXIT_CODES = {
    "typo.yaml": 2,
    "misspelt.yaml": 2,
    "edited.yaml": 1,
    "--replicas 500": 3,
    "--remove-node n0": 3,
    "n0=auto": 3,
}
# Their rows are from another cluster than the scene's.
ONLY_THE_HEADING = ("eqclass gangs",)

RUN = {
    page: commands
    for page in PAGES
    if (commands := [each for block in blocks(page) if not excuses(page, block) for each in block])
}
LEFT_OUT = [each.text for page in PAGES for block in blocks(page) if excuses(page, block) for each in block]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The shell with the `eqclass serve` that most pages take for granted."""
    directory = tmp_path_factory.mktemp("manual")
    # Not the shared one, since the pages leave roles behind.
    with ControlPlane() as plane, closing(Shell(directory)) as shell:
        scene.populate(plane.api)
        scene.write_files(directory, plane)
        shell.run("eqclass serve --config config.yaml &")
        yield shell


def lines(output):
    """Class ids may change between releases."""
    return [line.split() for line in re.sub(r"\b[0-9a-f]{32}\b", "ID", output).strip().splitlines()]


@pytest.mark.parametrize("page", RUN, ids=lambda page: page.name)
def test_a_page_can_be_followed(page, server, tmp_path):
    with closing(Shell(shutil.copytree(server.directory, tmp_path / "home"), server.addresses)) as shell:
        for command in RUN[page]:
            code, output = shell.run(command.text)
            expected = next((each for part, each in EXIT_CODES.items() if part in command.text), 0)
            assert code == expected, f"{command.text}\n{output}"
            if command.output is not None:
                count = 1 if command.text in ONLY_THE_HEADING else None
                assert lines(output)[:count] == lines(command.output)[:count], f"{command.text}\n{output}"
        assert [job.log() for job in shell.jobs if not job.running] == []


def test_the_python_client_example(server, capsys):
    (code,) = [fence.content for fence in fences(ROOT / "docs/api.md") if fence.info == "python"]
    assert set(re.findall(r'Client\("(.*?)"', code)) == {"127.0.0.1:8890"}
    exec(server.with_real_ports(code), {})
    assert "The room is fragmented" in capsys.readouterr().out


def test_no_block_escapes_by_its_language():
    for page in PAGES:
        for fence in fences(page):
            assert fence.info in SHELL + OTHER_LANGUAGES, page
            if fence.info in ("", "text"):
                assert not re.match(r"(\$|eqclass|kubectl|make|curl|helm) ", fence.content), page


def test_each_excuse_is_for_one_block():
    used = [excuse for page in PAGES for block in blocks(page) for excuse in excuses(page, block)]
    assert sorted(used) == sorted(NOT_RUN)


def parse(arguments):
    command = typer.main.get_command(app)
    while arguments and arguments[0] in getattr(command, "commands", {}):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    assert not hasattr(command, "commands"), f"no such command: {arguments}"
    command.make_context("eqclass", arguments)


def test_the_flags_of_commands_that_are_not_run_are_accepted():
    found = [words for text in LEFT_OUT for words in invocations(text.replace(" -- ", " ; "))]
    ours = [arguments for program, *arguments in found if program == "eqclass"]
    assert {"serve", "doctor", "scheduler-config", "invalidate"} <= {arguments[0] for arguments in ours}
    for arguments in ours:
        parse(arguments)
    with pytest.raises(Exception, match="No such option"):
        parse(["serve", "--listne", ":8888"])


def test_every_make_target_named_exists():
    text = "".join(page.read_text() for page in PAGES)
    named = set(re.findall(r"(?:^|`)make ([a-z-]+)", text, re.MULTILINE))
    assert "soak" in named
    assert named <= set(re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))


@pytest.mark.parametrize(
    "text",
    [
        "eqclass serve --listen :8888 &",
        "eqclass classes --admin eqclass.example:8889",
        "eqclass serve",
        "curl -s eqclass.example",
        "kube-scheduler --config scheduler.yaml &",
        "eqclass --version && mkdir /etc/eqclass",
    ],
)
def test_a_command_that_could_leave_the_sandbox_is_noticed(text):
    assert hazards(text)
