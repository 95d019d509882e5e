"""`tinyv check`: a short real trial of a recipe, and what it says about the whole run."""
