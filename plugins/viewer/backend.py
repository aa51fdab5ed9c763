"""The build backend, which pip looks for only inside a pack's own folder."""

import sys
from pathlib import Path

_SHARED = Path(__file__).resolve().parent / "../../build_backend"
if (_SHARED / "siblings.py").exists():
    sys.path.insert(0, str(_SHARED))
    from siblings import *  # noqa: F403
else:  # a source archive has no siblings
    from hatchling.build import *  # noqa: F403
