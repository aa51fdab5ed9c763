"""VMAFx's gRPC protocol, from both ends."""

import os

# Workers are started with exec, so gRPC's fork handlers would only stall and complain.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
