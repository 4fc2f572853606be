# Written by benchmarks/fit_recognisability.py. The weights are for the angle, for further and for closer.
blob: [-3.59, -1.82, -0.3]
corner: [-3.85, -2.31, -1.71]
floor: [-0.72, -3.97, -1.55]
