"""The work behind `swarm.api`, one file for each operation."""
