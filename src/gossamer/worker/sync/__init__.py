"""How a worker keeps in step with the table: leases, checkpoints, the inbox and live control."""
