"""`task import`: bytes become text, text becomes entries, and entries become tasks."""
