"""The five small MLPs that correct the link model, and the features that they read."""
