"""Earlier states of an environment: noting them, blaming a change, and going back."""
