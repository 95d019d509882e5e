"""The paper's rule."""
