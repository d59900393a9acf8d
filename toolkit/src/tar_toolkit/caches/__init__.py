"""What the users of the cache folder share."""
