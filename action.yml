name: tarloop verify
description: Judges a change by the project's own tests and checks, and marks the lines that no test exercises.

inputs:
  base:
    description: The revision to judge by. By default, where the pull request or the push started from.
    default: ""
  allow:
    description: The kinds of doubt that do not fail the job, with spaces between.
    default: untested
  working-directory:
    description: The workspace.
    default: "."
  install:
    description: Whether to make the project's environment from its manifests first.
    default: "false"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.14"
        update-environment: false # The project's tests keep their own Python.
    - name: Install tarloop
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        "$PYTHON" -m venv "$RUNNER_TEMP/tarloop"
        "$RUNNER_TEMP/tarloop/bin/pip" install --quiet --constraint constraints.txt .
    # A runner of your own is left as it is. Without user namespaces, the sandbox uses Landlock.
    - name: Allow the user namespaces that the sandbox prefers
      if: runner.environment == 'github-hosted' && runner.os == 'Linux'
      shell: bash
      run: sudo sysctl -q -e -w kernel.apparmor_restrict_unprivileged_userns=0
    - name: Make the project's environment
      if: inputs.install == 'true'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # A project with nothing that tarloop can install may still have tests. The verdict will tell.
      run: |
        token=$(openssl rand -hex 16)
        echo "::stop-commands::$token"
        "$RUNNER_TEMP/tarloop/bin/tarloop" call dep '{"action": "install"}' || true
        echo "::$token::"
    - name: Verify
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: ${{ inputs.base }}
        START: ${{ github.event.merge_group.base_sha || github.event.before }}
        ALLOW: ${{ inputs.allow }}
      run: |
        if [ -z "$BASE" ] && [ -n "$GITHUB_BASE_REF" ]; then
          BASE=$(git merge-base "refs/remotes/origin/$GITHUB_BASE_REF" HEAD) || {
            echo "::error::The clone lacks the target branch. Give actions/checkout 'fetch-depth: 0'."
            exit 2
          }
        fi
        read -ra kinds <<<"${ALLOW//[,$'\n']/ }"
        "$RUNNER_TEMP/tarloop/bin/tarloop" verify --github --base="${BASE:-$START}" "${kinds[@]/#/--allow=}"
