"""Words the faults that the analyses found as findings; `blame` gives each its cause."""
