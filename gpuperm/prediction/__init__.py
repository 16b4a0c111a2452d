"""A fitted model with its preparation, which predicts samples as they were measured."""
