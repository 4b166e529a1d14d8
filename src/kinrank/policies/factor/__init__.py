"""FactorTS's model. Start with `model.py`, which tells the algorithm in order."""
