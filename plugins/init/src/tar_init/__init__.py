"""`tarloop init`: sets a repository and its coding agents up. `setting_up` has the steps."""
