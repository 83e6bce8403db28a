"""What hooks are configured, how they ran, and why some did not."""
