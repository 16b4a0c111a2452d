"""The numerical engine of gpuperm: arrays in, arrays out."""
