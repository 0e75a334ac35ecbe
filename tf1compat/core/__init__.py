"""Loading TensorFlow, telling its faults apart, and what every layer needs of imports and ports."""
