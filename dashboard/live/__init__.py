"""What is happening now: the watcher, the observations, and the status that follows from them."""
