"""The typed report, its store and the cache."""
