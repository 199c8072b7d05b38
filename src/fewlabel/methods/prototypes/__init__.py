"""HP and STHP (Gu 2020): flat arrays, compiled kernels, thin estimators."""
