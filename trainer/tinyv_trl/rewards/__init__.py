"""TinyV's reward as a TRL reward function, and the rewards beside it."""
