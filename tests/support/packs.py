"""Packs that are installed by putting a folder on PYTHONPATH."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]

HEADER = """
import attrs
from vmaf_host import *
VMAF_HOST_API = 1

@attrs.frozen
class Nothing:
    pass

def tool(name, run=lambda arguments, context: {}, arguments=Nothing, **traits):
    return Tool(name=name, description="For tests.", arguments=arguments, run=run, **traits)
"""


def examples(page, until=None):
    """The Python blocks of a page, or those before one of its headings."""
    text = (ROOT / page).read_text()
    return re.findall(r"(?ms)^```python\n(.*?)^```", text[: until and text.index(until)])


def install(site, name, source, *, distribution=None, requires=()):
    module = distribution or f"pack_{name}"
    info = site / f"{module}-1.0.dist-info"
    info.mkdir(parents=True)
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n{needs}")
    (info / "entry_points.txt").write_text(f"[vmaf_host]\n{name} = {module}\n")
    (site / f"{module}.py").write_text(HEADER + textwrap.dedent(source))
