# For the terms of `terms_of`. benchmarks/headings.py writes the first, and site_check.py the second.
assumed: [-3.29, 1.01, 0.38, 0.0]
landmarks: [-5.07, 0.7, 2.04, -0.96]
