"""The engines that compute VMAF and its features."""
