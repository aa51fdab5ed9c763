"""The bundle's entry point. Its arguments are the folder for outputs, then the folders to read."""

import sys

from vmaf_host_start import main

if __name__ == "__main__":
    output, *folders = sys.argv[1:]
    roots = [f"--allow={each}" for each in folders]
    sys.argv[1:] = ["--tools", "core", f"--allow-write={output}", *roots]
    sys.exit(main())
