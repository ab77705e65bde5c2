"""An HTTP client that is polite to servers and keeps off private networks, and article fetching."""
