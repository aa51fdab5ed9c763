"""Testing how a pair was read (its range, colours, fields and crop) against its pictures."""
