# `args` in your configuration replaces the doubts that are allowed here.
- id: tarloop
  name: tarloop verify
  description: Refuses a commit that breaks a test or a check, and says what is untested.
  entry: tarloop verify --staged --affected
  args: [--allow=untested, --allow=still-failing, --allow=tests-changed]
  language: python
  pass_filenames: false
  always_run: true
  verbose: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
