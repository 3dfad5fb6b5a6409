import json
import re
import socket
from pathlib import Path
from textwrap import indent

import jsonschema
import pytest
import yaml

from tests.driver import read_config
from tests.kube.written import ALIAS_BOMB, SAVED_AS

ROOT = Path(__file__).parents[2]
HEADER = "apiVersion: eqclass.extender/v1\nkind: Config\n"
RULE = HEADER + "rules:\n  - name: a\n"
DELEGATE = HEADER + "delegates:\n  - name: d\n    url: http://127.0.0.1:1/filter\n"
SUPPORTED = "this version reads `apiVersion: eqclass.extender/v1` with `kind: Config`"
# With its commented rule switched on.
EXAMPLE = re.sub(r"(?m)^# (?=rules:|  )", "", (ROOT / "examples/config.yaml").read_text())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my.yaml"


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "cache:\n  maxClasses: 7\n",
        HEADER + "rules:\nscoring:\n  weights:\ncache:\n  maxClasses: 7\n---\n",
        '{\n\t"apiVersion": "eqclass.extender/v1",\n\t"kind": "Config",\n\t"cache": {"maxClasses": 7}\n}',
    ],
)
def test_a_config_is_yaml_or_json_and_may_have_empty_sections(path, content):
    path.write_text(content, "utf-16")
    assert read_config(path).cache.max_classes == 7


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_a_config_as_people_write_it_equals_the_clean_one(path, saved_as):
    rule = {"name": "1.10", "cel": "true", "reason": "404", "pod": {"labels": ["007", "on"]}}
    rules = [rule, rule | {"name": "b"}]
    path.write_text(HEADER + yaml.safe_dump({"cache": {"maxClasses": 1000}, "rules": rules}))
    clean = read_config(path)
    written = f"""---
# żółć
{HEADER}cache: {{maxClasses: 1e3}}
rules:
  - &first {{name: 1.10, cel: true, reason: 404, pod: {{labels: [007, on]}}}}  # shared
  - <<: *first
    name: b
---
"""
    path.write_bytes(SAVED_AS[saved_as](written))
    assert read_config(path) == clean


