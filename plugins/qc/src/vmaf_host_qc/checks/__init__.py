"""Our own checks, which reach a delivery through the hook `qc__checks` as any pack's do."""
