"""How keys are declared, and how their values are read."""
