"""The page as one file, with its scripts in it."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vmaf_host_scoring.display import filled_page

_WEB = Path(__file__).with_name("web")
_MODULES = (
    "numbers", "heat", "sources", "pictures", "pointers", "stage", "plot", "panels", "player",
    "scores", "address", "controls", "viewer",
)  # fmt: skip
"""Each module follows those that it imports, and has imports and exports on lines of their own."""


def page(setup: Mapping[str, Any]) -> str:
    """Return the page. `setup` says where it gets its data; see sources.js."""
    modules = {name: (_WEB / f"{name}.js").read_text(encoding="utf-8") for name in _MODULES}
    if setup["source"] == "app":
        # An App's content policy lets no script be fetched, not even from a data URL.
        lines = (line for text in modules.values() for line in text.splitlines(keepends=True))
        script = "".join(line for line in lines if not line.startswith(("import ", "export ")))
        import_map = None
    else:
        script = 'import "viewer";'
        import_map = {"imports": {name: _data_url(text) for name, text in modules.items()}}
    template = _WEB / "viewer.html"
    return "".join(filled_page(template, setup=setup, script=script, import_map=import_map))


def _data_url(script: str) -> str:
    return f"data:text/javascript;base64,{base64.b64encode(script.encode()).decode()}"