BAD = [
    ("", f": expected one document, found 0; {SUPPORTED}"),
    (f"{HEADER}---\n{HEADER}", "found 2"),
    ("cache: {}", f"line 1: apiVersion: is missing; {SUPPORTED}"),
    ("- a", f"line 1: apiVersion: is missing; {SUPPORTED}"),
    ("spec: {}\napiVersion: v1", f"line 2: apiVersion: 'v1' is not supported; {SUPPORTED}"),
    (HEADER.replace("Config", "Pod"), f"line 2: kind: 'Pod' is not supported; {SUPPORTED}"),
    (HEADER + "cache:\n  maxClases: 7", "line 4: cache.maxClases: unknown key; did you mean maxClasses?"),
    ("---\n---\n" + HEADER + "rule:", "line 5: rule: unknown key; did you mean rules?"),
    (HEADER + "cache: {1: 7}", "line 3: cache.1: unknown key; the keys here are maxClasses"),
    (HEADER + "scoring: {strategy: mostallocated}", "; did you mean MostAllocated?"),
    (HEADER + "scoring: {weights: {NodeAffinity: 101}}", "Affinity: expected a whole number from 0 to 100"),
    (HEADER + "cache: {}\ncache: {maxClasses: 7}", "line 4: duplicate key 'cache'"),
    ('{"kind": "Config", "kind": "Pod"}', "duplicate key 'kind'"),
    (HEADER + "cache:\n\tmaxClasses: 7", "; indent with spaces, not tabs"),
    (f"```yaml\n{HEADER}```", "; remove the Markdown fence"),
    (HEADER.replace(" ", "\xa0", 1), "; line 1 has a no-break space"),
    (HEADER + "cache: {maxClasses: '7'}", "from 2 up, not '7'; remove the quotes"),
    (HEADER + "cache: {maxClasses: 0100}", "line 3: cache.maxClasses: kubectl reads 0100 as octal"),
    (HEADER + "rules: " + "[" * 300, "line 3: nested more than 200 levels deep"),
    (HEADER + "plugins: [{name: p, settings: &s {a: *s}}]", "line 3: no anchor &s is complete"),
    (HEADER + "plugins:\n- name: p\n  settings:\n" + indent(ALIAS_BOMB, "    "), "aliases expand to more"),
    (HEADER + "rules: {name: a}", "line 3: rules: expected a list, not a mapping"),
    (HEADER + "rules:\n  -", "rules[0]: expected a mapping, not nothing"),
    (HEADER + "rules: [{name: a b, cel: 'true'}]", "line 3: rules[0].name: expected a name of up to 63"),
    (HEADER + "plugins:\n  - name: absent", "line 4: plugins[0]: absent: no package has"),
    (HEADER + "checks: [{name: a}, {name: a}]", "line 3: checks[1].name: 'a' is already the name of a check"),
    (RULE, "line 4: rules[0].cel: is missing"),
    (RULE + '    cel: !("a" in node.labels)', "put the whole expression in single quotes"),
    (RULE + '    cel: "a" in node.labels', "put the whole expression in single quotes"),
    (RULE + "    cel: !has(node.labels.a)", "line 5: YAML reads a leading `!` as a tag"),
    (RULE + "    cel: ! has(node.labels.a)", "line 5: YAML reads a leading `!` as a tag"),
    (RULE + "    cel: node.nome == ''", "line 5: rules[0].cel: a: the expression is wrong"),
    (DELEGATE + "    ttl: 600", "line 6: delegates[0].ttl: expected a duration such as 500ms"),
    (DELEGATE + "    ttl: 1d", "line 6: delegates[0].ttl: expected a duration such as 500ms"),
    (DELEGATE + "    timeout: 1m", "line 6: delegates[0].timeout: must be above 0"),
    (DELEGATE + "    onError: fial", "expected fail or pass, not 'fial'; did you mean fail?"),
    (DELEGATE + "    tls: {cafile: a}", "delegates[0].tls.cafile: unknown key; did you mean caFile?"),
    (DELEGATE + "    pod: {labels: a}", "pod.labels: expected a list, or true or false, not 'a'"),
    (DELEGATE + "    pod:\n      labels:\n      - a\n      - {}", "line 9: delegates[0].pod.labels[1]: "),
]


@pytest.mark.parametrize(("content", "message"), BAD, ids=range(len(BAD)))
def test_check_and_serve_explain_a_bad_config_alike(eqclass, snapshot, path, content, message):
    path.write_text(content, "utf-8")
    checked = eqclass("config", "check", path)
    assert checked.code == 2
    assert checked.err.startswith(f"eqclass: {path}")
    assert message in checked.err
    assert eqclass("serve", "--snapshot", *snapshot, "--config", path) == checked


@pytest.mark.parametrize("flag", [[], ["--config"]])
def test_check_lists_what_it_loaded_and_calls_no_delegate(eqclass, path, flag):
    with socket.create_server(("127.0.0.1", 0)) as delegate:
        path.write_text(
            f"{EXAMPLE}delegates: [{{name: d, url: 'http://127.0.0.1:{delegate.getsockname()[1]}'}}]"
        )
        outcome = eqclass("config", "check", *flag, path)
        delegate.setblocking(False)
        with pytest.raises(BlockingIOError):
            delegate.accept()
    assert (outcome.code, outcome.out) == (0, f"{path} is valid\nrules: team-nodes\ndelegates: d\n")


@pytest.mark.parametrize("arguments", [[], ["a", "--config", "b"]])
def test_check_takes_one_file(eqclass, arguments):
    outcome = eqclass("config", "check", *arguments)
    assert (outcome.code, outcome.err) == (2, "eqclass: name one file: eqclass config check FILE\n")


def test_the_shipped_schema_is_current(eqclass):
    shipped = (ROOT / "docs/config.schema.json").read_text()
    assert eqclass("config", "schema").out == shipped, "run: eqclass config schema > docs/config.schema.json"


def test_the_schema_accepts_the_example_and_refuses_a_typo():
    schema = json.loads((ROOT / "docs/config.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(EXAMPLE), schema)
    with pytest.raises(jsonschema.ValidationError, match="lables"):
        jsonschema.validate(yaml.safe_load(EXAMPLE.replace("{labels:", "{lables:")), schema)
