"""What is happening now: the observations, and the status that follows from them."""
