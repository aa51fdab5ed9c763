"""The sidecars pack of vmaf-host. Its tools are its public interface."""
