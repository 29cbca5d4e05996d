"""Code that runs inside the examined environment; standard library only."""
