"""The compact design matrix X: its products with vectors, its layout and its rank."""
