"""HLS and DASH: reading their manifests, and holding them to what they declare."""
