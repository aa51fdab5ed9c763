"""What computes VMAF and its features."""
