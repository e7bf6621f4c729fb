"""When a request may be sent: rate limits, backoff and retries."""
