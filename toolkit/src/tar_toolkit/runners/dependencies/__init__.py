"""What each test depends on, and which tests a change can reach."""
