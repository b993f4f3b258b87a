"""The compiled scan, and the instructions that it is made of."""
