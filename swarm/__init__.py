"""A team of coding agents that can be left alone. `swarm.api` is the only public module."""
