name: onnxslim-cpp size gate
description: Fails the job if an ONNX model is too large, has grown, or has changed its inputs or outputs.
inputs:
  models:
    description: A model, or a folder of models.
    required: true
  baseline:
    description: A report that `onnxslim-cpp --inspect MODELS --json FILE` wrote earlier.
  max-growth:
    description: How much a model may grow over the baseline, as in 2%.
  max-size:
    description: The largest size of a model with its data files, as in 50MB.
  forbid-op:
    description: Operators that no model may have, with spaces between them.
  package:
    description: >-
      What pip installs, such as the URL of a wheel. Without it, an action that is pinned to a release takes that
      release's wheel, and any other compiles its own source once.
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find . -type f -not -path './build*' -print0 | sort -z | xargs -0 cksum | cksum | tr ' ' -)
        echo "key=onnxslim-cpp-$RUNNER_OS-$RUNNER_ARCH-$hash" >>"$GITHUB_OUTPUT"
    - id: restored
      if: inputs.package == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/onnxslim-cpp
        key: ${{ steps.source.outputs.key }}
    - shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
        ACTION_REF: ${{ github.action_ref }}
      run: bash "$GITHUB_ACTION_PATH/scripts/size-gate" install
    # Before the gate, since a job that fails saves nothing at its end.
    - if: inputs.package == '' && steps.restored.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/onnxslim-cpp
        key: ${{ steps.source.outputs.key }}
    - shell: bash
      env:
        MODELS: ${{ inputs.models }}
        BASELINE: ${{ inputs.baseline }}
        MAX_GROWTH: ${{ inputs.max-growth }}
        MAX_SIZE: ${{ inputs.max-size }}
        FORBID_OP: ${{ inputs.forbid-op }}
      run: bash "$GITHUB_ACTION_PATH/scripts/size-gate"
