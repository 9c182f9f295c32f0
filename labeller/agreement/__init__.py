"""How well people agree, and what their rulings show."""
