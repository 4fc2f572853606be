landmarks: [-3, 1.5, 0.5, 0]
assumed: [-3, 1.5, 0.5, 0]
