"""The commands: tune, ladder, compare and encoders."""
