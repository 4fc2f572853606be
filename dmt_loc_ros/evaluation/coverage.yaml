# Written by benchmarks/headings.py. The weights are for the terms of `Coverage.terms`.
assumed: [-3.29, 1.01, 0.38, 0.0]
landmarks: [-3.53, 0.95, 1.05, -2.92]
