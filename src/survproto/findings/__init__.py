"""What a fitted model says beyond its score: coefficients, subtypes, pathways and explanations."""
