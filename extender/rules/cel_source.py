"""Mistakes in a CEL rule that its types do not show. The library has no syntax tree, so we read tokens."""

import re
from collections.abc import Iterator
from itertools import pairwise

_TOKEN = re.compile(
    r"""//.*|\"\"\"[\s\S]*?\"\"\"|'''[\s\S]*?'''|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S"""
)
_PLAIN_STRING = re.compile(r"""(["'])([^"'\\]*)\1""")
_COMPARISONS = ("<", ">", "=", "in")
_CLAUSE_ENDS = ("&", "|", ",", "?", ":", ")", "]", "}")


def keys_read(source: str) -> Iterator[tuple[str, str]]:
    """Keys that are written out: pod.labels["k"], pod.labels.k and "k" in pod.labels."""
    tokens = _tokens(source)
    padded = ["", "", "", *tokens, "", "", "", "", ""]
    for index in range(len(tokens)):
        operator, before, word, pod, dot, name, opener, key, closer = padded[index : index + 9]
        if (pod, dot) != ("pod", "."):
            continue
        subscript, member = _PLAIN_STRING.fullmatch(key), _PLAIN_STRING.fullmatch(before)
        if opener == "[" and closer == "]" and subscript:
            yield name, subscript[2]
        elif opener == "." and closer != "(":
            yield name, key
        elif word == "in" and member and operator != "+" and opener not in ("[", "."):
            yield name, member[2]


def mixes_cores_and_millicores(source: str) -> bool:
    """Whether one comparison has both `quantity()` and an amount of cpu, and nothing that converts them.

    A factor of 1000 converts, and so does another resource, as in memory per cpu.
    """
    tokens = _tokens(source)
    # For each open bracket: what its clause has had so far, and what its earlier clauses gave as values.
    levels: list[tuple[set[str], set[str]]] = [(set(), set())]
    for index, token in enumerate([*tokens, ","]):
        clause, values = levels[-1]
        if token in ("(", "[", "{"):
            levels.append((set(), set()))
        elif token not in _CLAUSE_ENDS:
            clause.add(_meaning(token, tokens[index + 1 : index + 3]))
        else:
            if "comparison" not in clause:
                values |= clause
            elif {"quantity", "cpu"} <= clause and "conversion" not in clause:
                return True
            clause.clear()
            if token in ")]}" and len(levels) > 1:
                levels.pop()
                levels[-1][0].update(values)
    return False


def _meaning(token: str, following: list[str]) -> str:
    if token in ("allocatable", "requests") and following[:1] in (["["], ["."]):
        return "cpu" if following[-1].strip("\"'") == "cpu" else "conversion"
    if token in ("quantity", "millicores") and following[:1] == ["("]:
        return "quantity" if token == "quantity" else "cpu"
    return "comparison" if token in _COMPARISONS else "conversion" if token == "1000" else ""


def _tokens(source: str) -> list[str]:
    """Without comments, and with optional access, `[?` and `.?`, read as plain access."""
    tokens = [token for token in _TOKEN.findall(source) if not token.startswith("//")]
    return [each for before, each in pairwise(["", *tokens]) if each != "?" or before not in ("[", ".")]
