"""The vocabulary. Harnesses produce these types, and they are all that the rest of the program knows."""
