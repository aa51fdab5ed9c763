"""What a file is and how it plays. Packs use `vmaf_host_media.api`; these names load no library."""

from vmaf_host_media.offers import class_name, offered, pack_fault
from vmaf_host_media.raw_side import RawSide

__all__ = ["RawSide", "class_name", "offered", "pack_fault"]
