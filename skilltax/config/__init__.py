"""From Hydra's overrides, or a study's stored config, to typed objects."""
