"""The `native` engine: VIF, ADM, motion and CAMBI, equal to libvmaf's and faster."""
