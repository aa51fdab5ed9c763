"""HLS and DASH packages."""
