"""Answers that are worked out from the index when they are asked for. The screens and the commands share them."""
