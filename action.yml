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
    description: What pip installs, such as the URL of a wheel. Without it, the action compiles its own source once.
runs:
  using: composite
  steps:
    - id: source
      shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
      run: |
        if [[ -z $PACKAGE ]]; then
          cd "$GITHUB_ACTION_PATH"
          echo "hash=$(find . -type f -not -path './build*' -print0 | sort -z | xargs -0 sha256sum | sha256sum | cut -c-32)" >>"$GITHUB_OUTPUT"
        fi
    - if: inputs.package == ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/onnxslim-cpp
        key: onnxslim-cpp-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
        MODELS: ${{ inputs.models }}
        BASELINE: ${{ inputs.baseline }}
        MAX_GROWTH: ${{ inputs.max-growth }}
        MAX_SIZE: ${{ inputs.max-size }}
        FORBID_OP: ${{ inputs.forbid-op }}
      run: bash "$GITHUB_ACTION_PATH/scripts/size-gate"
