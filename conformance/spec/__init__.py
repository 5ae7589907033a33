"""What a case is: its keys, its features, and conditions on them."""
