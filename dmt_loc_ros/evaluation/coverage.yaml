# Written by benchmarks/headings.py. The weights are for the terms of `Coverage.terms`.
assumed: [-3.56, 1.14, 0.38, 0.0]
landmarks: [-4.09, 1.1, 1.06, -2.94]
