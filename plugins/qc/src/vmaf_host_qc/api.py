"""What a pack that adds a check may build on. Importing it loads PyAV, so do that in the hook."""

from vmaf_host_qc.delivery.encode import Check, Encode
from vmaf_host_scoring.api import Failure

__all__ = ["Check", "Encode", "Failure"]
