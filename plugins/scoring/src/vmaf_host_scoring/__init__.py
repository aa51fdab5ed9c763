"""The scoring pack. Other packs may use these names, and those of `vmaf_host_scoring.api`."""

from vmaf_host_scoring.arguments import RawSide

__all__ = ["RawSide"]
