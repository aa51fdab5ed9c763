"""The media pack has no tools. Other packs read files through it, whether or not it is loaded."""

VMAF_HOST_API = 1
