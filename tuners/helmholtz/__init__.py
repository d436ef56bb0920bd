"""The spectral-element Helmholtz operator and its variants."""
