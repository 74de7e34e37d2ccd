"""`swarm demo`, and the scripted model that it runs against."""
