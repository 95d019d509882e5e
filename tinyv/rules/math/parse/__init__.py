"""Second: take the text apart into shapes, numbers and formulas."""
