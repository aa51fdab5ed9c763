"""A check's outcome in sentences. This imports no video library."""

from collections.abc import Mapping
from typing import Any

_VERDICTS = {
    "broke": "Broke",
    "held": "Held",
    "not_applicable": "Do not apply",
    "not_checked": "Not checked",
}


def spec_in_words(spec: Mapping[str, Any]) -> str:
    """Say which clauses of a specification held, which broke, and which were not checked."""
    document = ", ".join(filter(None, (spec["document"], spec["version"])))
    lists = (f"{said}: {', '.join(spec[key])}." for key, said in _VERDICTS.items() if spec[key])
    return " ".join((f"{spec['name']} ({document})." if document else f"{spec['name']}.", *lists))
