"""From what was observed to its causes, and to the goals that would mend them."""
