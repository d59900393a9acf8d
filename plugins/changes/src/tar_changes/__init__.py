"""Records what each run changes and undoes it, tidies the state and cache, and reads AGENTS.md."""
