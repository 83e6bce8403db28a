"""Where money and time went, and the rate limits."""
