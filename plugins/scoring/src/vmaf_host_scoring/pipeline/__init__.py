"""open -> conform -> pair frames -> engine -> report."""
