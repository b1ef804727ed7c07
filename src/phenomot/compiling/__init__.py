"""How kernels are compiled: once each, in as few versions as possible, and ahead of their use."""
