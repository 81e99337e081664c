"""Runs whose truth contradicts their verdict: opening, grouping, announcing and closing them."""
