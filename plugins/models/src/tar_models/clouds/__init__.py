"""`azure:`, `bedrock:` and `vertex:`. Each gives a maker's API its own address and login."""
