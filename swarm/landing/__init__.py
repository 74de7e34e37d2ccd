"""The check, the ratchet and the merge queue. They know no model."""
