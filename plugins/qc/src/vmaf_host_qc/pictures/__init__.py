"""Black, frozen, blocky, blurred and banded pictures."""
