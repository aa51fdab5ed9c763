"""VMAFx's four helper tools: shots, ROI maps, extractor timings and hardware decoding."""
