"""What a model can do: one file for each family of tools, behind one dispatcher."""
