"""Swarm in a browser: the live page, and the report as one HTML file."""
