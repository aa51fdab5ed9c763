"""What a player presents of a file, and how two files differ in that."""
