"""HLS and DASH manifests."""
