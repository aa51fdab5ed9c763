"""Specifications: numbered clauses, each a must or a should, and how an encode stands by them."""
