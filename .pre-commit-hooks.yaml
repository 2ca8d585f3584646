- id: ldd-review
  name: ldd-mcp review
  description: Check the staged change against the project's lessons.
  entry: ldd-mcp review --staged
  language: python
  pass_filenames: false
  always_run: true
  # A finding that only warns passes, and pre-commit hides a passing hook's output.
  verbose: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
