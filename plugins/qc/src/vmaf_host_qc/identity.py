"""What tells this pack's code from another release's, in the keys of caches."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def code_digest() -> str:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(each.read_bytes() for each in files)).hexdigest()[:16]
