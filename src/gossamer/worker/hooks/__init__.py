"""The users' hooks, which run in a process beside their worker."""
