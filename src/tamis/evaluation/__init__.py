"""How good a model is: held-out predictions, and scores with their intervals."""
