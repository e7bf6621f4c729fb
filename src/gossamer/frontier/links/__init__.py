"""How a link becomes a queued URL, an inbox entry or a refusal."""
