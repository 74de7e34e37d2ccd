"""What a confined command may reach, the means of confining it, and what to say when that is why it failed."""
