"""All that exists only so that PyTorch's scripts run. Nothing else in the package depends on it."""
