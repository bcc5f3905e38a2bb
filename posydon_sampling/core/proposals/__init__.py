"""Ways to choose where to draw next, interchangeable behind `base.SamplingMethod`."""
